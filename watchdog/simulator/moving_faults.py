"""The faults in which tokens still move while users are not served, and their look-alikes."""

import asyncio
from typing import Any

from .engine import Job
from .scenario import Action, Scenario, nothing, tune
from .server import Simulator
from .users import Mishaps

OPEN_DOOR: dict[str, Any] = {"arrivals": 0.7, "longest_prompt": 300, "longest_reply": 200}
TRANSFERS = "nixl_num_failed_transfers_total"
CORRUPTED = "corrupted_requests_total"


def _befall(seconds: float | None = None, **mishaps: Any) -> Action:
    def begin(sim: Simulator) -> None:
        sim.mishaps = Mishaps(**mishaps)
        if seconds:
            asyncio.get_running_loop().call_later(seconds, _mend, sim)

    return begin


def _mend(sim: Simulator) -> None:
    sim.mishaps = Mishaps()
    sim.engine.release()


def _stop_admitting(sim: Simulator) -> None:
    for _ in range(3):
        sim.engine.running.append(Job(100, 20, endless=True))
    sim.engine.admits = False


def _leak_kv_cache(sim: Simulator) -> None:
    async def leak(engine: Any) -> None:
        while engine is sim.engine:
            engine.leaked = min(engine.leaked + engine.kv_tokens / 100, 0.95 * engine.kv_tokens)
            await asyncio.sleep(5)

    sim.spawn(leak(sim.engine))


def _drafts(share: float, after: float = 0) -> Action:
    def begin(sim: Simulator) -> None:
        sim.engine.draft_acceptance = share if not after else 0.7
        asyncio.get_running_loop().call_later(after, tune(draft_acceptance=share), sim)

    return begin


def _submit(number: int, tokens: int) -> Action:
    return lambda sim: [sim.engine.submit(Job(200, tokens)) for _ in range(number)]


def _pages(about: str, reason: str, within: float, begin: Action) -> Scenario:
    return Scenario(about, f"degraded/{reason}", begin, _mend, OPEN_DOOR, page_within=within, settle=60)


def _warns(about: str, reason: str, within: float, begin: Action, end: Action = _mend) -> Scenario:
    return Scenario(about, f"degraded/{reason}", begin, end, OPEN_DOOR, warn_within=within, settle=60)


def _alike(about: str, begin: Action, end: Action = nothing, expect: str = "healthy/serving") -> Scenario:
    return Scenario(about, expect, begin, end, OPEN_DOOR, settle=60)


MOVING_FAULTS = {
    "not-admitting": _pages("A few requests run on, and no other is admitted", "not_admitting", 240, _stop_admitting),
    "not-finishing": _pages("Requests that never end fill the slots", "not_finishing", 300, _befall(endless=True)),
    "corrupt-output": _pages(
        "A third of users get NaN, and the canary does not", "corrupt_output", 180, _befall(counted={CORRUPTED: 0.35})
    ),
    "deferred": _warns("One request in five is deferred for ever", "queue_stuck", 240, _befall(deferred_share=0.2)),
    "transfers-fail": _warns(
        "Half of all KV transfers fail, behind a 200", "kv_transfer_failing", 180, _befall(counted={TRANSFERS: 0.5})
    ),
    "drafts-rejected": _warns(
        "It accepted 70% of its draft tokens, and now none", "speculation_failing", 240, _drafts(0, 60), _drafts(0.7)
    ),
    "kv-cache-leak": _warns(
        "It loses 1% of its KV cache every 5 s", "kv_cache_leak", 300, _leak_kv_cache, Simulator.restart
    ),
    "memory-leak": _warns("It grows by 0.1 GB with each request", "memory_growing", 300, _befall(memory=1e8)),
    "api-backlog": _warns("Videos come faster than it decodes them", "slow", 300, _befall(preparing=2.5)),
    "long-replies": _alike("Three replies of 6,000 tokens", _submit(3, 6000)),
    "slow-kv-loads": _alike("Each request waits 4 s for its KV cache", _befall(deferred_share=1, deferred_for=4)),
    "transfers-blip": _alike("KV transfers fail for 15 s", _befall(15, counted={TRANSFERS: 1})),
    "one-corrupted": _alike("One request gets NaN", lambda sim: sim.engine.counted.update([CORRUPTED])),
    "poor-drafts": _alike("Its drafts were always poor", _drafts(0.1)),
    "memory-levels-off": _alike("Its memory rises for two minutes", _befall(120, memory=5e7)),
}
