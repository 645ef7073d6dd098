"""Cost and detection at scale: python -m tests.benchmarks.fleet [cost|scaling|history|detection|groups|sidecar|soak]"""

import contextlib
import json
import math
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import psutil

from tests.benchmarks.crowd import address
from tests.benchmarks.peers import blackbox, keep, probe_job, prometheus
from tests.real.parts import alerts, pager, simulated, watchdog
from tests.real.programs import WATCHDOG, eventually, free_port, get, running
from vllm_watchdog.cli.serving import raise_file_limit
from vllm_watchdog.incidents import Incident
from vllm_watchdog.probes.metrics import names_of
from vllm_watchdog.servers import profiles
from vllm_watchdog.storage import Ledger, Store
from vllm_watchdog.target.scale import STARTS_PER_SECOND

INSTRUMENTED = [sys.executable, "-m", "tests.benchmarks.instrumented"]


@contextlib.contextmanager
def crowd(folder, engines):
    port = free_port()
    with running([sys.executable, "-m", "tests.benchmarks.crowd", port, engines], folder / "crowd.log"):
        eventually(lambda: get(f"http://127.0.0.1:{port}/health").is_success, 60)
        yield (
            [f"{address(number)}:{port}" for number in range(engines)],
            lambda mode, first, last: get(f"http://127.0.0.1:{port}/control/{mode}/{first}/{last}"),
        )


@contextlib.contextmanager
def watching(folder, hosts, **settings):
    defaults = {"interval": 5, "process": "off"}  # a fleet's engines are on other hosts, where that is so by itself
    with watchdog(folder, {"targets": hosts, "defaults": defaults, **settings}, command=INSTRUMENTED) as dog:
        yield dog
    log = (folder / "watchdog.log").read_text()
    assert "Traceback" not in log, log[-3000:]


def cost_of(seconds, **processes):
    """Percent of a core, and resident megabytes at the end."""
    found = {name: psutil.Process(process.pid) for name, process in processes.items()}
    before = {name: sum(process.cpu_times()[:2]) for name, process in found.items()}
    time.sleep(seconds)
    return {
        name: (round((sum(p.cpu_times()[:2]) - before[name]) / seconds * 100, 2), round(p.memory_info().rss / 1e6))
        for name, p in found.items()
    }


def cost(folder):
    with crowd(folder, 1000) as (hosts, _), blackbox(folder, {"get": {"prober": "http"}}) as exporter:
        jobs = [
            {
                "job_name": "vllm",
                "static_configs": [{"targets": hosts}],
                **keep(f"vllm:({'|'.join(names_of(profiles()['vllm']))})"),
            },
            probe_job(
                "health", "get", exporter, [{"targets": [f"{h}/health" for h in hosts]}], **keep("probe_success")
            ),
        ]
        with prometheus(folder, jobs) as server, watching(folder, hosts) as dog:
            time.sleep(30)
            used = cost_of(60, ours=dog.process, prometheus=server.process, blackbox=exporter.process)
            assert server.query("sum(up)")[0]["value"][1] == "2000"
            assert {target["state"] for target in dog.targets()} == {"healthy"}
            print(
                "% of a core, MB:",
                used,
                "ratio",
                round(used["ours"][0] / (used["prometheus"][0] + used["blackbox"][0]), 3),
            )


def scaling(folder, cases=((100, "busy"), (1000, "busy"), (1000, "idle"), (3000, "busy"), (5000, "busy"))):
    for engines, mode in cases:
        with crowd(folder, engines) as (hosts, control), control(mode, 0, engines) and watching(folder, hosts) as dog:
            time.sleep(15 + engines / STARTS_PER_SECOND)
            with ThreadPoolExecutor() as pool:
                late = pool.submit(lambda: sum(time.sleep(5) or _is_late(dog) for _ in range(11)))
                used = cost_of(60, ours=dog.process)["ours"]
            states = Counter(target["state"] for target in dog.targets())
            print(f"{engines} {mode}: % of a core, MB: {used}; late at {late.result()} of 11 looks; {dict(states)}")
            for path in ("/metrics", "/", "/api/v1/targets") if (engines, mode) == (1000, "busy") else ():
                _latencies(dog, hosts[0], path)


def _is_late(dog):
    return "running late" in get(f"{dog.url}/api/v1/status").text


def history(folder):
    """20,000 closed incidents of 1,000 targets, over 30 days."""
    store, now = Store(folder / "state"), time.time()
    ledger = Ledger(store)
    with crowd(folder, 1000) as (hosts, _):
        for number in range(20_000):
            at, labels = now - number * 125 - 600, {"model": f"m{number % 10}"}
            incident = Incident(hosts[number % 1000], None, labels, "critical", at, at - 30, state="hung", paged_at=at)
            for _ in range(12):
                incident = incident.with_event(at, "state", "No progress for 30 s: 3 running, 0 waiting. " * 3)
            ledger.save(incident.closed(at + 300, "Recovered."))
            store.put_row("spans", incident.id, (incident.target, at - 124_000, at + 400, "up", json.dumps(labels)))
        store.close()
        with watching(folder, hosts, state_dir=str(folder / "state")) as dog:
            time.sleep(15)
            print("MB before:", cost_of(1, ours=dog.process)["ours"][1])
            pages = (
                "/incidents",
                "/incidents?label=model=m3&since=9d",
                f"/target?name={hosts[5]}",
                "/report?since=30d",
            )
            for path in (*pages, "/api/v1/report?since=30d"):
                print(path, f"{statistics.median(get(dog.url + path).elapsed.total_seconds() for _ in range(3)):.2f} s")
            print("MB after:", cost_of(1, ours=dog.process)["ours"][1], "late" * _is_late(dog))


