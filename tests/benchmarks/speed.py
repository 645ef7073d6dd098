"""Does the cost model tell a slow engine from a loaded one? python -m tests.benchmarks.speed [--seed N] [TRACE …]

Each seed draws a GPU and its traffic. A trace is a CSV of arrival time, prompt tokens and output tokens, which is used
in turn with the built-in shapes.
"""

import argparse
import csv
import gzip
import math
import random
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.benchmarks.modelled_gpu import Engine, Gpu
from vllm_watchdog import observations as seen
from vllm_watchdog.incidents import Subject
from vllm_watchdog.replay import Player

INTERVAL = 2
LEARNS_FOR = 600
GOALS = {2: ("warning", 300), 5: ("warning", 180), 25: ("critical", 100)}
# Seconds, and the share of its capacity that arrives by their end.
DAYS = {
    "night to full load": [(0, 0.02), (400, 0.02), (1200, 0.95), (1500, 0.95), (1800, 0.05)],
    "bursts": [
        (0, 0.1),
        *((400 * n + t, s) for n in range(4) for t, s in [(250, 0.1), (251, 1.5), (399, 1.5), (400, 0.1)]),
    ],
    "overload": [(0, 0.3), (500, 0.3), (510, 1.4), (1200, 1.4), (1210, 0.3), (1800, 0.3)],
    "full load to night": [(0, 1.0), (600, 1.0), (1500, 0.02), (1800, 0.02)],
}


def _size(rng, usual, spread, most):
    return max(1, min(most, round(rng.lognormvariate(math.log(usual), spread))))


def chat(rng):
    return rng.expovariate(1), _size(rng, 900, 0.9, 14_000), _size(rng, 160, 0.8, 1000), 0


def code(rng):
    """Long prompts and short replies, in bunches."""
    gap = rng.expovariate(1 / 12) if rng.random() < 0.05 else rng.expovariate(1 / 0.42)
    return gap, _size(rng, 1500, 0.9, 7500), _size(rng, 14, 1.0, 1900), 0


def documents(rng):
    """Prompts of up to 120,000 tokens, of which half begin with a prefix that is cached."""
    prompt = _size(rng, 100_000, 0.15, 120_000) if rng.random() < 0.03 else _size(rng, 6000, 1.0, 60_000)
    cached = int(prompt * rng.uniform(0.3, 0.95)) if rng.random() < 0.5 else 0
    return rng.expovariate(1), prompt, _size(rng, 200, 0.9, 2000), cached


@cache
def _trace(path):
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        rows = [(float(at), int(prompt), int(reply)) for at, prompt, reply, *_ in list(csv.reader(file))[1:]]
    mean_gap = (rows[-1][0] - rows[0][0]) / len(rows)
    return [((new[0] - old[0]) / mean_gap, max(1, new[1]), max(1, new[2]), 0) for old, new in pairwise(rows)]


def requests_of(shape, rng):
    """For ever: a gap whose mean is 1, and the prompt, reply and cached tokens."""
    if isinstance(shape, Path):
        rows = _trace(shape)
        yield from rows[rng.randrange(len(rows)) :]
        while True:
            yield from rows
    while True:
        yield shape(rng)


def capacity(gpu, shape, seed):
    """Requests a second, with a queue that never empties."""
    requests = requests_of(shape, random.Random(seed))
    engine = Engine(gpu, [(0, *next(requests)[1:]) for _ in range(4000)], seed)
    at = 0
    while engine.read(at).first_tokens < 3900:
        at += 1
    return engine.totals["finished"] / at


def arrivals(requests, rate, day):
    at = 0
    for (start, first), (end, last) in pairwise(day):
        while at < end:
            gap, *sizes = next(requests)
            share = first + (last - first) * (max(at, start) - start) / (end - start)
            at += min(gap / (rate * share), 120)
            yield at, *sizes


def watch(seed, shapes, day, slowdown=1, on_read=None):
    """Returns each change of verdict: its time from the fault, its severity, its reason and its summary."""
    rng = random.Random(seed)
    gpu, shape = Gpu.drawn(rng), shapes[seed % len(shapes)]
    engine = Engine(gpu, arrivals(requests_of(shape, rng), capacity(gpu, shape, seed), day), seed)
    player = Player(Subject("engine", "http://engine", {}), 0, 0)
    player.observe(seen.Configured(0, {"canary": False}))
    changes, fault_at = [], math.inf
    for at in range(0, day[-1][0], INTERVAL):
        player.observe(seen.Scrape(at, at, {"0": engine.read(at)}))
        if fault_at > at >= LEARNS_FOR and engine.gauges[0]:  # in a lull it could not be seen
            engine.slowdown, fault_at = slowdown, at
        verdict = player.latest.verdict
        if not changes or changes[-1][1:3] != (verdict.severity, verdict.reason):
            changes.append((at - fault_at, verdict.severity, verdict.reason, verdict.summary))
        if on_read:
            on_read(at, player.latest)
    return changes


def false_alarm(shapes, seed):
    day = list(DAYS.values())[seed // len(shapes) % len(DAYS)]
    changes = watch(seed, shapes, day)
    return next((change for change in changes if change[2] == "slow" or change[1] == "critical"), None)


def caught_after(shapes, slowdown, seed):
    """At a third of its capacity. A page for crawling or for a hang counts too, and one for a queue does not."""
    wanted, deadline = GOALS[slowdown]
    changes = watch(seed, shapes, [(0, 1 / 3), (LEARNS_FOR + deadline + 300, 1 / 3)], slowdown)
    alerts = (
        at for at, severity, reason, _ in changes if severity == "critical" or (severity, reason) == (wanted, "slow")
    )
    return next(alerts, math.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("traces", nargs="*", type=Path)
    args = parser.parse_args()
    shapes, seeds = [chat, code, documents, *args.traces], range(args.seed, args.seed + args.runs)
    with ProcessPoolExecutor() as pool:
        alarms = dict(zip(seeds, pool.map(partial(false_alarm, shapes), seeds), strict=True))
        false = {seed: alarm for seed, alarm in alarms.items() if alarm}
        print(f"Sound: {len(false)} of {args.runs} runs alarmed", *false.items(), sep="\n  ")
        for slowdown, (wanted, deadline) in GOALS.items():
            times = dict(zip(seeds, pool.map(partial(caught_after, shapes, slowdown), seeds), strict=True))
            missed = {seed: at for seed, at in times.items() if not 0 < at <= deadline}
            print(
                f"{slowdown} times slower: {wanted} within {deadline} s in {args.runs - len(missed)} of {args.runs};"
                f" median {median(times.values()):.0f} s; missed {missed}"
            )


if __name__ == "__main__":
    main()
