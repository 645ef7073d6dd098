"""One receiver's queue: durable, live pages first, and retried until it is delivered or refused for good."""

import asyncio
import logging
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from enum import Enum, auto
from itertools import islice

from ..clock import Clock
from ..detection import Severity
from ..incidents import Store
from ..redact import clean
from .notice import Kind, Notice
from .receivers import Sender, Undelivered

LONGEST_QUEUE = 5000
LONGEST_BACKOFF = 30
LONGEST_GATHER = 6
_PASSING = (Kind.UPDATE, Kind.REMINDER, Kind.REFRESH)
log = logging.getLogger(__name__)


class Delivery(Enum):
    SENT = auto()
    RETRY = auto()
    LOST = auto()


class Channel:
    def __init__(
        self, sender: Sender, store: Store | None, clock: Clock, record: Callable[[Notice, Delivery, str], None]
    ) -> None:
        self.sender = sender
        self._store = store
        self._clock = clock
        self._record = record
        self.queue: dict[str, Notice] = {}
        self.results: Counter[str] = Counter()
        self.failing = False
        self.last_error = ""
        self.last_error_at: float | None = None
        self._filled = asyncio.Event()
        self._failures = 0

    def add(self, key: str, notice: Notice) -> None:
        if notice.kind in _PASSING:
            # A receiver that is behind needs only the newest news, and no repeat of what it has yet to hear.
            behind = [k for k, queued in self.queue.items() if queued.incident == notice.incident]
            if behind and notice.kind is not Kind.UPDATE:
                return
            self._remove([k for k in behind if self.queue[k].kind in _PASSING])
        if notice.kind is Kind.RESOLVED and self.sender.wakes:  # the resolve stays, in case a failed try got through
            unsent = {k: old for k, old in self.queue.items() if old.incident == notice.incident and old.firing}
            self._remove(list(unsent))
            for old in unsent.values():
                self._record(old, Delivery.LOST, "not sent, since it ended first")
        self.queue[key] = notice
        if self._store and notice.kind is not Kind.REFRESH:
            self._store.put("outbox", key, {"channel": self.sender.key, "notice": asdict(notice)})
        if len(self.queue) > LONGEST_QUEUE:
            self._finish(dict(islice(self.queue.items(), 1)), Delivery.LOST, "dropped, since the queue is full")
        self._filled.set()

    def discard(self) -> None:
        self._remove(list(self.queue))

    def _remove(self, keys: list[str]) -> None:
        for key in keys:
            if (notice := self.queue.pop(key, None)) and self._store and notice.kind is not Kind.REFRESH:
                self._store.delete("outbox", key)

    async def run(self, *, until_empty: bool = False) -> None:
        while self.queue or not until_empty:
            while not self.queue:
                self._filled.clear()
                await self._filled.wait()
            await self._gather()
            batch = self._next_batch()
            if self._store:
                await self._store.settled()
            await asyncio.sleep(await self._attempt(batch))

    def _next_batch(self) -> dict[str, Notice]:
        """A critical page that still holds goes before all else, with whatever must precede it under its labels."""
        if len(self.queue) <= self.sender.batch:
            return dict(self.queue)
        last = {frozenset(notice.labels.items()): notice for notice in self.queue.values()}
        pages = [
            notice
            for notice in self.queue.values()
            if notice.kind is Kind.FIRING and notice.labels["severity"] == Severity.CRITICAL
        ]
        live = {notice.subject for notice in pages if last[frozenset(notice.labels.items())].firing}
        ordered = sorted(self.queue.items(), key=lambda item: item[1].subject not in live)
        return dict(ordered[: self.sender.batch])

    async def _gather(self) -> None:
        """Wait while alerts keep coming, so that a storm is one message."""
        waited, seen = 0.0, 0
        while self.sender.gather and not self._failures and seen < len(self.queue) and waited < LONGEST_GATHER:
            seen = len(self.queue)
            await asyncio.sleep(self.sender.gather)
            waited += self.sender.gather

    async def _attempt(self, batch: dict[str, Notice]) -> float:
        """Try once, and return how long to wait before the next request."""
        try:
            await self.sender.send(list(batch.values()))
        except Exception as error:
            failure = error if isinstance(error, Undelivered) else Undelivered(type(error).__name__)
            return self._failed(batch, failure)
        if self.failing:
            log.info("Receiver %s works again", self.sender.key)
        self.failing = False
        self._failures = 0
        self._finish(batch, Delivery.SENT, "sent")
        return self.sender.spacing

    def _failed(self, batch: dict[str, Notice], failure: Undelivered) -> float:
        detail = clean(str(failure))
        if not self._failures or detail != self.last_error:
            log.error("Receiver %s: %s; %s", self.sender.key, detail, "will retry" if failure.retry else "giving up")
        self.failing = True
        self.last_error = detail
        self.last_error_at = self._clock.wall()
        if not failure.retry:
            self._failures = 0
            self._finish(batch, Delivery.LOST, f"refused ({detail})")
            return self.sender.spacing
        if not self._failures:
            for notice in batch.values():
                self._record(notice, Delivery.RETRY, f"failed ({detail}); retrying")
        self._failures += 1
        self.results["retry"] += 1
        backoff = min(LONGEST_BACKOFF, 2 ** min(self._failures - 1, 10)) * random.uniform(0.8, 1)
        return float(max(backoff, failure.wait, self.sender.retry_spacing))

    def _finish(self, batch: dict[str, Notice], result: Delivery, words: str) -> None:
        self.results["ok" if result is Delivery.SENT else "dropped"] += 1
        self._remove(list(batch))
        for notice in batch.values():
            self._record(notice, result, words)
