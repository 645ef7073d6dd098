"""Writes the parts of the docs and of the chart that come from the code: python -m tests.reference"""

import re
from pathlib import Path
from typing import get_args

from pydantic import BaseModel
from pydantic_core import PydanticUndefined

from vllm_watchdog import __version__
from vllm_watchdog.config import Config, Target, Thresholds, discovery, groups, receivers
from vllm_watchdog.config.errors import models_in
from vllm_watchdog.config.schema import Tls
from vllm_watchdog.config.target import Evidence, Expect, Restart, TargetSettings
from vllm_watchdog.config.values import parse_duration
from vllm_watchdog.web.exposition import INFO, OWN_FAMILIES, TARGET_FAMILIES

DOCS = Path(__file__).parents[1] / "docs"


def _default(field):
    value = field.default
    if value is PydanticUndefined:
        return "required" if field.is_required() else ""
    if value is None or value in ("", [], {}, ()):
        return ""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if any(getattr(each, "func", None) is parse_duration for each in field.metadata):
        unit, size = next(
            ((u, s) for u, s in (("d", 86400), ("h", 3600), ("m", 60)) if value > 60 and not value % s), ("s", 1)
        )
        return f"`{value // size}{unit}`"
    return f"`{', '.join(value) if isinstance(value, list) else value}`"


def _section(title, model, base=BaseModel):
    inherited = set() if base is BaseModel else set(base.model_fields)
    fields = {name: f for name, f in model.model_fields.items() if name not in inherited and f.description}
    rows = [f"| `{name}` | {_default(field)} | {field.description} |" for name, field in fields.items()]
    return "\n".join([f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|", *rows])


def _kinds(word, union, base):
    for model in models_in(union):
        names = ", ".join(f"`{kind}`" for kind in get_args(model.model_fields["type"].annotation))
        yield _section(f"{word}: {names}", model, base)


def settings():
    return "\n\n".join(
        [
            _section("Top level", Config),
            _section("`tls`", Tls),
            _section("Each of `targets`", Target, TargetSettings),
            _section("Each of `targets`, or `defaults`", TargetSettings, Thresholds),
            _section("Each of `targets`, or `defaults`: detection", Thresholds),
            _section("A target's `expect`", Expect),
            _section("A target's `restart`", Restart),
            _section("A target's `evidence`", Evidence),
            _section("Each of `receivers`", receivers.Receiver),
            *_kinds("Receiver", receivers.AnyReceiver, receivers.Receiver),
            _section("`heartbeat`", receivers.Heartbeat),
            _section("Each of `maintenance`", receivers.Maintenance),
            _section("Each of `discovery`", discovery.Discovery),
            *_kinds("Discovery", discovery.AnyDiscovery, discovery.Discovery),
            _section("Each of `groups`", groups.GroupRule),
            _section("`shard`", discovery.Shard),
        ]
    )


def metrics():
    families = (
        [(f.name, ("target", *f.labels), f.help) for f in TARGET_FAMILIES] + [INFO] + [f[:3] for f in OWN_FAMILIES]
    )
    rows = [f"| `{name}` | {', '.join(labels)} | {text} |" for name, labels, text in families]
    return "\n".join(["| Name | Labels | Meaning |", "|---|---|---|", *rows])


def pages():
    for name, part in (("settings.md", settings()), ("interface.md", metrics())):
        yield (
            DOCS / name,
            re.sub(r"(?s)(<!-- make docs writes the rest -->\n).*", r"\1", (DOCS / name).read_text()) + f"\n{part}\n",
        )
    chart = DOCS.parent / "deploy/helm/vllm-watchdog/Chart.yaml"
    for path in (chart, DOCS / "deploy.md", DOCS / "kubernetes.md"):
        yield (
            path,
            re.sub(
                r'(^version: |^appVersion: "|\$IMAGE:|newTag: )[\d.]+',
                rf"\g<1>{__version__}",
                path.read_text(),
                flags=re.M,
            ),
        )


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
