"""Settings from `VLLM_WATCHDOG_*` variables, so that a sidecar needs no file."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cache
from typing import get_args

from pydantic import BaseModel

from ..text import one_line
from .errors import SECRET_KEYS, Place, models_in
from .receivers import AnyReceiver
from .schema import Config
from .target import TargetSettings

PREFIX = "VLLM_WATCHDOG_"
# Kubernetes defines the first kinds for a Service named vllm-watchdog; the rest are read by the command line.
_NOT_SETTINGS = re.compile(r"(\w+_)?(SERVICE_\w+|PORT|PORT_\d+\w*)|CONFIG|API_URL")
_LISTS = ("targets", "discovery", "groups", "receivers", "maintenance", "defaults", "type")


def _keys(model: type[BaseModel]) -> Iterator[tuple[str, ...]]:
    for name, field in model.model_fields.items():
        if name in _LISTS:
            continue
        inner = next(models_in(field.annotation), None)
        yield from ((name, *key) for key in _keys(inner)) if inner else [(name,)]
        if name in SECRET_KEYS:
            yield (f"{name}_file",)


@cache
def variables() -> dict[str, Place]:
    """Every variable's name after the prefix, and the place that it sets. Receivers are keyed by type here."""
    places: dict[str, Place] = {"URL": ("url",), "NAME": ("name",)}
    places |= {"_".join(key).upper(): key for key in _keys(Config)}
    places |= {"_".join(key).upper(): ("defaults", *key) for key in _keys(TargetSettings)}
    for model in models_in(AnyReceiver):
        for kind in get_args(model.model_fields["type"].annotation):
            for (key,) in _keys(model):
                places[f"{kind}_{key}".upper()] = ("receivers", kind, key)
            places[f"{kind}_url".upper()] = ("receivers", kind, "url")
            places[f"{kind}_url_file".upper()] = ("receivers", kind, "url_file")
    return places


def is_for_a_receiver(name: str) -> bool:
    return variables().get(name.removeprefix(PREFIX), ())[:1] == ("receivers",)


def read_environment(environ: Mapping[str, str]) -> Iterator[tuple[str, Place, str]]:
    """Yield each variable's full name, place and value. An empty one counts as unset."""
    for name, value in sorted(environ.items()):
        short = name.removeprefix(PREFIX)
        if short == name or not value.strip():
            continue
        if short in variables():
            yield name, variables()[short], value


def unknown_variables(environ: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each variable that has our prefix and is no setting, with a message that names the likely one."""
    for name, value in sorted(environ.items()):
        short = name.removeprefix(PREFIX)
        if short != name and value.strip() and short not in variables() and not _NOT_SETTINGS.fullmatch(short):
            # A URL is meant for a setting that takes one, whatever word was used for it.
            choices = [key for key in variables() if "://" not in value or key.endswith("URL")]
            typed = re.sub("_(WEB)?HOOK(_URL)?$", "_URL", short) if "://" in value else short
            likely = get_close_matches(typed.upper(), choices, n=1, cutoff=0.5)
            advice = f"did you mean {PREFIX}{likely[0]}?" if likely else "docs/settings.md lists them."
            yield name, f"{one_line(name, 100)} is not a setting, and is ignored; {advice}"
