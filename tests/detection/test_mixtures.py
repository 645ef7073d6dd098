"""Seeded mixtures of load, prefills, compiles and pauses: none pages, and a hang that a user meets after them does."""

import random

import pytest

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import CPU, Job


async def prefills(rig, rng):
    engine = rng.choice(rig.sim.engines)
    engine.chunk = rng.choice([256, 512, 2048])
    first = rng.uniform(0.5, 18)
    engine.prefill_seconds = [first * growth for growth in (1, 1.2, 1.5)]
    jobs = [engine.submit(Job(engine.chunk * rng.randint(2, 3) + 200, 5)) for _ in range(rng.randint(1, 3))]
    while not all(job.done.is_set() for job in jobs):
        await rig.pass_(1)
    engine.prefill_seconds = []


async def compile_(rig, rng):
    engine = rng.choice(rig.sim.engines)
    engine.freeze()
    await rig.pass_(rng.uniform(15, 25))
    engine.thaw()


async def rest(rig, rng):
    rig.sim.rest(**{rng.choice(["asleep", "paused"]): True})
    await rig.pass_(rng.uniform(1, 80))
    rig.sim.rest()


async def slow_replies(rig, rng):
    rig.sim.reply_delay = rng.uniform(1, 40)
    await rig.pass_(rng.uniform(5, 100))
    rig.sim.reply_delay = 0


async def other_load(rig, rng):
    rig.sim.set_users(rng.choice([0, 0, 1, 3, 20]))


async def lost_canary(rig, rng):
    rig.sim.lose_requests = 1
    rig.sim.set_users(0)
    await rig.pass_(85)


@pytest.mark.parametrize("seed", [*range(30), 275])
@virtual
async def test_mixture(seed):
    rng = random.Random(seed)
    sim = Simulator(ranks=rng.choice([1, 1, 2]), users=rng.choice([0, 2]), dev_mode=True, hardware=CPU)
    async with Rig(sim, target={"interval": rng.choice([1, 2, 5])}) as rig:
        for engine in sim.engines:
            engine.step_seconds = 0.2
        story = []
        for _ in range(6):
            await rig.pass_(rng.uniform(6, 20))
            story.append(rng.choice([prefills, prefills, compile_, rest, slow_replies, other_load, lost_canary]))
            await story[-1](rig, rng)
        await rig.pass_(60)
        assert not rig.pager.alerts(), ([each.__name__ for each in story], rig.pager.alerts()[0].annotations["summary"])
        sim.engine.freeze()
        sim.engine.submit(Job(40, 20))  # a user runs into it
        began = now()
        await rig.pass_(45)
        assert rig.pager.alerts()[0].at - began <= 40
