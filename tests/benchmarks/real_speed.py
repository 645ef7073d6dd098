"""The cost model on real vLLM: python -m tests.benchmarks.real_speed [MINUTES] [TRACE]

It replays a scaled-down trace, whose load rises from a tenth of what the engine can serve to all of it and falls again.
Then, at a third of that, it makes the steps 2 and 5 times as long. It needs the machine to itself.
"""

import contextlib
import random
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx

from tests.benchmarks.speed import arrivals, chat, requests_of
from tests.real.parts import Vllm, watchdog
from tests.real.programs import eventually, get

SHRUNK = 8  # prompts and replies, for one CPU core


def ask(vllm, prompt, reply):
    with contextlib.suppress(httpx.HTTPError):
        vllm.complete(random.choices(range(1000, 40_000), k=prompt), reply)


def capacity(vllm, requests, at_once):
    began = time.monotonic()
    users = [threading.Thread(target=ask, args=(vllm, *next(requests)[1:3])) for _ in range(at_once)]
    for user in users:
        user.start()
    for user in users:
        user.join()
    return len(users) / (time.monotonic() - began)


def replay(vllm, plan, until=lambda: False):
    began = time.monotonic()
    for at, prompt, reply, _ in plan:
        time.sleep(max(0, began + at - time.monotonic()))
        if until():
            return time.monotonic() - began
        threading.Thread(target=ask, args=(vllm, prompt, reply), daemon=True).start()
    return None


def a_day(vllm, dog, requests, rate, seconds):
    day = [(0, 0.1), (seconds / 5, 0.1), (seconds * 0.6, 1), (seconds * 0.8, 1 / 3), (seconds, 1 / 3)]
    replay(vllm, arrivals(requests, rate, day))
    incidents = get(f"{dog.url}/api/v1/incidents").json()["incidents"]
    print(f"It serves {rate:.2f} a second. Alerts:", [(i["reason"], i["summary"]) for i in incidents], flush=True)


def until_slow(vllm, dog, requests, rate):
    def called_slow():
        return dog.targets()[0]["reason"] == "slow"

    after = replay(vllm, arrivals(requests, rate, [(0, 1 / 3), (300, 1 / 3)]), called_slow)
    return f"after {after and round(after)} s: {dog.targets()[0]['summary']}"


def rest(vllm, dog, requests, rate):
    """Until the last slowdown has left the verdict, so that the next one is timed from its own start."""
    replay(vllm, arrivals(requests, rate, [(0, 1 / 3), (60, 1 / 3)]))
    replay(vllm, arrivals(requests, rate, [(0, 1 / 3), (120, 1 / 3)]), lambda: dog.state() == "healthy")
    assert dog.state() == "healthy", dog.targets()


def main(minutes=30, trace=None):
    whole = requests_of(Path(trace) if trace else chat, random.Random(1))
    requests = ((gap, 1 + prompt // SHRUNK, 2 + reply // SHRUNK, 0) for gap, prompt, reply, _ in whole)
    with tempfile.TemporaryDirectory() as folder:
        vllm = Vllm(Path(folder), "--max-num-seqs", "16")
        with vllm.running():
            eventually(lambda: get(f"{vllm.url}/health").is_success, 600, "vLLM")
            rate = capacity(vllm, requests, at_once=60)
            with watchdog(Path(folder), {"targets": [{"url": vllm.url}]}) as dog:
                a_day(vllm, dog, requests, rate, 60 * float(minutes))
                for times in (2, 5):
                    with vllm.fault(f"slow {times}"):
                        print(f"{times} times:", until_slow(vllm, dog, requests, rate), flush=True)
                    rest(vllm, dog, requests, rate)


if __name__ == "__main__":
    main(*sys.argv[1:])
