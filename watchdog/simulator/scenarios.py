"""Every fault and look-alike, with the verdict that it should get."""

import asyncio
from typing import Any

from .engine import CPU, Job
from .moving_faults import MOVING_FAULTS
from .scenario import STEADY, Action, Scenario, nothing, switch, tune
from .server import Simulator

EMBEDDING = ("/v1/embeddings",)


def _freeze(sim: Simulator) -> None:
    sim.engine.freeze()


def _thaw(sim: Simulator) -> None:
    sim.engine.thaw()


def _prefill(tokens: int, chunk: int, *seconds: float) -> Action:
    def begin(sim: Simulator) -> None:
        sim.engine.chunk, sim.engine.prefill_seconds = chunk, list(seconds)
        sim.engine.submit(Job(tokens, 20))

    return begin


def _compile(sim: Simulator) -> None:
    sim.engine.freeze()
    asyncio.get_running_loop().call_later(25, sim.engine.thaw)


def _preempt(sim: Simulator) -> None:
    sim.engine.preempts = True
    _prefill(6000, 2048, 1)(sim)


def _abort_unseen(sim: Simulator) -> None:
    """Leave a gauge that no step corrects."""

    async def haunt() -> None:
        while True:
            sim.engine.gauges = (1, 0, 0.01)
            await asyncio.sleep(0.05)

    sim.spawn(haunt())


def _hang(about: str, within: float = 40, **server: Any) -> Scenario:
    return Scenario(about, "hung/no_progress", _freeze, _thaw, server, page_within=within)


def _fault(about: str, expect: str, within: float, begin: Action, end: Action, **server: Any) -> Scenario:
    return Scenario(about, expect, begin, end, server, page_within=within)


def _slower(about: str, times: float, **deadline: Any) -> Scenario:
    return Scenario(about, "degraded/slow", tune(slowdown=times), tune(slowdown=1), STEADY, settle=120, **deadline)


def _crash_again_and_again(sim: Simulator) -> None:
    loop = asyncio.get_running_loop()
    for at in (0, 45, 90):
        loop.call_later(at, sim.kill)
        loop.call_later(at + 4, sim.restart)


def _alike(about: str, expect: str, begin: Action = nothing, end: Action = nothing, **server: Any) -> Scenario:
    return Scenario(about, expect, begin, end, server)


