"""kill -9 at random moments, with receivers that fail: python -m tests.benchmarks.kills [KILLS]

The watchdog is forked from this process, which has its modules loaded, so that a start takes a tenth of a second.
"""

import json
import os
import random
import signal
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from tests.benchmarks.fleet import crowd
from tests.real.programs import eventually, free_port, running
from vllm_watchdog import cli
from vllm_watchdog.alerts.reconcile import KIND
from vllm_watchdog.cli import serving  # noqa: F401

ENGINES = 12
QUICK = {"interval": 0.1, "dead_after": 0.1, "dead_alert_after": 0, "resolve_after": 0.1, "flapping_resolve_after": 0.1}
# One in five is refused. One in ten is taken, and then the connection is cut.
RECEIVER = """
import json, random, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, luck = json.loads(self.rfile.read(int(self.headers["content-length"]))), random.random()
        if luck > 0.2:
            with open(sys.argv[2], "a") as got:
                row = [self.path, body["commonAnnotations"]["incident"], body["notification_reason"], body["groupKey"]]
                got.write(json.dumps(row) + "\\n")
        if luck < 0.9:
            self.send_response(200 if luck > 0.2 else 503)
            self.end_headers()
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def run_for(folder, wait):
    if not (pid := os.fork()):
        os.dup2(os.open(folder / "watchdog.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)
        os._exit(cli.main(["run", "--config", str(folder / "config.json")]))
    try:
        wait()
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def stored(folder, kind):
    rows = (db := sqlite3.connect(folder / "state/watchdog.db")).execute(
        "SELECT body FROM records WHERE kind = ?", [kind]
    )
    found = [json.loads(body) for (body,) in rows]
    db.close()
    return found


def measure(folder, kills):
    rng, port = random.Random(1), free_port()
    with (
        crowd(folder, ENGINES) as (hosts, control),
        running([sys.executable, "-c", RECEIVER, port, folder / "got"], folder / "log"),
    ):
        receivers = [{"type": "webhook", "name": name, "url": f"http://127.0.0.1:{port}/{name}"} for name in "ab"]
        settings = {"targets": hosts, "defaults": QUICK | {"process": "off"}, "receivers": receivers}
        (folder / "config.json").write_text(json.dumps(settings | {"state_dir": "state", "listen": free_port()}))
        run_for(folder, lambda: time.sleep(3))
        for _ in range(kills):
            control(rng.choice(["gone", "busy"]), engine := rng.randrange(ENGINES), engine + 1)
            run_for(folder, lambda: time.sleep(rng.uniform(0.05, 1.2)))
        control("busy", 0, ENGINES)
        run_for(folder, lambda: eventually(lambda: time.sleep(5) or not stored(folder, KIND), 900, "the queues"))
    got = [tuple(json.loads(line)) for line in (folder / "got").read_text().splitlines()]
    incidents = stored(folder, "incident")
    due = {(f"/{name}", each["id"], kind) for each in incidents for name in "ab" for kind in ("firing", "resolved")}
    times = Counter(row[:3] for row in got if row[2] != "update")
    by_target = sorted((each["target"], each["opened_at"], each["closed_at"]) for each in incidents)
    overlaps = sum(a[0] == b[0] and b[1] < a[2] for a, b in pairwise(by_target))
    lost, strange = len(due - times.keys()), len(times.keys() - due) + len(set(got)) - len({row[:3] for row in got})
    print(
        f"{kills} kills, {len(incidents)} incidents, {len(due)} notices due: {lost} lost, {strange + overlaps} doubled"
    )
    print(f"{times.total() - len(times)} were repeated under the same identity, after a cut connection or a kill")
    return lost + strange + overlaps


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(measure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)))
