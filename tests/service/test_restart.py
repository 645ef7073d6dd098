import io
import json
import zipfile

import pytest

from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.incidents import Incident
from vllm_watchdog.restart.command import OUTPUT_LIMIT, run_command
from vllm_watchdog.simulator import SCENARIOS, Simulator
from vllm_watchdog.simulator.engine import Job

INCIDENT = Incident("$(reboot); `x`", None, {}, "critical", 0, 0)


@pytest.fixture
def restart(tmp_path):
    record = tmp_path / "runs"
    record.touch()

    def settings(**more):
        command = ["sh", "-c", 'echo "$VLLM_INCIDENT_TARGET $VLLM_INCIDENT_STATE" >> "$0"', str(record)]
        return {"restart": {"command": command, **more}}

    settings.runs = lambda: record.read_text().splitlines()
    return settings


async def hang(rig, seconds=130):
    rig.sim.engine.submit(Job(100, 20))  # an engine that has served nobody gets more patience
    await rig.pass_(10)
    rig.sim.engine.freeze()
    await rig.pass_(seconds)


@pytest.mark.parametrize(
    ("name", "settings", "kills"),
    [
        ("hang-busy", {}, True),
        ("hang-one-rank", {}, True),
        ("http-silent", {}, True),
        ("engine-dead", {}, True),
        ("crash", {}, False),
        ("crawl", {}, False),
        ("hang-no-metrics", {}, False),
        ("hang-no-metrics", {"without_metrics": True}, True),
        ("garbage", {}, False),
        ("garbage", {"on_bad_output": True}, True),
    ],
)
@virtual
async def test_live_and_the_command_act_only_when_killing_would_help(restart, name, settings, kills):
    async with Rig(SCENARIOS[name].simulator(), target=restart(**settings)) as rig:
        await rig.pass_(10)
        SCENARIOS[name].begin(rig.sim)
        await rig.pass_(110)
        assert await rig.code("/live") == (503 if name == "engine-dead" else 200)
        await rig.pass_(500)
        assert await rig.code("/live") == (503 if kills else 200)
        assert len(restart.runs()) == kills
        rig.sim.kill()
        rig.sim.responsive.set()
        await rig.pass_(3)
        assert await rig.code("/live") == 200


@virtual
async def test_one_run_for_one_hang_none_in_the_reload_and_the_comeback_is_recorded(restart):
    async with Rig(target=restart(cooldown=0)) as rig:
        await hang(rig)
        rig.sim.kill()
        await rig.pass_(600)
        rig.sim.restart()
        await rig.pass_(50)
        assert restart.runs() == ["e0 hung"]
        assert [post.body["status"] for post in rig.pager.got] == ["firing", "resolved"]
        (incident,) = rig.incidents
        kinds = [event.kind for event in incident.timeline]
        assert kinds.index("evidence") < kinds.index("restart")
        assert incident.last("restart") == "The engine came back after the restart."


@virtual
async def test_the_cooldown_and_the_budget_outlive_the_watchdog_and_a_spent_budget_pages(restart, tmp_path):
    async with Rig(target=restart(budget=2), state_dir=tmp_path / "state") as rig:
        for runs_soon, runs_later in [(1, 1), (1, 2), (2, 2)]:
            await hang(rig)
            assert len(restart.runs()) == runs_soon
            await rig.stop()
            await rig.start()
            await rig.pass_(140 if runs_soon == runs_later else 200)
            assert len(restart.runs()) == runs_later
            rig.sim.restart()
        assert "budget of 2 restarts" in rig.pager.alerts("update")[-1].annotations["restart"]


@virtual
async def test_a_silence_holds_the_command_and_live(restart):
    async with Rig(target=restart()) as rig:
        rig.service.silences.add({"target": "e0"}, 300, "")
        await hang(rig, 280)
        assert (restart.runs(), await rig.code("/live")) == ([], 200)
        await rig.pass_(20)
        assert len(restart.runs()) == 1


