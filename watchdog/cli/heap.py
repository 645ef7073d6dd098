"""Keeps a sidecar small, and a fleet's heap cheap. docs/performance.md says what each measure saves."""

import asyncio
import gc
import sys
from types import ModuleType
from typing import cast

GROWTH = 1.15
LOOK_EVERY = 5  # seconds. Counting the blocks of a fleet's heap takes 2 ms
YOUNG = 20_000  # more objects than a batch of reads makes, so that none of them is counted among the old
NEVER = 2**30
BATCH_BYTES = 5 * 2**20  # the pages of one batch of reads


def keep_out_unused_modules() -> None:
    """httpx tries to load its own command line, and FastAPI the old pydantic. Both do without if that fails."""
    for name in ("httpx._main", "pydantic.v1"):
        sys.modules.setdefault(name, cast(ModuleType, None))


def keep_room_for_a_batch() -> None:
    """glibc gives freed memory back at once, and would fetch it again for the next batch, page fault by page fault.

    Once it has seen a large block freed, it keeps twice that much: see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(BATCH_BYTES // 2)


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
