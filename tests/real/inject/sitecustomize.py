"""Makes a real vLLM fail inside its model step. With this folder on PYTHONPATH, the file named by VLLM_FAULT_FILE
holds the fault, and an empty file lifts it.

deadlock, collective, spin    last until they are lifted
slow N                        makes every step take N times as long
garbage, nonsense             turn the logits into NaN, or shift them to other words
errors                        fails half of the requests to /v1/completions
no-admission                  lets the running requests go on, and admits no other
kv-leak, memory-leak          keep each ended request's KV blocks, or 50 MB in the API server
compile, compute              are harmless, and run once: torch.compile for 45 s, or products of large matrices for 20 s
"""

import ctypes
import importlib.machinery
import os
import random
import sys
import threading
import time
from pathlib import Path

CONTROL = os.environ.get("VLLM_FAULT_FILE")
LEAKED = []


def order():
    return Path(CONTROL).read_text().split()


def once_lifted(release):
    """From another thread, so that the stuck one never wakes."""

    def wait():
        while order():
            time.sleep(0.5)
        release()

    threading.Thread(target=wait, daemon=True).start()


def deadlock():
    lock = threading.Lock()
    lock.acquire()
    once_lifted(lock.release)
    lock.acquire()


def collective():
    from concurrent.futures import ThreadPoolExecutor
    from datetime import timedelta

    import torch
    import torch.distributed as dist

    store = dist.HashStore()
    with ThreadPoolExecutor(2) as pool:
        ours, absent = pool.map(lambda rank: dist.ProcessGroupGloo(store, rank, 2, timedelta(days=1)), (0, 1))
    once_lifted(lambda: absent.allreduce([torch.ones(1)]).wait())
    dist.all_reduce(torch.ones(1), group=ours)


def spin():
    libc, lock = ctypes.CDLL(None), ctypes.byref(ctypes.c_int())
    libc.pthread_spin_init(lock, 0)
    libc.pthread_spin_lock(lock)
    once_lifted(lambda: libc.pthread_spin_unlock(lock))
    libc.pthread_spin_lock(lock)


def compile_():
    import torch

    def layers(x, scale):
        for number in range(25):
            x = torch.softmax(x * (scale + number), dim=number % 2).sin() + x
        return x

    Path(CONTROL).write_text("")
    end, rng = time.monotonic() + 45, random.SystemRandom()  # vLLM seeds the usual one
    while time.monotonic() < end:  # a new shape and constant miss every cache
        torch.compiler.reset()  # or it stops compiling after eight
        torch.compile(layers, dynamic=False)(torch.ones(rng.randrange(9, 999), 64), rng.random())


def compute():
    import torch

    Path(CONTROL).write_text("")
    end, x = time.monotonic() + 20, torch.ones(4000, 4000)
    while time.monotonic() < end:
        x @ x


FAULTS = {"deadlock": deadlock, "collective": collective, "spin": spin, "compile": compile_, "compute": compute}


def faulty(step, *, first):
    def stepped(*arguments, **options):
        name, *factor = order() or [""]
        if first and name in FAULTS:
            FAULTS[name]()
        began = time.monotonic()
        result = step(*arguments, **options)
        if name == "slow":
            time.sleep((time.monotonic() - began) * (float(factor[0]) - 1))
        return result

    return stepped


def spoiled(compute_logits):
    def compute(*arguments, **options):
        logits, name = compute_logits(*arguments, **options), order()[:1]
        return logits * float("nan") if name == ["garbage"] else logits.roll(7, -1) if name == ["nonsense"] else logits

    return compute


def patch_worker(module):
    worker, load_model = module.Worker, module.Worker.load_model

    def load_and_spoil(self, *arguments, **options):
        load_model(self, *arguments, **options)
        self.get_model().compute_logits = spoiled(self.get_model().compute_logits)

    worker.load_model, worker.execute_model = load_and_spoil, faulty(worker.execute_model, first=True)
    worker.sample_tokens = faulty(worker.sample_tokens, first=False)


def patch_route(module):
    create = module.OpenAIServingCompletion.create_completion

    async def create_or_fail(*arguments, **options):
        if order() == ["errors"] and random.random() < 0.5:
            raise RuntimeError("an injected failure")
        if order() == ["memory-leak"]:
            LEAKED.append(b"x" * 50_000_000)
        return await create(*arguments, **options)

    module.OpenAIServingCompletion.create_completion = create_or_fail


def patch_scheduler(module):
    schedule = module.Scheduler.schedule

    def schedule_or_refuse(self, *arguments, **options):
        self.max_num_active_reqs = 0 if order() == ["no-admission"] else self.max_num_running_reqs
        return schedule(self, *arguments, **options)

    module.Scheduler.schedule = schedule_or_refuse


def patch_cache(module):
    free = module.KVCacheManager.free
    module.KVCacheManager.free = lambda self, request: None if order() == ["kv-leak"] else free(self, request)


# The CPU's worker inherits from the GPU's.
PATCHES = {
    "vllm.v1.worker.gpu_worker": patch_worker,
    "vllm.entrypoints.openai.completion.serving": patch_route,
    "vllm.v1.core.sched.scheduler": patch_scheduler,
    "vllm.v1.core.kv_cache_manager": patch_cache,
}


class PatchOnImport:
    def find_spec(self, name, path, target=None):
        if name not in PATCHES:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_and_patch(module):
            load(module)
            PATCHES[name](module)

        spec.loader.exec_module = load_and_patch
        return spec


if CONTROL:
    sys.meta_path.insert(0, PatchOnImport())
