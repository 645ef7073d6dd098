"""Overloaded or broken: what on-call is told of an engine's speed."""

import asyncio
import math
import random
import sqlite3
from pathlib import Path

import pytest

from tests.benchmarks import speed
from tests.detection.test_quality import STEADY, learn, quiet, warnings
from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.observations import Baseline
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job

SHAPES = [speed.chat, speed.code, speed.documents]


@pytest.mark.parametrize("seed", range(6))
def test_on_modelled_gpus_load_is_quiet_and_a_slowdown_is_found(seed):
    assert speed.false_alarm(SHAPES, seed) is None
    assert speed.caught_after(SHAPES, 5, seed) <= 180


async def arrive(rig, rate, outside=0):
    """`rate` is a list, so that it can be changed. Each request first spends `outside` seconds in the API server."""
    rng = random.Random(1)
    while True:
        job = Job(rng.randint(100, 300), 100)
        job.waits_since -= outside
        rig.sim.engine.submit(job)
        await asyncio.sleep(rng.uniform(0.8, 1.2) / rate[0])


def numbers(rig):
    return rig.watch.to_json()["engines"][0]["numbers"]


@virtual
async def test_a_queue_on_a_sound_engine_says_how_much_load_there_is():
    async with Rig() as rig:
        rate = [2]
        rig.sim.spawn(arrive(rig, rate))
        await learn(rig)
        assert numbers(rig)["slowdown"] == pytest.approx(1, abs=0.1)
        assert 0 < numbers(rig)["load"] < 0.7
        rate[0] = 6
        await rig.pass_(200)
        served = rig.sim.engine.finished
        await rig.pass_(200)
        capacity = (rig.sim.engine.finished - served) / 200
        (alert,) = warnings(rig, "queue_long")
        assert "The engine is working at its usual speed, with 1." in alert.annotations["summary"]
        assert "Add replicas" in rig.incidents[0].remedy
        assert numbers(rig)["load"] == pytest.approx(6 / capacity, rel=0.1)
        metrics, page = (await rig.web.get("/metrics")).text, (await rig.web.get("/target")).text
        assert "vllm_watchdog_load_ratio{" in metrics and "vllm_watchdog_slowdown_ratio{" in metrics
        assert "Slowdown: 1 is" in page and "Load: 1 is" in page


@pytest.mark.parametrize(("times", "reason"), [(1.55, "queue_long"), (3.1, "slow")])
@virtual
async def test_a_queue_on_a_sick_engine_says_how_slow_it_is_and_asks_for_no_replicas(times, reason):
    async with Rig() as rig:
        rate = [5]  # so that it has seen full batches
        rig.sim.spawn(arrive(rig, rate))
        await learn(rig)
        rate[0] = 3
        await rig.pass_(170)
        rig.sim.engine.slowdown = times
        await rig.pass_(500)
        (incident,) = rig.incidents
        assert incident.reason == reason
        assert "times slower than usual for this work" in incident.summary
        assert "throttled" in incident.remedy and "Add replicas" not in incident.remedy
        assert numbers(rig)["slowdown"] == pytest.approx(times, rel=0.1)
        assert numbers(rig)["load"] < 1


@pytest.mark.parametrize("users", [32, 128])
@pytest.mark.parametrize("times", [8, 25])
@virtual
async def test_a_slowdown_that_comes_with_the_first_load_is_caught_or_shown_as_not_learned(users, times):
    async with Rig(Simulator(**STEADY | {"users": 0})) as rig:
        rig.sim.engine.slots = 256
        await rig.pass_(150)
        rig.sim.engine.slowdown = times
        rig.sim.set_users(users)
        await rig.pass_(900)
        learning = "still learning" in (await rig.web.get("/target")).text
        assert learning != rig.verdict.startswith("degraded")


@virtual
async def test_requests_with_images_to_fetch_are_no_slowdown():
    async with Rig(Simulator(**STEADY | {"users": 1})) as rig:
        await learn(rig)
        rig.sim.set_users(0)
        rig.sim.spawn(arrive(rig, [0.5], outside=5))
        await rig.pass_(600)
        assert quiet(rig)


@virtual
async def test_a_baseline_that_the_last_release_stored_opens(tmp_path):
    with sqlite3.connect(tmp_path / "watchdog.db") as database:
        database.executescript((Path(__file__).parents[1] / "data/store-2.sql").read_text())
    database.close()
    async with Rig(state_dir=tmp_path) as rig:
        kept = rig.service.memory._baselines._kept
        assert kept and all(baseline.token for baseline in kept.values())


@virtual
async def test_older_samples_still_tell_a_slow_engine():
    async with Rig(Simulator(**STEADY)) as rig:
        rig.sim.engine.slowdown = 25
        rig.runner.observe(Baseline(0, "sim", "0.32.0", token={"0": [1.25, 1.03, 1.2, 0.054] * 11}))
        await rig.pass_(100)
        assert rig.pager.alerts()[0].annotations["reason"] == "slow"
        assert math.isclose(numbers(rig)["slowdown"], 25, rel_tol=0.15)


@virtual
async def test_a_slower_version_of_one_server_is_a_warning():
    async with Rig(Simulator(**STEADY)) as rig:
        await learn(rig)
        await rig.pass_(120)
        rig.sim.version = (0, 33, 0)
        rig.sim.restart()
        rig.sim.engine.slowdown = 1.6
        await rig.pass_(300)
        (alert,) = warnings(rig, "slow")
        assert "on the version before" in alert.annotations["summary"]


def test_long_prefills_behind_cached_prefixes_are_not_slow():
    assert speed.false_alarm([speed.documents] * 5, seed=1077) is None
