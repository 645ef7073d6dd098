import argparse
import io
import json
import sys

import pytest

from tests.logs import samples as s
from vllm_watchdog.cli import diagnose


def run(*arguments):
    parser = argparse.ArgumentParser()
    diagnose.add_arguments(parser)
    return diagnose.execute(parser.parse_args(list(map(str, arguments))))


@pytest.mark.parametrize(("name", "code"), [("healthy-load", 0), ("saturated", 1), ("crawl", 2), ("kill-engine", 2)])
def test_exit_codes_and_fields(name, code, capsys):
    assert run(s.DATA / f"{name}.log.gz", "--json") == code
    report = json.loads(capsys.readouterr().out)
    assert {"state", "recovered", "cause", "summary", "remedy", "findings", "timeline"} <= report.keys()
    assert report["evidence"][0].keys() == {"line", "text"}


def test_standard_input_and_plain_output(monkeypatch, capsys):
    log = s.crash(0, "KeyError: [bold]x[/nothing]")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(log.encode())))
    assert run("-") == 2
    out, err = capsys.readouterr()
    assert "[bold]x[/nothing]" in out and "\x1b" not in out and not err


@pytest.mark.parametrize("is_long", [True, False])
def test_a_terminal_gets_a_progress_bar_for_a_long_log(monkeypatch, capsys, is_long):
    if is_long:
        monkeypatch.setattr(diagnose, "WORTH_A_PROGRESS_BAR", 1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run(s.DATA / "healthy-load.log.gz", "--json") == 0
    out, err = capsys.readouterr()
    assert ("Reading" in err and "100%" in err) == is_long
    assert json.loads(out)["state"] == "healthy"


def test_unreadable_input(tmp_path, capsys):
    (tmp_path / "logs.zip").write_bytes(b"PK\x03\x04....")
    assert [run(tmp_path / name) for name in ("absent", "", "logs.zip")] == [3, 3, 3]
    assert capsys.readouterr().err.count("cannot read") == 3
    assert run(tmp_path / "absent", "--json") == 3
    assert json.loads(capsys.readouterr().out)["reason"] == "unreadable"


def test_own_causes(tmp_path, capsys):
    causes, log = tmp_path / "causes.yaml", tmp_path / "vllm.log"
    causes.write_text("causes:\n  - {id: lease, title: The lease ended, pattern: '(?i)lease over', fatal: true}\n")
    log.write_text(s.stats(0, 9, 1) + "LEASE OVER\n")
    assert run(log, "--causes", causes) == 2
    assert "The lease ended: LEASE OVER" in capsys.readouterr().out
    assert run(log, "--causes", log) == 3
