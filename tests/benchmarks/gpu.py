"""What the process witness makes of real CUDA work: python -m tests.benchmarks.gpu. It needs a GPU, torch and Triton.

A small PyTorch program stands in for vLLM's single-GPU engine core. The judge is told that a request is pending.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import threading
import time

from vllm_watchdog import observations as seen
from vllm_watchdog.detection import Judge
from vllm_watchdog.processes import Inspector

SECONDS = 22


def kernel_then_sleep(torch):
    torch.cuda._sleep(int(SECONDS * 1.9e9))
    (done := torch.cuda.Event(blocking=True)).record()
    done.synchronize()


def kernel_then_spin(torch):
    torch.cuda._sleep(int(SECONDS * 1.9e9))
    torch.ones(1, device="cuda").item()


def kernel_awaited_by_a_thread(torch):
    (thread := threading.Thread(target=kernel_then_sleep, args=(torch,))).start()
    thread.join()


def compile_for_the_card(torch):
    end, width = time.monotonic() + 2 * SECONDS, 0
    while time.monotonic() < end:
        width += 1
        torch.compile(lambda x, n=width: (x * n).softmax(1).sin(), dynamic=False)(
            torch.ones(9, 64 + width, device="cuda")
        )
        torch._dynamo.reset()


def deadlock(torch):
    (lock := threading.Lock()).acquire()
    lock.acquire(timeout=SECONDS)


def stopped(torch):
    subprocess.Popen(["sh", "-c", f"sleep {SECONDS}; kill -CONT {os.getpid()}"])
    os.kill(os.getpid(), signal.SIGSTOP)


CASES = (kernel_then_sleep, kernel_then_spin, kernel_awaited_by_a_thread, compile_for_the_card, deadlock, stopped)


def _process_input_queue():
    return sys.stdin.readline()


def core_loop():
    import torch

    torch.ones(1, device="cuda").item()
    print("ready", flush=True)
    while name := _process_input_queue():
        globals()[name.strip()](torch)
        print("done", flush=True)


async def watch(core, port):
    inside = Inspector(("127.0.0.1", port), time.monotonic)
    await inside.find()
    print(f"accelerated: {inside.family.accelerated}. {inside.hint}")
    for case in CASES:
        began, judge, changes = time.monotonic(), Judge(time.monotonic()), {}
        judge.observe(seen.Configured(began, {"canary": False}))
        judge.observe(seen.Scrape(began, began, {"0": seen.Reading(1, 0, 1, 1)}))
        print(case.__name__, file=core.stdin, flush=True)
        done = asyncio.create_task(asyncio.to_thread(core.stdout.readline))
        while not done.done():
            now = time.monotonic()
            judge.observe(seen.Scrape(now, now, {"0": seen.Reading(1, 0, 1, 2)}))
            if now - began >= 1.5:
                judge.observe(await inside.look())
                if now - inside.stacks_at >= 3:
                    await inside.take_stacks()
            verdict = judge.assess(time.monotonic()).verdict
            changes.setdefault(f"{verdict.state}/{verdict.reason}", f"{now - began:.0f} s: {verdict.summary}")
            await asyncio.wait([done], timeout=1)
        print(f"{case.__name__}, {time.monotonic() - began:.0f} s", *changes.items(), sep="\n  ", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        core_loop()
    else:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHOME": sys.base_prefix}
            command = [
                "VLLM::EngineCore",
                "-c",
                f"import runpy, sys; sys.executable = {sys.executable!r}"
                f"; runpy.run_path({__file__!r}, run_name='__main__')",
                "core",
            ]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(command, executable=sys.executable, env=variables, **pipes) as child:
                child.stdout.readline()
                asyncio.run(watch(child, listener.getsockname()[1]))
