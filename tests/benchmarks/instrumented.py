"""`vllm-watchdog` with every history full from the start, and a route that reports on the event loop."""

import asyncio
import io
import pickle
import random
import sys
import time
import zlib
from functools import cache

from vllm_watchdog import cli
from vllm_watchdog.cli import serving
from vllm_watchdog.detection import CostModel, Judge, Work
from vllm_watchdog.observations import Baseline, CanaryEnded, CanarySent, CanaryToken, Outcome, Reading, Scrape
from vllm_watchdog.target import Runner, history, recording
from vllm_watchdog.web import create_app

longest, timing_on = [0.0], [False]
drift = random.Random(1)  # after hours, the targets no longer fill their chunks in step


@cache
def half_an_hour(init=history.Series.__init__):
    """The charts of a busy engine."""
    rng, series = random.Random(1), object.__new__(history.Series)
    init(series)
    for number in range(history.POINTS):
        speeds = [random.Random(number // 2 * each).uniform(0.02, 0.05) for each in (1, 9)]  # new every 10 s
        load = rng.uniform(200, 900), rng.randrange(30), 0, rng.random()
        canary = None if number % 12 else rng.random()
        series.add(0, *load, canary, *speeds, 1, 0.5, 0, 0, 0, 0)  # the watchdog's clock has no time before 0
    return series


def full_series(series, init=history.Series.__init__):
    init(series)
    series._data += half_an_hour()._data


def full_history(past, init=history.History.__init__):
    init(past)
    past._span_times.extend([0] * history.SPANS)
    past._span_kinds.extend(bytes(history.SPANS))


@cache
def ten_minutes():
    """A recording of a busy engine, read every 5 s, whose numbers are as untidy as real ones."""
    rng, kept, totals = random.Random(1), recording.Recording(lambda now: 0), [1e6] * 10

    def soon():
        return at + rng.randrange(1024) / 1024  # as the clock gives it

    for at in range(-600, 0, 5):
        totals = [total + rng.randrange(2000) for total in totals]
        a, b, c, d, e, f, g, *_ = totals
        running, usage = float(rng.randrange(30)), rng.random()
        reading = Reading(running, 0.0, a, b, usage, c, None, 1.0, None, 4e5, 16.0, d, e, f / 7, g, f / 3, 0.0, e, 0.0)
        events = [Scrape(soon(), soon(), {"0": reading}, 1.7e9, 0.0, "", e, 0.0, "smol")]
        if at % 60 == 0:
            ended = CanaryEnded(soon(), "0", Outcome.PASSED, "/v1/chat/completions answered", 4, 0, soon() - at)
            events += [CanarySent(soon(), "0", 4), CanaryToken(soon(), "0"), ended]
        for event in events:
            kept.add(event, Judge(at).assess(at))
    return kept


def full_watch(watch, scale, fit=Runner.fit):
    fit(watch, scale)
    if watch.recorder.recording._chunks:
        return
    since = -scale.recorded_seconds
    kept = [chunk for chunk in ten_minutes()._chunks if chunk.until >= since]
    watch.recorder.recording._chunks += [chunk._replace(data=bytes(bytearray(chunk.data))) for chunk in kept]
    last = zlib.decompress(kept[-1].data)
    stream, until = io.BytesIO(last), drift.randrange(len(last))
    while stream.tell() < until:
        pickle.load(stream)
    watch.recorder.recording._open += last[: stream.tell()]
    model = CostModel.first_guess(Work(steps=1), 0.05)
    watch.observe(Baseline(watch.snapshot.watched_since, "smol", "0.32.0", costs={"0": model.numbers}))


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
    history.Series.__init__, history.History.__init__, Runner.fit = full_series, full_history, full_watch
    serving.create_app = app_with_report
    sys.exit(cli.main())
