"""Outages in which tokens still move, beyond the scenarios: other seeds, slow leaks, and more look-alikes."""

import asyncio
import random
from dataclasses import replace

import pytest

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.detection import Judge
from vllm_watchdog.observations import PodStatus, Reading, Scrape
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job
from vllm_watchdog.simulator.moving_faults import MOVING_FAULTS, OPEN_DOOR, TRANSFERS
from vllm_watchdog.simulator.users import Mishaps

HOUR = 3600


@virtual
async def test_a_scenario_gets_its_verdict_in_time(name, seed):
    scenario, rng = MOVING_FAULTS[name], random.Random(seed)
    server = scenario.server | {"seed": seed, "arrivals": rng.uniform(0.5, 1.5)}
    deadline = scenario.page_within or scenario.warn_within
    async with Rig(Simulator(**server)) as rig:
        rig.sim.engine.stride = 0.4
        await rig.pass_(rng.uniform(60, 200))
        scenario.begin(rig.sim)
        began = now()
        await rig.pass_(deadline or 420)
        alerts = rig.pager.alerts(severity="critical" if scenario.page_within else "warning")
        assert [f"degraded/{alert.annotations['reason']}" for alert in alerts] == [scenario.expect] * bool(deadline)
        assert scenario.page_within or not rig.pager.alerts()
        assert not any("Add replicas" in incident.remedy for incident in rig.incidents)
        if alerts:
            print(f"MEASURED {name} {alerts[0].at - began:.0f}")


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("first_seed")
        metafunc.parametrize("seed", range(first or 1, first + 10 if first else 2))
        metafunc.parametrize("name", MOVING_FAULTS)


@virtual
async def test_a_batch_job_that_drains_in_waves_is_load():
    async with Rig(Simulator(**OPEN_DOOR | {"arrivals": 0, "users": 1})) as rig:
        rig.sim.engine.stride = 1
        await rig.pass_(60)
        rig.sim.set_users(0)
        for _ in range(128):
            rig.sim.engine.submit(Job(200, 2500))
        await rig.pass_(900)
        assert not rig.pager.alerts() and "Add replicas" in rig.incidents[0].remedy


@virtual
async def test_old_requests_that_fill_a_small_cache_do_not_excuse_that_none_was_admitted():
    async with Rig(Simulator(**OPEN_DOOR)) as rig:
        await rig.pass_(100)
        MOVING_FAULTS["not-admitting"].begin(rig.sim)
        await rig.pass_(40)
        rig.sim.engine.leaked = rig.sim.engine.kv_tokens / 2
        await rig.pass_(200)
        assert [alert.annotations["reason"] for alert in rig.pager.alerts()] == ["not_admitting"]


@virtual
async def test_failing_transfers_page_when_users_requests_fail():
    async with Rig(Simulator(**OPEN_DOOR)) as rig:
        await rig.pass_(60)
        rig.sim.mishaps, rig.sim.error_share = Mishaps(counted={TRANSFERS: 0.5}), 0.4
        await rig.pass_(120)
        assert rig.verdict == "degraded/kv_transfer_failing" and len(rig.pager.alerts()) == 1


@virtual
async def test_contexts_that_keep_growing_are_no_leak():
    async def agent(engine):
        for turn in range(1, 200):
            await engine.submit(Job(1500 * turn, 150)).done.wait()

    async with Rig() as rig:
        rig.sim.engine.stride = 0.5
        for _ in range(3):
            rig.sim.spawn(agent(rig.sim.engine))
            await asyncio.sleep(3)
        await rig.pass_(900)
        assert "degraded/kv_cache_leak" not in [verdict for _, verdict in rig.seen]


def hours_until(reason, hours, usage=lambda at: 0, memory=lambda at: 1e9, running=2):
    """Feed a judge light traffic. Return the hours until it gave the reason, and the summary."""
    judge, rng = Judge(0), random.Random(1)
    judge.observe(PodStatus(0, "", "", None, "", "", 0, True, memory_limit=16e9))
    reading = Reading(kv_tokens=400_000, block_size=16)
    for at in range(0, hours * HOUR, 10):
        busy = rng.randint(0, running)
        counts = {"prompt_tokens": 100 * at, "generation_tokens": 20 * at, "first_tokens": at / 5, "finished": at / 5}
        reading = replace(reading, running=busy, kv_usage=min(1, usage(at) + busy * 0.002), **counts)
        judge.observe(Scrape(at, at, {"0": reading}, memory=memory(at) + rng.uniform(0, 5e7)))
        if at % 60 == 0 and (verdict := judge.assess(at).verdict).reason == reason:
            return at / HOUR, verdict.summary
    return None, ""


@pytest.mark.parametrize("hours", [1, 6, 48])
def test_a_slow_leak_is_found_in_the_first_third_of_its_course(hours):
    found, summary = hours_until("kv_cache_leak", hours, usage=lambda at: at / hours / HOUR)
    assert found < hours / 3 and "it is full in" in summary
    found, summary = hours_until("memory_growing", hours, memory=lambda at: 1e9 + 15e9 * at / hours / HOUR)
    assert found < hours / 3 and "its limit of 16.0 GB within" in summary


def test_a_prefill_worker_that_holds_blocks_and_memory_that_rises_once_are_no_leaks():
    assert hours_until("kv_cache_leak", 3, usage=lambda at: 0.4 * (at % 25 < 20), running=0)[0] is None
    assert hours_until("memory_growing", 12, memory=lambda at: 1e9 + 4e9 * min(1, max(0, at - HOUR) / 150))[0] is None