@pytest.mark.parametrize(("fleet", "frozen", "runs"), [(2, 2, 2), (3, 1, 1), (3, 2, 0), (4, 2, 2)])
@virtual
async def test_nothing_is_restarted_when_most_of_a_fleet_fails(restart, fleet, frozen, runs):
    async with Rig(*(Simulator() for _ in range(fleet)), target=restart()) as rig:
        await rig.pass_(10)
        for sim in list(rig.sims.values())[:frozen]:
            sim.engine.freeze()
        await rig.pass_(150)
        assert (len(restart.runs()), await rig.code("/live/e0")) == (runs, 503)


@virtual
async def test_a_dry_run_runs_nothing(restart):
    async with Rig(target=restart(dry_run=True)) as rig:
        await hang(rig)
        assert not restart.runs()
        assert rig.incidents[0].last("restart").startswith("Dry run")


@pytest.mark.parametrize(("command", "words"), [(["false"], "exited with 1"), (["no-such-program"], "could not start")])
@virtual
async def test_a_failed_command_pages(command, words):
    async with Rig(target={"restart": {"command": command}}) as rig:
        await hang(rig)
        assert words in rig.pager.alerts("update")[0].annotations["restart"]


@pytest.mark.parametrize("on_disk", [True, False])
@virtual
async def test_the_bundle_holds_the_evidence_and_no_prompt(tmp_path, on_disk):
    log = tmp_path / "vllm.log"
    log.write_text(
        "INFO 01-15 08:00:00 [logger.py:43] Received request c-1: prompt: 'my diagnosis', params: P(n=1)\n"
        "INFO 01-15 08:00:00 [launcher.py:30] the last line\n"
    )
    target = {"log_file": log, "evidence": {"commands": [["echo", "card 0 is fine"]]}}
    async with Rig(target=target, state_dir=tmp_path / "state" if on_disk else None) as rig:
        await hang(rig, 45)
        reply = await rig.web.get(f"/api/v1/incidents/{rig.incidents[0].id}/evidence")
    bundle = zipfile.ZipFile(io.BytesIO(reply.content))
    files = {name: bundle.read(name).decode() for name in bundle.namelist()}
    assert "card 0 is fine\n" in files["command-1.txt"] and "vllm:num_requests_running" in files["metrics.txt"]
    assert "the last line" in files["log.txt"] and "my diagnosis" not in "".join(files.values())
    assert {json.loads(line)["kind"] for line in files["observations.jsonl"].splitlines()} >= {"Reading", "CanaryEnded"}


async def test_a_command_gets_the_facts_as_text_and_none_of_our_secrets(monkeypatch):
    monkeypatch.setenv("VLLM_WATCHDOG_API_KEY", "not-for-commands")
    output = (await run_command(["env"], INCIDENT, 30)).output
    assert "VLLM_INCIDENT_TARGET=$(reboot); `x`\n" in output and "VLLM_WATCHDOG" not in output


async def test_a_command_that_never_ends_is_killed_and_its_output_bounded():
    result = await run_command(["sh", "-c", "head -c 900000 /dev/zero; sleep 600"], INCIDENT, 0.3)
    assert not result.ok and "killed" in result.outcome and len(result.output) <= OUTPUT_LIMIT


@virtual
async def test_warnings_on_other_targets_hold_no_restart_back(restart):
    sims = [Simulator(users=2, longest_prompt=300, bursts=False) for _ in range(4)]
    async with Rig(*sims, target=restart()) as rig:
        for sim in sims:
            sim.engine.stride = 0.5
        await rig.pass_(120)
        sims[1].engine.slowdown = sims[2].engine.slowdown = 5
        await rig.pass_(150)
        assert [incident.reason for incident in rig.incidents] == ["slow", "slow"]
        await hang(rig)
        assert restart.runs() == ["e0 hung"]
