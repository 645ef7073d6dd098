"""Keeps the reference complete."""

import re

import pytest

from tests import reference
from tests.reference import DOCS
from vllm_watchdog.cli import COMMANDS, main
from vllm_watchdog.config import Config
from vllm_watchdog.config.errors import models_in
from vllm_watchdog.detection import REASONS
from vllm_watchdog.detection.rules import RULES
from vllm_watchdog.service import Service
from vllm_watchdog.service.reloader import Loaded
from vllm_watchdog.web import api, forms, pages


def keys_of(model):
    for name, field in model.model_fields.items():
        yield name
        for inner in models_in(field.annotation):
            yield from keys_of(inner)


def test_the_generated_parts_are_current():
    for path, text in reference.pages():
        assert path.read_text() == text, "run make docs"


def test_every_setting_is_listed():
    text = (DOCS / "settings.md").read_text()
    assert {key for key in keys_of(Config) if f"`{key}`" not in text} == set()


def test_every_route_is_listed():
    service, text = Service(Loaded(Config(), None)), (DOCS / "interface.md").read_text()
    routers = (*api.routers(service), pages.routes(service), forms.routes(service))
    paths = {route.path for router in routers for route in router.routes}
    shown = {re.sub(r"\{\w+_id}", "ID", path.replace("{name:path}", "NAME")) for path in paths}
    assert {path for path in shown if f"{path}`" not in text} == set()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_listed(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    row = next(line for line in (DOCS / "interface.md").read_text().splitlines() if line.startswith(f"| `{name}"))
    if "¹" in row:
        row += "--server --ca-file --config"
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out.partition("options:")[2])) - {"--help"}
    assert {flag for flag in flags if flag not in row} == set()


def test_every_reason_is_explained_and_each_that_alerts_has_a_remedy_and_a_runbook_section():
    explained, runbook = (DOCS / "detection.md").read_text(), (DOCS / "runbook.md").read_text()
    for reason in REASONS:
        assert f"`{reason.name}`" in explained
        assert not reason.severity or (reason.remedy and f"## `{reason.name}`" in runbook)
    assert re.findall(r"(?m)^\d+\. `(\w+)`", explained) == [rule.__name__ for rule in RULES]


def test_links_between_pages_lead_somewhere():
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], page
