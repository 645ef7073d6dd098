"""Tries the port of each worker pod whose flags are in a config file, since those may give it an API server."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

EVERY = 10
PATIENCE = 2


class PortTrials:
    def __init__(self, on_listening: Callable[[Any], None]) -> None:
        self.listening: set[str] = set()  # the uids of the pods that have taken a connection
        self.untried: dict[str, tuple[Any, int]] = {}  # the others, each with its port
        self._on_listening = on_listening

    def note(self, pod: Any, port: int | None, deleted: bool) -> None:
        """A pod without a `port` needs no trial."""
        uid = pod["metadata"].get("uid", "")
        self.untried.pop(uid, None)
        if deleted:
            self.listening.discard(uid)
        elif port and pod.get("status", {}).get("podIP"):
            self.untried[uid] = pod, port

    async def run(self) -> None:
        while True:
            await asyncio.sleep(EVERY)
            await asyncio.gather(*(self._try(uid, *each) for uid, each in self.untried.items()))

    async def _try(self, uid: str, pod: Any, port: int) -> None:
        with suppress(OSError):
            _, writer = await asyncio.wait_for(asyncio.open_connection(pod["status"]["podIP"], port), PATIENCE)
            writer.close()
            if uid in self.untried:
                self.listening.add(uid)
                self._on_listening(self.untried[uid][0])
