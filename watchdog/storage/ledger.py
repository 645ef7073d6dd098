"""Stores and finds incidents. The open ones and the newest are in the book, and the rest are looked up."""

import contextlib
import heapq
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from typing import NamedTuple

from ..detection import Severity
from ..incidents import Incident, IncidentBook, IncidentId
from .database import Database
from .label_query import LabelQuery, Labels, lowered
from .store import Store
from .upgrade import read_incident

MOST_CLOSED, MOST_CLOSED_IN_MEMORY = 100_000, 2000  # with a state directory, and without
RECENT = 50
REPLICAS_AGREE_WITHIN = 300  # on when one fault began or ended


class Entry(NamedTuple):
    """An incident's row in the index."""

    id: str
    target: str
    opened_at: float
    began_at: float
    ended_at: float | None
    closed_at: float | None
    state: str
    reason: str
    severity: str
    of_group: bool
    labels: str  # as JSON
    grouped: bool  # an outage that was covered throughout
    recovered: bool

    @property
    def alert_severity(self) -> str:
        return Severity.WARNING if self.grouped else self.severity

    @property
    def kinds(self) -> set[str]:
        """The words by which a filter's `state` picks it."""
        kinds = {self.state, self.alert_severity, "open" if self.closed_at is None else "closed"}
        if not self.of_group:  # as a report counts them
            kinds.add("outage" if self.severity == Severity.CRITICAL else "warned")
        return kinds

    @property
    def searched(self) -> Labels:
        own = {"target": self.target.lower(), "state": self.state, "reason": self.reason}
        return _lowered(self.labels) | own | {"severity": self.alert_severity}

    @classmethod
    def of(cls, i: Incident) -> "Entry":
        labels = json.dumps(i.whereabouts | i.target_labels)
        times = (i.opened_at, i.began_at, i.closed_at and (i.recovered_at or i.closed_at), i.closed_at)
        covered = i.is_outage and i.paged_at is None
        return cls(i.id, i.target, *times, i.state, i.reason, i.severity, i.of_group, labels, covered, i.recovered)


@dataclass(frozen=True)
class Filter:
    """An incident is within a period if any part of it is."""

    target: str | None = None
    since: float = -math.inf
    until: float = math.inf
    kinds: frozenset[str] = frozenset()  # any of these
    labels: str = ""  # as typed

    def takes(self, entry: Entry) -> bool:
        """Whether the entry passes this filter, leaving its labels aside."""
        return (
            self.target in (None, entry.target)
            and entry.began_at <= self.until
            and (entry.closed_at is None or entry.closed_at >= self.since)
            and (not self.kinds or bool(self.kinds & entry.kinds))
        )


@lru_cache(maxsize=4096)
def _lowered(labels: str) -> dict[str, str]:
    return lowered(labels_in(labels))


def labels_in(text: str | None) -> dict[str, str]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(text or ""))
    return {}


def entries(db: Database, wanted: Filter, held: list[Entry]) -> Iterator[Entry]:
    """Yield the matching entries, newest first. The `held` entries may be newer than those on the disk."""
    own, ids = [] if wanted.target is None else [wanted.target], {entry.id for entry in held}
    where = f"closed_at >= ? AND began_at <= ?{' AND target = ?' * len(own)}"
    rows = db.execute(
        f"SELECT * FROM incidents WHERE {where} ORDER BY opened_at DESC", wanted.since, wanted.until, *own
    )
    stored = (Entry._make(row) for row in rows if row[0] not in ids)
    return filter(wanted.takes, heapq.merge(held, stored, key=lambda entry: -entry.opened_at))


def _load(db: Database, ids: Iterable[str]) -> dict[str, Incident]:
    found = {}
    for key in ids:
        for (body,) in db.execute("SELECT body FROM records WHERE kind = 'incident' AND key = ?", key):
            with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
                found[key] = read_incident(json.loads(body))
    return found


