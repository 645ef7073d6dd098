"""What a source is, and the few things that it may use of its watch."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from ...clock import Clock
from ...detection import Assessment
from ...observations import Observation
from ...probes import Exhausted

log = logging.getLogger(__name__)


class Status(NamedTuple):
    """What a source says of itself on the target's page."""

    witnesses: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # empty ones are left out
    hint: str = ""  # how to get more out of it


@dataclass(frozen=True, slots=True)
class Link:
    """A source's way to its watch."""

    name: str
    clock: Clock
    report: Callable[[Observation], None]
    assess: Callable[[], Assessment]

    async def guarded(self, work: Callable[[], Awaitable[None]]) -> bool:
        """Returns whether it ran to its end. A fault of our own is logged, and never blamed on the server."""
        try:
            await work()
        except Exhausted as lack:
            if self.clock.fall_behind():
                log.error("The watchdog cannot connect: %s. Raise its open-file limit (ulimit -n)", lack)
        except Exception:
            log.exception("%s: a probe failed inside the watchdog", self.name)
        else:
            return True
        return False


class Job:
    """Background work, of which only one run is under way at a time."""

    __slots__ = ("_link", "_started_at", "task")

    def __init__(self, link: Link) -> None:
        self._link = link
        self._started_at = -math.inf
        self.task: asyncio.Task[bool] | None = None

    def start(self, work: Callable[[], Awaitable[None]], spacing: float = 0) -> None:
        """Does nothing while the last run goes on, or if it began less than `spacing` seconds ago."""
        now = self._link.clock.now()
        if self.task is None and now - self._started_at >= spacing:
            self._started_at = now
            self.task = asyncio.create_task(self._link.guarded(work))
            self.task.add_done_callback(self._forget)

    def _forget(self, _: object) -> None:
        self.task = None

    def cancel(self) -> None:
        if self.task:
            self.task.cancel()


class Source:
    def run(self, latest: Assessment) -> None:
        """Start, in the background, whatever `latest.plan` says is due."""

    def status(self, latest: Assessment) -> Status:
        return Status()

    def close(self) -> None:
        """End all of its work."""
