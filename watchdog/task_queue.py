"""Background work, one piece at a time for each key."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

log = logging.getLogger(__name__)


class KeyedTaskQueue:
    def __init__(self) -> None:
        self._last: dict[str, asyncio.Task[None]] = {}
        self._all: set[asyncio.Task[None]] = set()

    def busy(self, key: str) -> bool:
        return key in self._last

    def add(self, key: str, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def run(earlier: asyncio.Task[None] | None) -> None:
            try:
                if earlier:
                    await asyncio.wait([earlier])
                await work()
            except Exception:
                log.exception("Saving evidence or restarting failed for incident %s", key)
            finally:
                self._all.discard(task)
                if self._last.get(key) is task:
                    del self._last[key]

        task = self._last[key] = asyncio.create_task(run(self._last.get(key)))
        self._all.add(task)

    def close(self) -> None:
        for task in list(self._all):
            task.cancel()
        self._last.clear()
