"""Work that may never return, or never should."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
RESTART_AFTER = 2
log = logging.getLogger(__name__)


async def in_background(work: Callable[[], T]) -> T:
    """Run work in a thread of its own, so that stuck work delays neither name lookups nor the exit."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)


async def supervised(what: str, loop: Callable[[], Awaitable[None]]) -> None:
    """Starts a loop again if a fault of our own ends it."""
    while True:
        try:
            return await loop()
        except Exception:
            log.exception("%s failed inside the watchdog, and begins again", what)
            await asyncio.sleep(RESTART_AFTER)
