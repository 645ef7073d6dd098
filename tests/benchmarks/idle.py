"""What an idle server pays for being watched, and how soon its faults page: python -m tests.benchmarks.idle [SEED]"""

import logging
import random
import sys

from tests.probes.test_thinning import idle, requests_in
from tests.rig import Rig, now
from tests.virtual_time import run_virtually
from vllm_watchdog.simulator.engine import Job

TRIES = 40
FAULTS = {
    "A hang that a user runs into": lambda sim: (sim.engine.freeze(), sim.engine.submit(Job(100, 20))),
    "A hang that nobody meets": lambda sim: sim.engine.freeze(),
    "Garbage that nobody meets": lambda sim: setattr(sim.engine, "garbage", "!"),
    "A crash": lambda sim: sim.kill(),
}


async def cost(counted):
    async with Rig() as rig:
        await idle(rig, 200, counted=counted)
        return await requests_in(rig, 3600)


async def seconds_to_page(fault, moment, counted):
    async with Rig() as rig:
        await idle(rig, moment, counted=counted)
        began = now()
        fault(rig.sim)
        await rig.pass_(120)
        return rig.pager.alerts()[0].at - began


def main(seed=0):
    logging.disable()
    rng = random.Random(seed)
    for counted in (True, False):
        requests, canaries = run_virtually(cost(counted))
        print(f"Open files count users: {counted}. An hour has {requests} requests, of which {canaries} are canaries.")
        for name, fault in FAULTS.items():
            times = [run_virtually(seconds_to_page(fault, rng.uniform(100, 400), counted)) for _ in range(TRIES)]
            print(f"  {name}: {min(times):.0f} to {max(times):.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
