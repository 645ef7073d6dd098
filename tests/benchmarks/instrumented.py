"""`vllm-watchdog` with every history full from the start, and a route that reports on the event loop."""
# ruff: noqa: E402

import asyncio
import math
import random
import sys
import time
from array import array
from functools import cache
from unittest import mock

sys.modules["httpx._main"] = None  # as `run` does, which here comes too late

from vllm_watchdog import cli
from vllm_watchdog.cli import serving
from vllm_watchdog.detection import Judge
from vllm_watchdog.observations import Baseline, CanaryEnded, CanarySent, CanaryToken, Outcome, Reading, Scrape
from vllm_watchdog.watching import Watch, history, recording
from vllm_watchdog.web import create_app

longest, timing_on = [0.0], [False]


def full_series(series, init=history.Series.__init__):
    init(series)
    series.times.extend([-math.inf] * history.POINTS)
    series._values += bytes(history.POINTS * 2 * len(history.COLUMNS))


def full_history(past, init=history.History.__init__):
    init(past)
    past._span_times.extend([-1] * history.SPANS)
    past._span_kinds.extend(bytes(history.SPANS))


@cache
def ten_minutes():
    """A recording of a busy engine, read every 5 s, whose numbers are as untidy as real ones."""
    rng, kept, totals = random.Random(1), recording.Recording(), [1e6] * 10
    for at in range(0, recording.WINDOW, 5):
        totals = [total + rng.randrange(2000) for total in totals]
        a, b, c, d, e, f, g, *_ = totals
        reading = Reading(
            rng.randrange(30), 0, a, b, rng.random(), c, None, 1, None, 4e5, 16, d, e, f / 7, g, f / 3, 0, e, 0
        )
        events = [Scrape(at + rng.random(), at + rng.random(), {"0": reading}, 1.7e9, 0, "", e, 0, "smol")]
        if at % 60 == 0:
            ended = CanaryEnded(
                at + rng.random(), "0", Outcome.PASSED, "/v1/chat/completions answered", 4, 0, rng.random()
            )
            events += [CanarySent(at + rng.random(), "0", 4), CanaryToken(at + rng.random(), "0"), ended]
        for event in events:
            kept.add(event, Judge(0).assess(0))
    return kept


def full_watch(watch, *arguments, init=Watch.__init__):
    init(watch, *arguments)
    watch.recording._chunks.extend(chunk._replace(data=bytes(bytearray(chunk.data))) for chunk in ten_minutes()._chunks)
    token, first = ({"0": array("f", [1.25, 1, 1, 1]) * 24} for _ in range(2))
    watch.observe(Baseline(0, "smol", "0.32.0", token, first))


def time_turns(began):
    """Runs once in each turn of the event loop, for as long as it is asked to."""
    longest[0] = max(longest[0], time.thread_time() - began)
    if timing_on[0]:
        asyncio.get_running_loop().call_later(0.001, time_turns, time.thread_time())


def app_with_report(service):
    app = create_app(service)

    @app.get("/loop")
    async def loop(timing: bool = False):
        timing_on[0] = timing
        time_turns(time.thread_time())
        report, longest[0] = {"tasks": len(asyncio.all_tasks()), "longest_step": longest[0]}, 0
        return report

    return app


if __name__ == "__main__":
    with (
        mock.patch.object(history.Series, "__init__", full_series),
        mock.patch.object(history.History, "__init__", full_history),
        mock.patch.object(Watch, "__init__", full_watch),
        mock.patch.object(serving, "create_app", app_with_report),
    ):
        sys.exit(cli.main())
