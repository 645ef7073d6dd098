"""Pings a dead man's switch for as long as the watchdog could page."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable

from ..alerts import Poster, Undelivered
from ..config import receivers

RETRY_AFTER = 15
log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, poster: Poster, can_page: Callable[[], bool]) -> None:
        self.settings: receivers.Heartbeat | None = None
        self.results: Counter[str] = Counter()
        self._poster = poster
        self._can_page = can_page

    async def run(self) -> None:
        result = "ok"
        while True:
            settings = self.settings
            if settings is None or not self._can_page():
                await asyncio.sleep(1)
                continue
            try:
                await self._poster.request("GET", settings.url)
                result = "ok"
            except Undelivered as failure:
                if result == "ok":
                    log.error("The heartbeat failed: %s", failure)
                result = "failed"
            self.results[result] += 1
            await asyncio.sleep(settings.interval if result == "ok" else min(settings.interval, RETRY_AFTER))
