"""What the store knows of one target in a period: when it was watched, under which labels, and its incidents."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from ..detection import Severity, reasons
from ..storage.database import Database
from ..storage.ledger import Entry, Filter, entries, labels_in
from .stretches import Stretch, joined, without
from .uptime import WATCHDOG, Span

Pair = tuple[str, str]  # a label and its value
FOUND_WITHIN = 120  # seconds from a start of the watchdog, in which discovery has found a replica that is there


class Spell(NamedTuple):
    """A span, cut to the period."""

    stretch: Stretch
    standing: str
    labels: dict[str, str]


class Past:
    def __init__(self, name: str, spans: Sequence[Span], incidents: Sequence[Entry], period: Stretch) -> None:
        self.name = name
        self.period = period
        self.spells = [Spell(self.cut(s.since, s.until), s.standing, labels_in(s.labels)) for s in spans]
        # Format 1 kept no model with an incident, so the labels of that time fill in.
        self.incidents = [(entry, self._labels_at(entry.opened_at) | labels_in(entry.labels)) for entry in incidents]

    def _labels_at(self, at: float) -> dict[str, str]:
        place = bisect_left(self.spells, at, key=lambda spell: spell.stretch[1])
        return self.spells[place].labels if place < len(self.spells) else {}

    def cut(self, since: float, until: float | None) -> Stretch:
        return max(self.period[0], since), self.period[1] if until is None else min(self.period[1], until)

    @property
    def labels(self) -> dict[str, str]:
        """Return the target's latest labels."""
        return self.spells[-1].labels if self.spells else self.incidents[0][1]

    @cached_property
    def _all_labels(self) -> list[dict[str, str]]:
        return [spell.labels for spell in self.spells] + [labels for _, labels in self.incidents]

    @property
    def pairs(self) -> set[Pair]:
        return {pair for labels in self._all_labels for pair in labels.items()}

    def always_had(self, label: str, value: str) -> bool:
        return all(labels.get(label) == value for labels in self._all_labels)

    def spent(self, standing: str, wanted: Mapping[str, str]) -> list[Stretch]:
        """Time in that standing under those labels, less its outages."""
        found = (s.stretch for s in self.spells if s.standing == standing and wanted.items() <= s.labels.items())
        return without(found, self._all_outages)

    def entries(self, wanted: Mapping[str, str]) -> list[Entry]:
        """An incident belongs to the labels that its target had when it began."""
        return [entry for entry, labels in self.incidents if wanted.items() <= labels.items()]

    def outages(self, wanted: Mapping[str, str]) -> list[Stretch]:
        return [self.cut(entry.began_at, entry.ended_at) for entry in self.entries(wanted) if _stops_serving(entry)]

    @cached_property
    def _all_outages(self) -> list[Stretch]:
        return self.outages({})

    @cached_property
    def watched(self) -> list[Stretch]:
        return joined(spell.stretch for spell in self.spells)


def _stops_serving(entry: Entry) -> bool:
    meaning = reasons.named(entry.state, entry.reason)
    return entry.severity == Severity.CRITICAL and not (meaning and meaning.partial)


def _spans(db: Database, name: str, period: Stretch) -> list[Span]:
    rows = db.execute(
        "SELECT target, since, until, standing, labels FROM spans"
        " WHERE target = ?3 AND coalesce(until, ?2) > ?1 AND since <= ?2 ORDER BY since",
        *period,
        name,
    )
    return list(map(Span._make, rows))


def own_time(db: Database, period: Stretch) -> list[Stretch]:
    """When the watchdog ran. Formats 1 and 2 show that only by their targets' spans."""
    return Past(WATCHDOG, _spans(db, WATCHDOG, period), [], period).watched


def pasts(db: Database, held: list[Entry], period: Stretch) -> Iterator[Past]:
    own = defaultdict(list)
    for entry in held:
        own[entry.target].append(entry)
    stored = db.execute(
        "SELECT target FROM spans WHERE coalesce(until, ?2) > ?1 AND since <= ?2"
        " UNION SELECT target FROM incidents WHERE closed_at >= ?1 AND began_at <= ?2",
        *period,
    )
    for name in sorted(({str(name) for (name,) in stored} | own.keys()) - {WATCHDOG}):
        spans = _spans(db, name, period)
        incidents = [entry for entry in entries(db, Filter(name, *period), own[name]) if not entry.of_group]
        if spans or incidents:
            yield Past(name, spans, incidents, period)


def replicas_serving(db: Database, held: list[Entry], key: Mapping[str, str], period: Stretch) -> list[Stretch]:
    """Return each moment at which a group's number of serving replicas changed, and the number from then on.

    The number is NaN while the watchdog was off, or had not judged any replica yet.
    """
    steps: Counter[float] = Counter()
    present: list[Stretch] = []
    blind: list[Stretch] = []
    watchdog_ran = list(own_time(db, period))
    for past in pasts(db, held, period):
        watchdog_ran += past.watched
        present += past.spent("up", key) + past.spent("resting", key) + past.outages(key)
        blind += past.spent("blind", key)
        for since, until in past.spent("up", key):
            steps[since] += 1
            steps[until] -= 1
    watchdog_ran = joined(watchdog_ran)
    unwatched = without([period], watchdog_ran) + without(blind + before_first_looks(watchdog_ran, present), present)
    edges = {at for stretch in unwatched for at in stretch}
    moments = sorted(at for at in {period[0], *steps, *edges} if at < period[1])
    counts = accumulate(steps[at] for at in moments)
    return [
        (at, math.nan if any(since <= at < until for since, until in unwatched) else count)
        for at, count in zip(moments, counts, strict=True)
    ]


def before_first_looks(watchdog_ran: list[Stretch], present: list[Stretch]) -> list[Stretch]:
    """Return the time from each start of the watchdog until it had found one of these replicas."""
    starts = {since for since, _ in watchdog_ran}
    absences = without(watchdog_ran, present)
    return [(since, until) for since, until in absences if since in starts and until - since <= FOUND_WITHIN]
