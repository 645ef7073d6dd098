"""Follows a log file. The file is touched only in other threads, since its mount may hang."""

import asyncio
import logging
import threading
from collections.abc import Callable
from pathlib import Path

from ...detection import Assessment
from ...logs import Catalogue, LogFollower
from ...observations import LogReady, Scrape, Tick
from ...threads import in_background
from .base import Link, Source, Status

POLL = 1
_BETTER_SEEN_OVER_HTTP = (Scrape, LogReady)
log = logging.getLogger(__name__)


class LogSource(Source):
    def __init__(self, link: Link, path: Path, catalogue: Callable[[], Catalogue], *, has_url: bool) -> None:
        self._link = link
        self._path = path
        self._catalogue = catalogue
        self._has_url = has_url
        self._follower: LogFollower | None = None

    @property
    def tail(self) -> list[str]:
        return self._follower.tail if self._follower else []

    @property
    def problem(self) -> str:
        return self._follower.problem if self._follower else ""

    def status(self, latest: Assessment) -> Status:
        return Status(("log",) if self._follower and not self.problem else (), (self.problem,))

    async def follow(self) -> None:
        follower = await in_background(lambda: LogFollower(self._path, self._catalogue()))
        self._follower = follower
        try:
            while True:
                await self._poll(follower)
                await asyncio.sleep(POLL)
        finally:
            threading.Thread(target=follower.close, daemon=True).start()

    async def _poll(self, follower: LogFollower) -> None:
        known_problem = follower.problem
        for observation in await in_background(lambda: follower.poll(self._link.clock.now())):
            if not (self._has_url and isinstance(observation, _BETTER_SEEN_OVER_HTTP)):
                self._link.report(observation)
        if follower.problem not in ("", known_problem):
            log.warning("%s: %s", self._link.name, follower.problem)
        if not self._has_url:
            self._link.report(Tick(self._link.clock.now()))
