"""What every source shares: the last good list, and the record of failures."""

import logging
from abc import ABC, abstractmethod
from asyncio import sleep
from collections.abc import Callable, Iterable

from ..config import Target
from ..redact import clean
from ..text import count

log = logging.getLogger(__name__)


class DiscoveryError(Exception):
    """A lookup failed, for the reason given."""


class Refused(DiscoveryError):
    def __init__(self, status: object, text: str) -> None:
        super().__init__(text)
        self.status = status


class Source(ABC):
    """`targets` is None until the first good lookup, and outlives bad ones. `error` is empty after a good one."""

    may_flicker = True  # it can drop a target by mistake, and list it again a moment later
    drops_unready = False  # a target may leave it because the target is hung

    def __init__(self, description: str, pause: float) -> None:
        self.description = clean(description)
        self.targets: list[Target] | None = None
        self.error = ""
        self.failures = 0
        self._pause = pause
        self._changed: Callable[[], None] = lambda: None
        self._pods_changed: Callable[[], None] = lambda: None

    async def run(self, changed: Callable[[], None], pods_changed: Callable[[], None] = lambda: None) -> None:
        """Look until cancelled. `changed` is called after the first good lookup and whenever `targets` changes."""
        self._changed, self._pods_changed = changed, pods_changed
        while True:
            try:
                await self._look()
            except Exception as error:
                self._failed(error)
            await sleep(self._pause)

    @abstractmethod
    async def _look(self) -> None:
        """Pass one or more whole lists to `_found`, or raise."""

    def _found(self, targets: Iterable[Target], *, all_well: bool = True) -> None:
        fresh = list(targets)
        if self.error and all_well:
            log.info("Discovery from %s works again: %s", self.description, count(len(fresh), "target"))
            self.error = ""
        if fresh != self.targets:
            self.targets = fresh
            self._changed()

    def _failed(self, error: Exception) -> None:
        reason = str(error) if isinstance(error, DiscoveryError) else f"{type(error).__name__}: {error}"
        reason = clean(reason).removesuffix(":")
        if not self.error:
            kept = count(len(self.targets or ()), "target")
            log.warning("Discovery from %s fails, keeping %s: %s", self.description, kept, reason)
        self.error = reason
        self.failures += 1
