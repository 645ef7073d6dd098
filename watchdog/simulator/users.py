"""The simulator's users: prompts of 100 to 30,000 tokens, most of them short, and now and then a burst."""

import asyncio
import random
from typing import TYPE_CHECKING

from .engine import Engine, Job

if TYPE_CHECKING:
    from .server import Simulator

BURST_CHANCE = 0.1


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
        await engine.submit(job).done.wait()
        sim.responses[route, 2] += 1
    finally:
        engine.abort(job)
