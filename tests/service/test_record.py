"""The record stays true through full disks, jumping clocks and restarts of the watchdog."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.disk import fillable_disk
from tests.rig import EPOCH, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.incidents import Incident
from vllm_watchdog.simulator import Simulator

DAY = 86400


async def outage(rig):
    await rig.pass_(10)
    rig.sim.kill()
    await rig.pass_(20)
    rig.sim.restart()
    await rig.pass_(45)


@pytest.mark.parametrize("how", ["stop", "kill"])
@virtual
async def test_a_start_on_a_full_disk_reads_what_is_there_and_writes_once_it_can(tmp_path, how):
    with fillable_disk() as disk:
        async with Rig(state_dir=tmp_path) as rig:
            await rig.pass_(10)
            rig.sim.kill()
            await rig.pass_(20)
            await getattr(rig, how)()
            disk.full = True
            await rig.start()
            await rig.pass_(20)
            assert rig.verdict == "dead/unreachable" and "disk is full" in rig.service.problems()[0]
            rig.sim.restart()
            await rig.pass_(45)
            disk.full = False
            await rig.pass_(11)
            assert not rig.service.problems()
            await rig.kill()
            await rig.start()
            await rig.pass_(45)
            assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == 1
            assert [incident.recovered for incident in rig.incidents] == [True]


@virtual
async def test_a_corrupt_store_keeps_the_uptime_that_can_be_read_and_says_what_is_lost(tmp_path):
    async with Rig(state_dir=tmp_path) as rig:
        await outage(rig)
        await rig.stop()
        with closing(sqlite3.connect(tmp_path / "watchdog.db")) as db:
            (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'incidents_by_time'").fetchone()
        with (tmp_path / "watchdog.db").open("r+b") as file:
            file.seek((page - 1) * 4096)
            file.write(b"\xff" * 4096)
        await rig.start()
        assert rig.service.problems()[0].endswith("Lost: the charts of past incidents.")
        total = (await rig.web.get("/api/v1/report")).json()["total"]
        assert total["up_seconds"] > 40 and total["incidents"] == 1


@virtual
async def test_a_clock_that_jumps_ahead_and_back_erases_nothing(tmp_path):
    async with Rig(state_dir=tmp_path) as rig:
        await outage(rig)
        rig.service.silences.add({"target": "other"}, 3600, "")
        for ahead in (40 * DAY, 0):
            rig.service.clock.wall = lambda ahead=ahead: EPOCH + now() + ahead
            await rig.pass_(5)
            await rig.service.prune()
        await rig.stop()
        await rig.start()
        assert len(rig.incidents) == len(rig.service.silences.active()) == 1


@pytest.mark.parametrize("fault", ["hang", "crash"])
@virtual
async def test_a_restart_of_the_watchdog_adds_nothing_false_to_an_incident(tmp_path, fault):
    async with Rig(state_dir=tmp_path) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze() if fault == "hang" else rig.sim.kill()
        await rig.pass_(250)
        await rig.stop()
        await rig.start()
        await rig.pass_(50)
        (incident,) = rig.incidents
        assert len([event for event in incident.timeline if event.kind == "state"]) == 1
        assert "for 5 min" in incident.summary or "for 4 min" in incident.summary
        assert abs(rig.watch.since - incident.began_at) < 2
        plot = await rig.service.chart_store.plot(incident, None)
        assert plot.end - plot.start > 250


@virtual
async def test_what_a_target_served_is_remembered_without_groups(tmp_path):
    async with Rig(Simulator(model="qwen"), state_dir=tmp_path) as rig:
        await rig.pass_(10)
        rig.sim.kill()
        await rig.kill()
        await rig.start()
        await rig.pass_(30)
        assert (await rig.web.get("/api/v1/incidents?labels=model%3Dqwen")).json()["total"] == 1
        assert rig.incidents[0].whereabouts["model"] == "qwen"


def test_a_long_timeline_keeps_what_people_wrote_and_marks_the_cut():
    incident = Incident("a", None, {}, "critical", 0, 0)
    for at in range(500):
        incident = incident.with_event(at, *(("acknowledged", "mine") if at == 60 else ("state", str(at))))
    texts = [event.text for event in incident.timeline]
    assert len(texts) == 100 and {"0", "mine", "499", "401 events from here on are left out."} <= set(texts)


@virtual
async def test_a_store_of_format_2_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "watchdog.db")) as db:
        db.executescript((Path(__file__).parents[1] / "data/store-2.sql").read_text())
    async with Rig(
        Simulator(model="qwen"), Simulator(model="qwen"), groups=[{"by": "model"}], state_dir=tmp_path
    ) as rig:
        assert not rig.service.problems() and set(rig.service.book.open) == {"e1", "model=qwen"}
        assert [silence.comment for silence in rig.service.silences.active()] == ["new cards"]
        for state, total in (("", 4), ("warning", 2), ("critical", 2), ("closed", 2)):
            assert (await rig.web.get(f"/api/v1/incidents?state={state}")).json()["total"] == total
        assert [incident.recovered for incident in rig.incidents] == [False, False, True, True]
        await rig.pass_(45)
        assert (rig.pager.alerts(), len(rig.pager.alerts("resolved"))) == ([], 1)