def _latencies(dog, name, path):
    def fetch():
        return [get(dog.url + path).elapsed.total_seconds() for _ in range(20)]

    fetch()
    get(f"{dog.url}/loop?timing=1")
    took, live = [], []
    reader = threading.Thread(target=lambda: took.extend(fetch()))
    reader.start()
    while reader.is_alive():
        live.append(get(f"{dog.url}/live/{name}").elapsed.total_seconds())
    step = get(f"{dog.url}/loop").json()["longest_step"]
    print(
        f"{path}: median {statistics.median(took) * 1e3:.0f} ms, longest step of the loop {step * 1e3:.1f} ms;"
        f" /live meanwhile: median {statistics.median(live) * 1e3:.0f} ms, worst {max(live) * 1e3:.0f} ms"
    )


def _detected_at(dog, name):
    """Infinite if it never was. A target's `since` will not do: it is when the fault began, not when it was found."""
    incidents = get(f"{dog.url}/api/v1/incidents?target={name}").json()["incidents"]
    return min((datetime.fromisoformat(each["opened_at"]).timestamp() for each in incidents), default=math.inf)


def detection(folder, cases=((1, 0), (1000, 0), (1000, 500))):
    for engines, silent in cases:
        with crowd(folder, engines) as (hosts, control), watching(folder, hosts) as dog:
            time.sleep(12 + engines / STARTS_PER_SECOND)
            frozen = min(engines, 50)
            control("silent", engines - silent, engines)
            time.sleep(5 * bool(silent))
            control("frozen", 0, frozen)
            began = time.time()
            time.sleep(75 if silent else 45)
            targets = dog.targets()
            delays = [_detected_at(dog, target["name"]) - began for target in targets[:frozen]]
            right = ["hung"] * frozen + ["healthy"] * (engines - frozen - silent) + ["hung"] * silent
            wrong = sum(t["state"] != state for t, state in zip(targets, right, strict=True))
            flickered = sum(
                datetime.fromisoformat(t["since"]).timestamp() > began - 5 for t in targets if t["state"] == "healthy"
            )
            print(
                f"{engines} targets, {silent} silent: hung after {min(delays):.1f} to {max(delays):.1f} s;"
                f" {wrong + flickered} wrong"
            )


def groups(folder):
    """300 of 1,000 engines go at once. They are three models of ten."""
    with crowd(folder, 1000) as (hosts, control), pager(delay=0.05) as hook:
        targets = [{"url": host, "labels": {"model": f"m{number // 100}"}} for number, host in enumerate(hosts)]
        with watching(folder, targets, groups=[{"by": ["model"]}], receivers=[{"type": "webhook", "url": hook.url}]):
            time.sleep(15)
            control("gone", 0, 300)
            began = time.monotonic()
            time.sleep(30)
            print("pages:", [(page.labels["model"], round(page.at - began, 1)) for page in alerts(hook.posts)])


def sidecar(folder):
    """Measure `run URL` beside a watchdog that has a settings file."""
    for mode in ("busy", "idle"):
        with simulated(folder, mode) as engine, watchdog(folder, {"targets": [engine.url]}) as with_file:
            listen = f"127.0.0.1:{free_port()}"
            with running([*WATCHDOG, "run", engine.url, "--listen", listen], folder / "plain.log") as plain:
                eventually(lambda listen=listen: get(f"http://{listen}/ready").is_success, 30)
                print(f"sidecar, {mode}: % of a core, MB:", cost_of(60, plain=plain, with_file=with_file.process))


def soak(folder, minutes=15):
    """Each half minute, 50 of 1,000 targets are replaced, and 60 freeze, fall silent or vanish for a while."""
    rng, listed = random.Random(1), folder / "targets.json"
    with crowd(folder, 1000 + 100 * minutes) as (hosts, control), pager() as hook:
        listed.write_text(json.dumps([{"targets": hosts[:1000]}]))
        settings = {"discovery": [{"type": "file", "path": str(listed)}], "state_dir": str(folder / "state")}
        with watching(folder, [], receivers=[{"type": "webhook", "url": hook.url}], **settings) as dog:
            process, broken = psutil.Process(dog.process.pid), []
            for turn in range(2 * minutes):
                listed.with_suffix(".new").write_text(json.dumps([{"targets": hosts[50 * turn :][:1000]}]))
                listed.with_suffix(".new").replace(listed)
                for mode in ("frozen", "silent", "gone"):
                    broken.append(50 * turn + rng.randrange(980))
                    control(mode, broken[-1], broken[-1] + 20)
                while len(broken) > 9:
                    control("busy", broken[0], broken.pop(0) + 20)
                time.sleep(30)
                if turn % 3 == 2:
                    series, tasks = get(f"{dog.url}/metrics").text.count("\n"), get(f"{dog.url}/loop").json()["tasks"]
                    size, files = process.memory_info().rss / 1e6, process.num_fds()
                    print(
                        f"{(turn + 1) / 2:4} min: {size:.0f} MB, {tasks} tasks, {files} files,"
                        f" {series} lines, {len(hook.posts)} posts"
                    )


if __name__ == "__main__":
    raise_file_limit(0)
    sys.stdout.reconfigure(line_buffering=True)
    benchmarks = {each.__name__: each for each in (cost, scaling, history, detection, groups, sidecar, soak)}
    for chosen in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[chosen](Path(scratch))