class Ledger:
    def __init__(self, store: Store) -> None:
        self._store = store
        newest = store.at_start(lambda db: _load(db, [e.id for e in islice(entries(db, Filter(), []), RECENT)])) or {}
        self.book = IncidentBook(sorted(newest.values(), key=lambda incident: incident.opened_at))
        for incident in sorted(store.restore("incident", read_incident).values(), key=lambda i: i.opened_at):
            if earlier := self.book.open.get(incident.target):  # a corrupt store gave up an old version of it
                self.book.put(earlier.closed(incident.began_at, "The end of this incident was lost with the store."))
            self.book.put(incident)
        for _, incident in self.book.take_revised():
            self.save(incident)

    def save(self, incident: Incident) -> None:
        self._store.put("incident", incident.id, incident.to_record())
        self._store.put_row("incidents", incident.id, Entry.of(incident)[1:])

    def release(self, awaited: Iterable[str]) -> None:
        """Let go of closed incidents, other than the newest and those whose deliveries are yet to be noted."""
        closed = [key for key, incident in self.book.by_id.items() if incident.closed_at is not None]
        kept = set(closed[-MOST_CLOSED_IN_MEMORY:] if self._store.problem else awaited)
        self.book.release(key for key in closed[:-RECENT] if key not in kept)

    def held(self) -> list[Entry]:
        return [Entry.of(incident) for incident in self.book.newest_first()]

    async def get(self, key: str) -> Incident | None:
        if key in self.book.by_id:
            return self.book.by_id[key]
        stored = await self._store.look_up(lambda db: _load(db, [key]))
        return self.book.by_id.get(key) or stored.get(key)  # somebody may have added a note meanwhile

    async def twin_of(self, key: str) -> Incident | None:
        """This watchdog's own incident for the fault that another replica of it gave this id."""
        if (other := IncidentId.read(key)) is None:
            return None
        held = self.held()
        near = Filter(None, other.opened_at - REPLICAS_AGREE_WITHIN, other.opened_at + REPLICAS_AGREE_WITHIN)
        found = await self._store.look_up(lambda db: [e for e in entries(db, near, held) if other.is_of(e.target)])
        nearest = min(found, key=lambda entry: abs(entry.opened_at - other.opened_at), default=None)
        return await self.get(nearest.id) if nearest else None

    async def find(
        self, wanted: Filter, limit: int, offset: int = 0, watched: Sequence[Labels] = ()
    ) -> tuple[list[Incident], int]:
        """A page of those that match, and the number of them all. `watched` has the labels of today's targets."""
        held, in_memory = self.held(), dict(self.book.by_id)

        def search(db: Database) -> tuple[list[Incident], int]:
            query = LabelQuery.read(
                wanted.labels, lambda: chain(watched, (entry.searched for entry in entries(db, Filter(), held)))
            )
            ids = [e.id for e in entries(db, wanted, held) if not query.terms or query.takes(e.searched)]
            page = ids[offset : offset + limit]
            found = _load(db, [key for key in page if key not in in_memory]) | in_memory
            return [found[key] for key in page if key in found], len(ids)

        return await self._store.look_up(search)

    async def prune(self, closed_before: float) -> set[str]:
        """Returns the ids of those that stay."""
        most = MOST_CLOSED if self._store.durable else MOST_CLOSED_IN_MEMORY

        def delete(db: Database) -> set[str]:
            old = (
                "SELECT key FROM incidents WHERE closed_at < ?1 UNION ALL SELECT * FROM"
                " (SELECT key FROM incidents WHERE closed_at IS NOT NULL ORDER BY opened_at DESC LIMIT -1 OFFSET ?2)"
            )
            db.execute(
                f"DELETE FROM records WHERE kind IN ('incident', 'chart') AND key IN ({old})", closed_before, most
            )
            db.execute(f"DELETE FROM incidents WHERE key IN ({old})", closed_before, most)
            return {key for (key,) in db.execute("SELECT key FROM incidents")}

        kept = await self._store.look_up(delete)
        held = self.book.by_id
        self.book.release(
            k for k, each in held.items() if each.closed_at is not None and each.closed_at < closed_before
        )
        return kept | held.keys()
