"""30 days of 40 engines at 15 s, on real Prometheus: python -m tests.benchmarks.backtest [FOLDER]"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.backtest.history import history
from tests.benchmarks.peers import backfill, prometheus
from tests.real.programs import WATCHDOG

DAY, DAYS, ENGINES = 86400, 30, 40


def story(number):
    """Idle nights, a queue on most days, and four faults."""
    rng = random.Random(number)
    events = [("idle", day * DAY, 6 * 3600) for day in range(DAYS)]
    events += [("queue", day * DAY + 50_000, rng.randrange(900)) for day in range(DAYS)]
    faults = zip(("hang", "down", "slow", "gap"), rng.sample(range(1, DAYS), 4), strict=True)
    return events + [(what, day * DAY + 70_000, 900) for what, day in faults]


def measure(folder):
    start = int(time.time()) - DAYS * DAY
    for number in range(0 if (folder / "tsdb").exists() else ENGINES):
        backfill(folder, history(f"gpu-{number}:8000", start, DAYS * DAY, story(number)))
    with prometheus(folder, [], more=["--storage.tsdb.retention.time=90d"]) as server:
        began, command = (
            time.monotonic(),
            [*WATCHDOG, "backtest", "--prometheus", server.url, "--since", "31d", "--json"],
        )
        child = subprocess.Popen(command, stdout=subprocess.PIPE)
        report = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    print(f"{time.monotonic() - began:.0f} s, {usage.ru_utime:.0f} s of CPU, {usage.ru_maxrss / 1000:.0f} MB at most")
    print(Counter((incident["reason"], incident["severity"]) for incident in report["incidents"]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1] if sys.argv[1:] else scratch))