SCENARIOS = {
    "hang-busy": _hang("The engine freezes under load", users=3),
    "hang-idle": _hang("The engine freezes while idle, so its gauges stay at zero"),
    "hang-dev-mode": _hang("The same, and the sleep routes hang with it", dev_mode=True),
    "hang-old-version": _hang("vLLM 0.5 freezes under load", users=3, version=(0, 5, 3)),
    "hang-one-rank": _hang("One of two ranks freezes under load", ranks=2, users=4),
    "hang-one-rank-idle": _hang("One of two ranks freezes while idle", ranks=2),
    "hang-one-rank-unaimed": _hang("The same, on a version that ignores the canary's aim", ranks=2, version=(0, 11, 0)),
    "hang-hybrid-rank": _hang("Rank 7 freezes while idle, on a node with ranks 4 to 7", ranks=4, first_rank=4),
    "hang-without-key": _hang("It freezes while idle and refuses our key", version=(0, 35, 0), api_key="other"),
    "hang-embedding": _hang("An embedding engine freezes", routes=EMBEDDING, users=2),
    "hang-no-metrics": _hang("It freezes with --disable-log-stats", 70, log_stats=False),
    "preemption-loop": _fault(
        "Work is scheduled and thrown away", "hung/no_progress", 40, _preempt, tune(preempts=False)
    ),
    "http-silent": _fault(
        "The API server freezes",
        "hung/unresponsive",
        70,
        lambda sim: sim.responsive.clear(),
        lambda sim: sim.responsive.set(),
        users=3,
    ),
    "crash": _fault("The process is gone", "dead/unreachable", 20, Simulator.kill, Simulator.restart, users=3),
    "engine-dead": _fault(
        "The engine dies behind a live server", "dead/engine_dead", 20, lambda sim: sim.engine.die(), Simulator.restart
    ),
    "engine-dead-unexplained": _fault(
        "The same from 0.34, whose error no longer says so",
        "dead/engine_dead",
        20,
        lambda sim: sim.engine.die(),
        Simulator.restart,
        version=(0, 34, 0),
    ),
    "garbage-after-first-token": _fault(
        "The prefill is sound, and decoding prints !!!",
        "degraded/bad_output",
        40,
        tune(garbage="!", sound_opening=1),
        tune(garbage=None),
    ),
    "endless-reply": _fault(
        "Replies ignore max_tokens", "degraded/failing", 40, switch(endless=True), switch(endless=False)
    ),
    "garbage": _fault("NaN weights print !!!!", "degraded/bad_output", 40, tune(garbage="!"), tune(garbage=None)),
    "garbage-blank-busy": _fault(
        "NaN weights print nothing, under load",
        "degraded/bad_output",
        70,
        tune(garbage=""),
        tune(garbage=None),
        users=3,
    ),
    "failing": _fault("Every request gets a 500", "degraded/failing", 40, switch(error_share=1), switch(error_share=0)),
    "crawl": _fault(
        "A decode step takes 10 s", "degraded/crawling", 100, tune(step_seconds=10), tune(step_seconds=0.05), users=2
    ),
    "crawl-with-prompts": _fault(
        "Every step takes 10 s and reads a new prompt",
        "degraded/crawling",
        100,
        tune(step_seconds=10),
        tune(step_seconds=0.05),
        users=8,
        bursts=False,
        shortest_prompt=256,
        longest_prompt=900,
        longest_reply=12,
    ),
    "queue-stuck": _fault(
        "A request waits for a KV transfer that never comes",
        "degraded/queue_stuck",
        100,
        lambda sim: sim.engine.submit(Job(40, 20, held=True)),
        lambda sim: sim.engine.release(),
    ),
    "slow": _slower("Every step takes 5 times as long", 5, warn_within=180),
    "very-slow": _slower("Every step takes 40 times as long", 40, page_within=100),
    "late-first-token": Scenario(
        "The first token takes 45 s, and nothing queues",
        "degraded/slow",
        switch(first_token_delay=45),
        switch(first_token_delay=0),
        STEADY | {"users": 12, "longest_reply": 1200},
        page_within=100,
        settle=300,
    ),
    "erroring": _fault(
        "Half of all requests get a 500",
        "degraded/erroring",
        100,
        switch(error_share=0.5),
        switch(error_share=0),
        **STEADY,
    ),
    "nonsense": Scenario(
        "Replies are fluent and wrong",
        "degraded/wrong_answer",
        switch(nonsense=True),
        switch(nonsense=False),
        STEADY,
        {"expect": {"prompt": "What is 2+2?", "pattern": "4|four"}},
        100,
    ),
    "quick-crashes": Scenario(
        "It crashes again and again, and is back in 4 s", "degraded/restarting", _crash_again_and_again, warn_within=110
    ),
    **MOVING_FAULTS,
    "thrashing": _alike(
        "The KV cache is too small for the load",
        "saturated/preempting",
        tune(kv_tokens=2000),
        tune(kv_tokens=400_000),
        **STEADY | {"users": 12},
    ),
    "more-load": Scenario(
        "Thirty users come to an engine that had one",
        "healthy/serving",
        lambda sim: sim.set_users(30),
        lambda sim: sim.set_users(1),
        STEADY | {"users": 1},
        settle=120,
    ),
    "bad-requests": _alike("Half of all requests get a 400", "healthy/serving", **STEADY, bad_request_share=0.5),
    "reranker": _alike("A reranking model", "healthy/idle", routes=("/v1/rerank",)),
    "transcriber": _alike("A speech model", "healthy/idle", routes=("/v1/audio/transcriptions",)),
    "idle": _alike("No traffic", "healthy/idle"),
    "busy": _alike("Steady traffic", "healthy/serving", users=6),
    "saturated": _alike(
        "A deep queue", "saturated/queue_long", lambda sim: sim.set_users(60), lambda sim: sim.set_users(2)
    ),
    "queue-full": _alike(
        "The queue limit refuses requests",
        "saturated/queue_full",
        lambda sim: sim.set_users(20),
        lambda sim: sim.set_users(2),
        queue_limit=12,
    ),
    "long-prefill": _alike(
        "A 70 s prefill in four steps", "healthy/prefilling", _prefill(7000, 2048, 13, 18, 27, 12), hardware=CPU
    ),
    "prefill-beside-decoding": _alike(
        "A long prefill holds others to a token every 8 s",
        "healthy/serving",
        _prefill(20_000, 2048, 8),
        users=2,
        hardware=CPU,
    ),
    "compile": _alike("One freeze of 25 s", "stalled/no_progress", _compile, users=2),
    "slow-http": _alike(
        "Every reply takes 40 s", "stalled/unresponsive", switch(reply_delay=40), switch(reply_delay=0), users=3
    ),
    "lost-canary": _alike("A proxy swallows one request", "healthy/idle", switch(lose_requests=1)),
    "loading": _alike(
        "The port refuses while the model loads", "starting/loading", end=Simulator.restart, listening=False
    ),
    "asleep": _alike(
        "Put to sleep", "sleeping/asleep", lambda sim: sim.rest(asleep=True), Simulator.rest, dev_mode=True
    ),
    "asleep-old-version": _alike(
        "Asleep with no gauge to say so, where a request would crash it",
        "sleeping/asleep",
        lambda sim: sim.rest(asleep=True),
        Simulator.rest,
        dev_mode=True,
        version=(0, 8, 5),
    ),
    "paused": _alike(
        "Paused with requests running",
        "sleeping/paused",
        lambda sim: sim.rest(paused=True),
        Simulator.rest,
        dev_mode=True,
        users=2,
    ),
    "paused-without-dev-routes": _alike(
        "Paused, and only /health_generate says so",
        "sleeping/paused",
        lambda sim: sim.rest(paused=True),
        Simulator.rest,
        users=2,
        version=(0, 35, 0),
    ),
    "retired-rank": _alike(
        "Scaled away, and waiting to be shut down",
        "sleeping/paused",
        switch(retired=True),
        switch(retired=False),
        version=(0, 34, 0),
    ),
    "stale-gauges": _alike("An aborted request stays in the gauges", "healthy/idle", _abort_unseen, version=(0, 10, 0)),
    "embedding": _alike(
        "An embedding model under load", "healthy/serving", routes=EMBEDDING, users=2, longest_prompt=400
    ),
    "base-model": _alike("A model without a chat template", "healthy/idle", routes=("/v1/completions",)),
    "reasoning-model": _alike("Replies open with blank tokens", "healthy/idle", tune(blank_opening=6)),
    "wrong-key": _alike(
        "The watchdog has the wrong key", "misconfigured/unauthorized", switch(api_key="other"), switch(api_key=None)
    ),
    "wrong-model": Scenario(
        "The watchdog asks for another model", "misconfigured/unknown_model", target={"model": "other"}
    ),
}
