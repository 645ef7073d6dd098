"""The log as a witness in the running service."""

import asyncio
import threading

import pytest

from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator

START = "INFO 01-15 08:00:00 [api_server.py:1] vLLM API server version 0.32.0\n"
CRASH = (
    "ERROR 01-15 08:00:09 [core.py:700] EngineCore encountered a fatal error.\n"
    "ERROR 01-15 08:00:09 [core.py:700] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "vllm.log").write_text(START + CRASH)
    return tmp_path / "vllm.log"


def append(log, text):
    with log.open("a") as file:
        file.write(text)


@virtual
async def test_an_old_crash_pages_nobody_and_a_failed_start_ends_the_loading_grace(log):
    async with Rig(Simulator(listening=False), target={"log_file": log}) as rig:
        await rig.pass_(60)
        assert (rig.verdict, rig.incidents) == ("starting/loading", [])
        append(log, START + CRASH.replace("encountered a fatal error", "failed to start"))
        await rig.pass_(12)
        (page,) = rig.pager.alerts()
        assert page.annotations["reason"] == "startup_failed"
        assert "CUDA out of memory" in page.annotations["cause"] and "2.00 GiB" in page.annotations["log"]


@pytest.mark.parametrize("users", [0, 2])
@virtual
async def test_the_log_never_overrules_visible_progress(log, users):
    async with Rig(Simulator(users=users), target={"log_file": log}) as rig:
        for _ in range(10):
            await rig.pass_(11)
            append(log, CRASH)
            assert await rig.code("/live") == 200
        await rig.pass_(30)
        assert rig.verdict.startswith("healthy") and not rig.incidents


@virtual
async def test_an_old_crash_is_not_blamed_for_a_new_hang(log):
    async with Rig(target={"log_file": log}) as rig:
        await rig.pass_(60)
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert "cause" not in rig.pager.alerts()[0].annotations


@virtual
async def test_a_target_with_only_a_log(log):
    async with Rig(targets=[{"name": "djl", "log_file": log}]) as rig:
        await rig.pass_(2000)
        assert (rig.verdict, await rig.code("/healthz")) == ("healthy/idle", 200)
        append(log, CRASH)
        await rig.pass_(12)
        assert [page.annotations["state"] for page in rig.pager.alerts()] == ["dead"]
        append(log, START + "INFO:     Application startup complete.\n")
        await rig.pass_(40)
        assert rig.pager.alerts("resolved")


@virtual
async def test_a_loop_that_fails_inside_the_watchdog_begins_again(monkeypatch, caplog):
    async with Rig() as rig:
        await rig.pass_(5)
        with monkeypatch.context() as patch:
            patch.setattr(rig.runner.sources.probes, "_sleep", None)
            await rig.pass_(5)
        assert "probing failed" in caplog.text
        caplog.clear()
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert rig.pager.alerts()


async def test_a_log_on_a_mount_that_hangs_is_never_touched_on_the_loop(tmp_path, monkeypatch):
    threads, mended = [], threading.Event()

    def hang(self):
        threads.append(threading.current_thread())
        mended.wait(30)
        return []

    monkeypatch.setattr("vllm_watchdog.logs.files.GrowingFile._candidates", hang)
    async with Rig(target={"log_file": tmp_path / "log"}) as rig:
        for number in (1, 2):
            while len(threads) < number:
                await asyncio.sleep(0.01)
            rig.settings["targets"][0]["hung_after"] = 40 + number
            rig.service.apply(rig.loaded())
    mended.set()
    assert threading.current_thread() not in threads


@virtual
async def test_replicas_that_come_and_go_leave_nothing_behind():
    async with Rig(Simulator(users=2)) as rig:
        sizes = []
        for rank in range(60):
            rig.sim.first_rank = rank
            await rig.pass_(20)
            watch, judge = rig.runner, rig.runner._judge
            tables = (
                watch.recorder.history.series,
                watch.recorder.history.first_token,
                judge._ranks,
                judge._meter._ranks,
            )
            sizes.append(
                max(map(len, (*tables, watch.snapshot.assessment.baseline.costs, watch.sources.probes.canary._flights)))
            )
        assert max(sizes) <= 2
