"""Availability, incidents and time to recover over a period, by target and by label."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..detection import Severity
from ..storage.database import Database
from ..storage.ledger import Entry, labels_in
from ..text import rfc3339
from .past import Pair, Past, own_time, pasts
from .service_time import ServiceTime, Split
from .stretches import DAY, Stretch, by_day, common, joined, length, without

LONGEST_DAYS = 400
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
    service: Split | None = None  # of the targets that share a label

    def add(self, other: "_Tally") -> None:
        for mine, theirs in ((self.up, other.up), (self.down, other.down), (self.resting, other.resting)):
            for day, seconds in theirs.items():
                mine[day] += seconds
        self.watched += other.watched
        self.recoveries += other.recoveries
        self.incidents += other.incidents
        self.warnings += other.warnings
        self.targets += 1

    def to_json(self, period: Stretch, dates: dict[int, str]) -> dict[str, Any]:
        unwatched = by_day(without([period], self.watched))
        up, down, times = sum(self.up.values()), sum(self.down.values()), self.recoveries
        served, failed = map(by_day, self.service or ((), ()))

        def as_a_service(day: int) -> dict[str, Any]:
            share = _share(served[day], failed[day])
            return {"service_availability": share, "service_down_seconds": round(failed[day])} if self.service else {}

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
                    **as_a_service(day),
                }
                for day, date in dates.items()
            ],
        }


def _share(up: float, down: float) -> float | None:
    return round(up / (up + down), 6) if up + down else None


def _tally(past: Past, wanted: Mapping[str, str]) -> _Tally:
    incidents = past.entries(wanted)
    pages = [entry for entry in incidents if entry.severity == Severity.CRITICAL]
    up, resting = past.spent("up", wanted), past.spent("resting", wanted)
    down = common(past.outages(wanted), past.watched)
    return _Tally(
        by_day(up),
        by_day(down),
        by_day(resting),
        joined([*up, *resting, *down]),
        [entry.ended_at - entry.began_at for entry in pages if entry.recovered and entry.ended_at is not None],
        len(pages),
        len(incidents) - len(pages),
    )


class Table:
    """A report's rows, worst first. A row is made only on demand, since it has figures for each day."""

    def __init__(self, lines: list[tuple[dict[str, Any], _Tally]], period: Stretch) -> None:
        self._lines = sorted(lines, key=_worst_first)
        self._period = period

    def __len__(self) -> int:
        return len(self._lines)

    def rows(self, shown: slice = slice(None)) -> Iterator[dict[str, Any]]:
        dates = _dates(self._period)
        return (head | tally.to_json(self._period, dates) for head, tally in self._lines[shown])


def _dates(period: Stretch) -> dict[int, str]:
    days = range(int(period[0] // DAY), int((period[1] - 1e-3) // DAY) + 1)
    return {day: datetime.fromtimestamp(day * DAY, UTC).date().isoformat() for day in days}


class Report(NamedTuple):
    head: dict[str, Any]
    targets: Table
    labels: Table


def build(db: Database, held: list[Entry], period: Stretch, by: Sequence[str]) -> Report:
    total = _Tally()
    targets = []
    labelled: defaultdict[Pair, _Tally] = defaultdict(_Tally)
    services: dict[Pair, ServiceTime] = {}
    watchdog_ran = own_time(db, period)
    by = [label.lower() for label in by]
    for past in pasts(db, held, period):
        whole = _tally(past, {})
        targets.append(({"name": past.name, "labels": past.labels}, whole))
        total.add(whole)
        watchdog_ran += past.watched
        for label, value in past.pairs:
            if label.lower() in by if by else label not in _UNSHARED:
                labelled[label, value].add(whole if past.always_had(label, value) else _tally(past, {label: value}))
                services.setdefault((label, value), ServiceTime((label, value))).add(past)
    watchdog_ran = joined(watchdog_ran)
    older = _served_before(db, period[0])
    retired = _retirements(db)
    labels = []
    for pair, tally in sorted(labelled.items()):
        tally.service = services[pair].split(watchdog_ran, period, retired.get(pair), is_older=pair in older)
        share = _share(*map(length, tally.service))
        head = {"label": pair[0], "value": pair[1], "targets": tally.targets, "service_availability": share}
        labels.append((head, tally))
    whole_fleet = {"targets": total.targets} | total.to_json(period, _dates(period))
    head = {"since": rfc3339(period[0]), "until": rfc3339(period[1]), "total": whole_fleet}
    return Report(head, Table(targets, period), Table(labels, period))


def _worst_first(row: tuple[dict[str, Any], _Tally]) -> tuple[float, float]:
    head, tally = row
    service = head.get("service_availability")
    return 1 if service is None else service, -sum(tally.down.values()) / (sum(tally.up.values()) + 1)


def _retirements(db: Database) -> dict[Pair, float]:
    """Return when each group of a single label was retired."""
    rows = db.execute("SELECT key, body FROM records WHERE kind = 'retired'")
    return {(name.partition("=")[0], name.partition("=")[2]): float(at) for name, at in rows}


def _served_before(db: Database, moment: float) -> set[Pair]:
    rows = db.execute("SELECT DISTINCT labels FROM spans WHERE since < ? AND standing = 'up'", moment)
    return {pair for (labels,) in rows for pair in labels_in(labels).items() if pair[0] not in _UNSHARED}
