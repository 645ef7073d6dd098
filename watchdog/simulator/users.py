"""The simulator's users: prompts of 100 to 30,000 tokens, most of them short, and now and then a burst."""

import asyncio
import random
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .engine import Engine, Job

if TYPE_CHECKING:
    from .server import Simulator

BURST_CHANCE = 0.1


@dataclass
class Mishaps:
    """What befalls users' requests, and no canary."""

    endless: bool = False
    deferred_share: float = 0
    deferred_for: float | None = None  # None is for ever
    counted: dict[str, float] = field(default_factory=dict)  # by series, the share of requests that it counts
    memory: float = 0  # bytes that each leaves behind
    preparing: float = 0  # seconds that each takes in the API server, one after another
    prepared_at: float = 0


async def arrive(sim: "Simulator") -> None:
    rng = random.Random(sim.seed)
    while True:
        await asyncio.sleep(rng.expovariate(sim.arrivals))
        sim.spawn(_request(sim, rng.choice(sim.engines), rng))


async def _befall(sim: "Simulator", engine: Engine, job: Job, rng: random.Random) -> None:
    mishaps, loop = sim.mishaps, asyncio.get_running_loop()
    if mishaps.preparing:
        mishaps.prepared_at = max(loop.time(), mishaps.prepared_at) + mishaps.preparing
        await asyncio.sleep(mishaps.prepared_at - loop.time())
    job.endless = mishaps.endless
    job.held = bool(mishaps.deferred_share) and rng.random() < mishaps.deferred_share
    if job.held and mishaps.deferred_for is not None:
        loop.call_later(mishaps.deferred_for, engine.release, job)
    for series, share in mishaps.counted.items():
        engine.counted[series] += rng.random() < share
    sim.memory += mishaps.memory


async def use(sim: "Simulator", number: int) -> None:
    rng, engine = random.Random(f"{sim.seed}/{number}"), sim.engines[number % sim.ranks]
    while True:
        burst = rng.randint(2, 4) if sim.bursts and rng.random() < BURST_CHANCE else 1
        await asyncio.gather(*(_request(sim, engine, rng) for _ in range(burst)))


async def _request(sim: "Simulator", engine: Engine, rng: random.Random) -> None:
    shortest, longest, route = sim.shortest_prompt, sim.longest_prompt or sim.hardware.longest_prompt, sim.routes[0]
    prompt = round(shortest * (longest / shortest) ** rng.random() ** 2)
    job = Job(prompt, rng.randint(sim.longest_reply // 4, sim.longest_reply) if "completions" in route else 0)
    while status := 503 if sim.refuses(engine) else sim.fails(rng) or 400 * (rng.random() < sim.bad_request_share):
        sim.responses[route, status // 100] += 1
        await asyncio.sleep(0.5)
    try:
        await sim.prepare()
        await _befall(sim, engine, job, rng)
        await engine.submit(job).done.wait()
        sim.responses[route, 2] += 1
    finally:
        engine.abort(job)
