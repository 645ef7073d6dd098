"""What someone gets who runs `vllm-watchdog run URL` and reads no further."""

from pathlib import Path

import pytest

from tests.rig import WEBHOOK, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.cli import main
from vllm_watchdog.config import Overrides, load
from vllm_watchdog.service.reloader import Reloader


def from_the_command_line(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name if name.startswith("XDG") else f"VLLM_WATCHDOG_{name}", str(value))
    return Rig(reloader=Reloader(None, Overrides(["http://e0:8000"])))


async def problems(rig):
    return " ".join((await rig.web.get("/api/v1/status")).json()["problems"])


def state_dir(**environ):
    return load(environ=environ).state_dir


def test_the_state_is_kept_under_the_users_state_home():
    assert state_dir(XDG_STATE_HOME="/state").parent == Path("/state/vllm-watchdog")
    assert state_dir(HOME="/home/a").parent == Path("/home/a/.local/state/vllm-watchdog")
    assert state_dir(HOME="/home/a", XDG_STATE_HOME="relative") == state_dir(HOME="/home/a")


def test_watchdogs_on_other_ports_or_addresses_keep_their_state_apart():
    addresses = ("9188", "9189", "127.0.0.2:9188")
    assert len({state_dir(HOME="/home/a", VLLM_WATCHDOG_LISTEN=each) for each in addresses}) == 3


@pytest.mark.parametrize("word", ["off", "Off", "false", "no"])
def test_off_keeps_nothing(tmp_path, word):
    (tmp_path / "c.yaml").write_text(f"state_dir: {word}\n")
    assert load(tmp_path / "c.yaml", environ={}).state_dir is None
    assert state_dir(VLLM_WATCHDOG_STATE_DIR=word) is None


@pytest.mark.parametrize(("fault", "restart_after"), [("kill", 4), ("kill", 60), ("freeze", 60)])
@virtual
async def test_a_restart_in_an_outage_gives_one_page_and_its_resolve(monkeypatch, fault, restart_after):
    async with from_the_command_line(monkeypatch, WEBHOOK_URL=WEBHOOK["url"]) as rig:
        await rig.pass_(20)
        began = now()
        rig.sim.kill() if fault == "kill" else rig.sim.engine.freeze()
        await rig.pass_(restart_after)
        await rig.kill()
        await rig.start()
        await rig.pass_(120)
        rig.sim.restart()
        await rig.pass_(120)
    (page,), (resolve,) = rig.pager.alerts(), rig.pager.alerts("resolved")
    assert page.at - began <= 40 and resolve.fingerprint == page.fingerprint


@virtual
async def test_where_nothing_can_be_written_it_pages_and_says_so(monkeypatch, tmp_path):
    (tmp_path / "a-file").touch()
    async with from_the_command_line(
        monkeypatch, XDG_STATE_HOME=tmp_path / "a-file", WEBHOOK_URL=WEBHOOK["url"]
    ) as rig:
        await rig.pass_(10)
        rig.sim.kill()
        await rig.pass_(20)
        assert len(rig.pager.alerts()) == 1
        assert "a-file" in await problems(rig) and "a-file" in (await rig.web.get("/")).text


@virtual
async def test_having_no_receiver_and_a_mistyped_variable_show_on_the_status_page(monkeypatch):
    async with from_the_command_line(monkeypatch, SLACK_WEBHOOK="http://127.0.0.1:1/hook") as rig:
        for text in (await problems(rig), (await rig.web.get("/")).text):
            assert "nobody will be paged" in text and "did you mean VLLM_WATCHDOG_SLACK_URL?" in text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("SLACK_WEBHOOK", "SLACK_URL"), ("SLACK_WEBHOOK_URL", "SLACK_URL"), ("WEBHOOK", "WEBHOOK_URL")],
)
def test_validate_refuses_a_mistyped_variable(monkeypatch, capsys, typed, meant):
    monkeypatch.setenv(f"VLLM_WATCHDOG_{typed}", "http://127.0.0.1:1/hook")
    assert main(["validate"]) == 3
    assert f"did you mean VLLM_WATCHDOG_{meant}?" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["models: all", "expect: {prompt: a, pattern: b}"])
def test_settings_that_need_canaries_say_so(tmp_path, capsys, setting):
    (tmp_path / "c.yaml").write_text(f"targets: [{{url: 'a:1', canary: false, {setting}}}]\n")
    main(["validate", "--config", str(tmp_path / "c.yaml")])
    assert "canaries" in "".join(capsys.readouterr())


def test_a_silence_without_a_target_is_refused(capsys):
    assert main(["silence", "--for", "1h"]) == 3
    assert "'*' for all targets" in capsys.readouterr().err
