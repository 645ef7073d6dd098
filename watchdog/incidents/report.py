"""Availability, incidents and time to recover over a period, by target and by label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ..detection import Severity
from ..text import rfc3339
from .database import Database
from .ledger import Entry, Filter, entries, labels_in
from .uptime import Span

DAY = 86400
LONGEST_DAYS = 400
Stretch = tuple[float, float]
_UNSHARED = ("pod", "instance")  # by these, the table of labels would repeat that of the targets


@dataclass
class _Tally:
    """Seconds on each day. For several targets they add up, but time is unwatched only if none was watched."""

    up: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    down: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    resting: defaultdict[int, float] = field(default_factory=lambda: defaultdict(float))
    watched: list[Stretch] = field(default_factory=list)
    recoveries: list[float] = field(default_factory=list)
    incidents: int = 0
    warnings: int = 0
    targets: int = 0

    def add(self, other: "_Tally") -> None:
        for mine, theirs in ((self.up, other.up), (self.down, other.down), (self.resting, other.resting)):
            for day, seconds in theirs.items():
                mine[day] += seconds
        self.watched += other.watched
        self.recoveries += other.recoveries
        self.incidents, self.warnings = self.incidents + other.incidents, self.warnings + other.warnings
        self.targets += 1

    def to_json(self, period: Stretch, dates: dict[int, str]) -> dict[str, Any]:
        unwatched = _by_day(_without([period], self.watched))
        up, down, times = sum(self.up.values()), sum(self.down.values()), self.recoveries
        return {
            "availability": _share(up, down),
            "up_seconds": round(up),
            "down_seconds": round(down),
            "resting_seconds": round(sum(self.resting.values())),
            "unwatched_seconds": round(sum(unwatched.values())),
            "incidents": self.incidents,
            "warnings": self.warnings,
            "mean_seconds_to_recover": round(sum(times) / len(times)) if times else None,
            "longest_seconds_to_recover": round(max(times)) if times else None,
            "days": [
                {
                    "date": date,
                    "availability": _share(self.up.get(day, 0), self.down.get(day, 0)),
                    "down_seconds": round(self.down.get(day, 0)),
                    "unwatched_seconds": round(unwatched.get(day, 0)),
                }
                for day, date in dates.items()
            ],
        }


def _share(up: float, down: float) -> float | None:
    return round(up / (up + down), 6) if up + down else None


def _without(stretches: Iterable[Stretch], holes: Iterable[Stretch]) -> list[Stretch]:
    """The time in any of the first and none of the second."""
    edges = []
    for kind, each in enumerate((stretches, holes)):
        for start, end in each:
            edges += [(start, kind, 1), (end, kind, -1)] * (start < end)
    depth, since, found = [0, 0], 0.0, []
    for at, kind, step in sorted(edges):
        if depth[0] and not depth[1] and at > since:
            found.append((since, at))
        depth[kind], since = depth[kind] + step, at
    return found


def _by_day(stretches: Iterable[Stretch]) -> defaultdict[int, float]:
    days: defaultdict[int, float] = defaultdict(float)
    for since, until in stretches:
        for day in range(int(since // DAY), int(until // DAY) + 1):
            days[day] += min(until, (day + 1) * DAY) - max(since, day * DAY)
    return days


def _tally(spans: Sequence[Span], incidents: Sequence[Entry], period: Stretch) -> _Tally:
    def within(since: float, until: float | None) -> Stretch:
        return max(period[0], since), min(period[1], period[1] if until is None else until)

    def spent(*standings: str) -> list[Stretch]:
        return [within(span.since, span.until) for span in spans if span.standing in standings]

    pages = [entry for entry in incidents if entry.severity == Severity.CRITICAL]
    outages = [within(entry.began_at, entry.ended_at) for entry in pages]
    down = _without(outages, _without([period], spent("up", "resting", "blind")))
    return _Tally(
        _by_day(_without(spent("up"), outages)),
        _by_day(down),
        _by_day(_without(spent("resting"), outages)),
        _without([*spent("up", "resting"), *down], []),
        [entry.ended_at - entry.began_at for entry in pages if entry.recovered and entry.ended_at is not None],
        len(pages),
        len(incidents) - len(pages),
    )


def build(
    db: Database, held: list[Entry], period: Stretch, by: Sequence[str], shown: slice = slice(None)
) -> dict[str, Any]:
    """The rows of `targets` and `labels` are made as they are taken, worst first. `shown` picks among them."""
    total, targets, own = _Tally(), [], defaultdict(list)
    labelled: defaultdict[tuple[str, str], _Tally] = defaultdict(_Tally)
    for entry in held:
        own[entry.target].append(entry)
    stored = db.execute("SELECT DISTINCT target FROM spans UNION SELECT DISTINCT target FROM incidents")
    for name in sorted({str(name) for (name,) in stored} | own.keys()):
        rows = db.execute(
            "SELECT target, since, until, standing, labels FROM spans"
            " WHERE target = ?3 AND coalesce(until, ?2) > ?1 AND since <= ?2 ORDER BY since",
            *period,
            name,
        )
        spans = list(map(Span._make, rows))
        found = entries(db, Filter(name, *period), own[name])
        incidents = [e for e in found if not e.of_group and (e.ended_at is None or e.ended_at >= period[0])]
        if not spans and not incidents:
            continue
        labels, tally = labels_in(spans[-1].labels if spans else incidents[0].labels), _tally(spans, incidents, period)
        targets.append(({"name": name, "labels": labels}, tally))
        total.add(tally)
        for pair in labels.items():
            if pair[0] in by if by else pair[0] not in _UNSHARED:
                labelled[pair].add(tally)
    days = range(int(period[0] // DAY), int((period[1] - 1e-3) // DAY) + 1)
    dates = {day: datetime.fromtimestamp(day * DAY, UTC).date().isoformat() for day in days}

    def table(rows: list[tuple[dict[str, Any], _Tally]]) -> Iterator[dict[str, Any]]:
        rows.sort(key=lambda row: -sum(row[1].down.values()) / (sum(row[1].up.values()) + 1))
        return (head | tally.to_json(period, dates) for head, tally in rows[shown])

    labels_table = [({"label": k, "value": v, "targets": t.targets}, t) for (k, v), t in sorted(labelled.items())]
    return {
        "since": rfc3339(period[0]),
        "until": rfc3339(period[1]),
        "total": {"targets": total.targets} | total.to_json(period, dates),
        "targets": table(targets),
        "labels": table(labels_table),
    }
