"""Sends what one receiver has yet to accept: pages first, and again until the receiver takes them."""

import asyncio
import logging
import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from ..clock import Clock
from ..incidents import IncidentBook
from ..records import Disk
from ..redact import clean
from .notice import Kind, Notice
from .receivers import Sender, Undelivered
from .reconcile import Due, Outbox

LONGEST_BACKOFF = 20  # pages get every other try, so with a timeout of 10 s one is tried at least once a minute
LONGEST_GATHER = 6
HURRIED = 2  # between tries, once the watchdog is about to exit
log = logging.getLogger(__name__)


@dataclass
class Context:
    """What all channels share. A reload changes `base_url` and `remind_every`."""

    book: IncidentBook
    disk: Disk
    clock: Clock
    base_url: str = ""
    remind_every: float = 3600
    leaving: asyncio.Event = field(default_factory=asyncio.Event)


class Channel:
    def __init__(self, sender: Sender, outbox: Outbox, context: Context) -> None:
        self.sender = sender
        self.outbox = outbox
        self.results: Counter[str] = Counter()
        self.last_error = ""
        self.last_error_at: float | None = None
        self._context = context
        self._has_work = asyncio.Event()
        self._failures = 0  # in a row
        self._tries: Counter[str] = Counter()  # that have failed, by alert

    @property
    def failing(self) -> bool:
        return bool(self._failures)

    @property
    def queue(self) -> list[Due]:
        context = self._context
        return list(self.outbox.due(context.book.by_id, context.clock.wall(), context.remind_every))

    @property
    def holds_up_a_page(self) -> bool:
        """Whether the receiver fails while the page for an outage that still lasts waits for it."""
        pages = (due for due in self.queue if _is_live_page(due)) if self._tries else ()
        return any(self.failing or self._tries[due.key] for due in pages)

    def wake(self) -> None:
        self._has_work.set()

    async def run(self) -> None:
        while True:
            while not self.queue:
                self._tries.clear()
                self._has_work.clear()
                await self._has_work.wait()
            await self._gather()
            await self._context.disk.settled()
            if batch := self._next_batch():
                await self._pause(await self._attempt(batch))

    async def _pause(self, seconds: float) -> None:
        await asyncio.sleep(min(seconds, HURRIED))
        if seconds > HURRIED:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._context.leaving.wait(), seconds - HURRIED)

    async def _gather(self) -> None:
        """Wait while alerts keep coming, so that a storm is one message."""
        waited, seen = 0.0, 0
        while self.sender.gather and not self._failures and seen < len(self.queue) and waited < LONGEST_GATHER:
            seen = len(self.queue)
            await asyncio.sleep(self.sender.gather)
            waited += self.sender.gather

    def _next_batch(self) -> list[Due]:
        """A page for an outage that still lasts goes first, after the end of any alert that it replaces.

        After a failure, every other try goes to the alert that has failed least. So a notice that the receiver will
        never take holds up no other.
        """
        queue = self.queue
        if len(queue) > self.sender.batch:
            paging = {_subject(due) for due in queue if _is_live_page(due)}
            queue.sort(key=lambda due: (_subject(due) not in paging, self._tries[due.key]))
            if self._failures % 2:
                queue.sort(key=lambda due: self._tries[due.key])
        return queue[: self.sender.batch]

    async def _attempt(self, batch: list[Due]) -> float:
        """Try once, and return how long to wait before the next request."""
        now, base_url = self._context.clock.wall(), self._context.base_url
        notices = [_notice(due, now, base_url) for due in batch]
        try:
            await self.sender.send(notices)
        except Exception as error:
            failure = error if isinstance(error, Undelivered) else Undelivered(type(error).__name__)
            return self._failed(dict(zip((due.key for due in batch), notices, strict=True)), failure)
        if self._failures:
            log.info("Receiver %s works again", self.sender.key)
        self._failures = 0
        self.results["ok"] += 1
        for due, notice in zip(batch, notices, strict=True):
            self.outbox.accepted(due, self._context.clock.wall())
            del self._tries[due.key]
            self.note(notice, "sent")
        return self.sender.spacing

    def _failed(self, batch: dict[str, Notice], failure: Undelivered) -> float:
        detail = clean(str(failure))
        if not self._failures or detail != self.last_error:
            log.error("Receiver %s: %s; will retry", self.sender.key, detail)
        self.last_error = detail
        self.last_error_at = self._context.clock.wall()
        for key, notice in batch.items():
            if not self._tries[key]:
                self.note(notice, f"failed ({detail}); retrying")
            self._tries[key] += 1
        self._failures += 1
        self.results["retry"] += 1
        backoff = min(LONGEST_BACKOFF, 2 ** min(self._failures - 1, 10)) * random.uniform(0.8, 1)
        return float(max(backoff, failure.wait, self.sender.retry_spacing))

    def note(self, notice: Notice, words: str) -> None:
        """Write what became of a notice into its incident's timeline."""
        book = self._context.book
        if notice.incident in book.by_id and notice.kind is not Kind.REFRESH and not notice.repeated:
            text = f"{self.sender.key}: {notice.kind} {words}"
            book.note(book.by_id[notice.incident], self._context.clock.wall(), "delivery", text)


def _is_live_page(due: Due) -> bool:
    return due.kind is Kind.FIRING and due.farewell is None and due.alert.is_page


def _subject(due: Due) -> str:
    if due.farewell:
        return due.farewell.subject
    assert due.incident
    return due.incident.target


def _notice(due: Due, now: float, base_url: str) -> Notice:
    if due.farewell:
        return due.farewell
    assert due.incident
    return Notice.about(due.incident, due.kind, due.alert.labels, now, base_url)
