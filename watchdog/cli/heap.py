"""Times the garbage collector's full runs, which stop the probes of a large fleet."""

import asyncio
import gc
import sys

GROWTH = 1.15
LOOK_EVERY = 5  # seconds. Counting the blocks of a fleet's heap takes 2 ms
YOUNG = 20_000  # more objects than a batch of reads makes, so that none of them is counted among the old
NEVER = 2**30


async def collect_when_grown() -> None:
    """Python would collect every few seconds, as sleeping tasks age, and stop the loop for over 100 ms each time."""
    gc.freeze()
    gc.set_threshold(YOUNG, 2, NEVER)
    size = sys.getallocatedblocks()
    while True:
        await asyncio.sleep(LOOK_EVERY)
        if sys.getallocatedblocks() > size * GROWTH:
            gc.collect()
            size = sys.getallocatedblocks()
