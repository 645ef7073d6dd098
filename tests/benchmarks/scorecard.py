"""Plays every fault and look-alike to five detectors: python -m tests.benchmarks.scorecard [simulator|real]...

Results go to docs/scorecard.json, and from there into the tables and the plot of docs/scorecard.md.
"""

import asyncio
import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.contest import DETECTORS, GRACE, Contest
from tests.benchmarks.scorecard_report import RESULTS, publish
from tests.real.parts import Vllm
from tests.real.programs import eventually, get, post
from vllm_watchdog.cli.serving import raise_file_limit
from vllm_watchdog.simulator import SCENARIOS, Scenario
from vllm_watchdog.simulator.engine import Job
from vllm_watchdog.simulator.listener import Listener

SETTLE, WATCH = 170, 300


def _long_compile(sim):
    sim.engine.freeze()
    asyncio.get_running_loop().call_later(45, sim.engine.thaw)


def _one_request_stuck(sim):
    sim.engine.submit(Job(40, 20, held=True))


# A fault or look-alike counts once, and not again for each kind of server that the tests play it on.
REPEATS = """hang-dev-mode hang-old-version hang-one-rank-unaimed hang-one-rank hang-hybrid-rank hang-without-key
    hang-embedding hang-no-metrics engine-dead-unexplained garbage-after-first-token garbage-blank-busy
    crawl-with-prompts asleep-old-version paused-without-dev-routes base-model reranker transcriber embedding"""
# With two that the watchdog gets wrong from outside.
CASES = {name: scenario for name, scenario in SCENARIOS.items() if name not in REPEATS.split()} | {
    "compile-45s": Scenario("One freeze of 45 s", "stalled", _long_compile, server={"users": 2}),
    "stuck-among-moving": Scenario(
        "One request never starts", "degraded", _one_request_stuck, server={"users": 2}, page_within=100
    ),
}


async def simulator(folder):
    """Each detector has its own copy of each engine, so that one's requests are no witness for another."""
    sims = {(name, d): scenario.simulator() for name, scenario in CASES.items() for d in DETECTORS}
    listeners = {key: Listener(sim) for key, sim in sims.items()}
    for sim in sims.values():
        sim.start()
    tasks = [asyncio.create_task(listener.run()) for listener in listeners.values()]
    engines = {
        name: {
            "url": lambda detector, name=name: listeners[name, detector].url,
            "route": sims[name, DETECTORS[0]].routes[0],
            "model": scenario.target.get("model", "sim"),
            "settings": scenario.target,
        }
        for name, scenario in CASES.items()
    }
    contest = Contest(engines)
    async with contest.running(folder):
        await asyncio.sleep(SETTLE)
        began = time.monotonic()
        for (name, _), sim in sims.items():
            CASES[name].begin(sim)
        await asyncio.sleep(WATCH)
    for task in tasks:
        task.cancel()
    return {
        name: _row(contest, name, began, bool(scenario.page_within or scenario.warn_within))
        for name, scenario in CASES.items()
    }


def _row(contest, name, since, fault):
    return {"fault": fault, "alarms": {detector: contest.first_alarm(detector, name, since) for detector in DETECTORS}}


def _real_cases(vllm):
    """Name, whether it is a fault, the users, what happens, and the most seconds that it is watched."""

    @contextlib.contextmanager
    def route(begin, end, **query):
        post(vllm.url + begin, params=query).raise_for_status()
        yield
        post(vllm.url + end).raise_for_status()

    @contextlib.contextmanager
    def call(work):
        work()
        yield

    return [
        ("steady", False, 1, contextlib.nullcontext, 100),
        ("saturated", False, 12, contextlib.nullcontext, 40),
        ("prefill-heavy", False, 0, lambda: vllm.users(3, 1500, 10), 60),
        ("long-prefill", False, 0, lambda: call(vllm.prefill), 0),
        ("client-errors", False, 1, lambda: vllm.users(2, 5, 100_000), 45),
        ("paused", False, 2, lambda: route("/pause", "/resume", mode="keep"), 40),
        ("long-step", False, 1, lambda: vllm.fault("compute"), 25),
        ("compile", False, 1, lambda: vllm.fault("compile"), 60),
        ("core-stopped", True, 2, lambda: vllm.stopped("EngineCore"), 42),
        ("worker-stopped-idle", True, 0, lambda: vllm.stopped("Worker"), 42),
        ("api-stopped", True, 2, lambda: vllm.stopped(""), 42),
        ("deadlock", True, 2, lambda: vllm.fault("deadlock"), 42),
        ("collective", True, 2, lambda: vllm.fault("collective"), 42),
        ("spin", True, 2, lambda: vllm.fault("spin"), 42),
        ("garbage", True, 0, lambda: vllm.fault("garbage"), 42),
        ("nonsense", True, 1, lambda: vllm.fault("nonsense"), 100),
        ("errors", True, 2, lambda: vllm.fault("errors"), 100),
        ("5-times-slower", True, 1, lambda: vllm.fault("slow 5"), 180),
        ("25-times-slower", True, 1, lambda: vllm.fault("slow 25"), 100),
        ("crash", True, 2, lambda: call(vllm.part("Worker").kill), 42),
    ]


def _play(contest, vllm, case):
    """A fault is watched for 42 s, by which time each peer's rule has run out, or until the watchdog has it."""
    _, fault, users, happen, seconds = case
    with vllm.users(users, max_tokens=60):
        time.sleep(6)
        began = time.monotonic()
        with happen():
            while (lasted := time.monotonic() - began) < seconds:
                if fault and lasted > 42 and contest.first_alarm(DETECTORS[0], "gpt2", began):
                    break
                time.sleep(0.5)
            return _row(contest, "gpt2", began, fault)


async def real(folder):
    """All five share one engine, and the cases take turns."""
    vllm, rows = Vllm(folder), {}
    settings = {"resolve_after": 3, "flapping_resolve_after": 3}  # so that the next case is a new incident
    settings["expect"] = {"prompt": "Monday, Tuesday, Wednesday,", "pattern": "thursday", "max_tokens": 16}
    engine = {"url": lambda _: vllm.url, "route": "/v1/chat/completions", "model": "gpt2", "settings": settings}
    contest = Contest({"gpt2": engine})
    async with contest.running(folder):
        began = time.monotonic()
        with vllm.running(VLLM_SERVER_DEV_MODE="1"):
            await asyncio.to_thread(eventually, lambda: get(f"{vllm.url}/health").is_success, 600, "vLLM")
            await asyncio.sleep(GRACE + 2)
            rows["loading"] = _row(contest, "gpt2", began, False)
            for case in _real_cases(vllm):
                await asyncio.to_thread(eventually, contest.calm, 200, "every alarm to clear")
                rows[case[0]] = await asyncio.to_thread(_play, contest, vllm, case)
                print(case[0], rows[case[0]], flush=True)
                await asyncio.sleep(3)
    return rows


if __name__ == "__main__":
    raise_file_limit(0)
    stages = {"simulator": simulator, "real": real}
    for chosen in sys.argv[1:] or stages:
        with tempfile.TemporaryDirectory() as scratch:
            played = asyncio.run(stages[chosen](Path(scratch)))
        earlier = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        RESULTS.write_text(json.dumps(earlier | {chosen: played}, indent=1) + "\n")
    print(publish())
