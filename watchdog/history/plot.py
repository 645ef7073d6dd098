"""A stretch of one target's history on the wall clock, which can be stored and joined to what follows."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ..clock import Clock
from ..policy import THIN_PERIOD
from ..target import History, Runner

MOST_POINTS, MOST_BANDS, MOST_RANKS = 400, 200, 4
Row = tuple[float, dict[str, float]]


class Shade(NamedTuple):
    since: float
    look: str  # a state, a reason with a colour of its own, or `unwatched`
    title: str


@dataclass
class Plot:
    start: float
    end: float
    gap: float  # a line breaks where nothing was read for longer
    shades: list[Shade] = field(default_factory=list)
    ranks: dict[str, list[Row]] = field(default_factory=dict)

    @classmethod
    def of(cls, history: History, ranks: list[str], since: float, now: float, epoch: float, gap: float) -> Self:
        """`since` and `now` are on the history's clock, whose moment 0 is `epoch`."""
        rows = {
            rank: [(at + epoch, values) for at, values in history.series[rank].rows(since)]
            for rank in ranks[:MOST_RANKS]
            if rank in history.series
        }
        shades = shades_of(history, epoch)
        known = max(since + epoch, shades[0].since if shades else now + epoch)
        for rank, kept in rows.items():  # where readings were dropped, what it knows begins later
            known = max(known, kept[0][0]) if kept and history.series[rank].full else known
        return cls(known, now + epoch, gap, _from(shades, known), rows)

    def after(self, earlier: "Plot") -> "Plot":
        cut = max(earlier.end, self.start)
        lapse = [Shade(earlier.end, "unwatched", "not watched")] * (self.start > earlier.end + 1)
        shades = [*earlier.shades, *lapse, *_from(self.shades, cut)]
        shades = [new for old, new in zip([None, *shades], shades, strict=False) if not old or old.title != new.title]
        ranks = {
            rank: [*earlier.ranks.get(rank, ()), *(row for row in self.ranks.get(rank, ()) if row[0] > earlier.end)]
            for rank in list(earlier.ranks | self.ranks)[:MOST_RANKS]
        }
        del shades[MOST_BANDS // 2 : -MOST_BANDS // 2]
        return Plot(earlier.start, self.end, max(self.gap, earlier.gap), shades, ranks)._thinned()

    def _thinned(self) -> Self:
        if max(map(len, self.ranks.values()), default=0) > MOST_POINTS:
            width = 2 * (self.end - self.start) / MOST_POINTS
            self.gap = max(self.gap, 2 * width)
            for rank, rows in self.ranks.items():
                buckets: dict[int, Row] = {}
                for at, values in rows:
                    first, known = buckets.get(place := int((at - self.start) / width), (at, {}))
                    buckets[place] = first, values | known
                self.ranks[rank] = list(buckets.values())
        return self

    def to_record(self) -> dict[str, Any]:
        def columns(rows: list[Row]) -> dict[str, list[float | None]]:
            names = dict.fromkeys(name for _, values in rows for name in values)
            times: list[float | None] = [round(at - self.start, 1) for at, _ in rows]
            return {"after_seconds": times} | {name: [_short(row[1].get(name)) for row in rows] for name in names}

        ranks = {rank: columns(rows) for rank, rows in self.ranks.items()}
        return {"start": self.start, "end": self.end, "gap": self.gap, "states": self.shades, "ranks": ranks}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        start, ranks = float(record["start"]), {}
        for rank, columns in record["ranks"].items():
            times = columns.pop("after_seconds")
            ranks[rank] = [
                (start + after, {name: float(each[i]) for name, each in columns.items() if each[i] is not None})
                for i, after in enumerate(times)
            ]
        shades = [Shade(float(since), str(look), str(title)) for since, look, title in record["states"]]
        return cls(start, float(record["end"]), float(record["gap"]), shades, ranks)


def gap_of(runner: Runner) -> float:
    """Return the longest time between two readings in a row."""
    return 2 * max(runner.target.interval, THIN_PERIOD) + 4 if runner.target.url else 25


def plot_of(runner: Runner, clock: Clock, since: float, first: str = "") -> Plot:
    """Return the target's history from that time on the wall clock, for the rank `first` and those worst off."""
    ranks = sorted(runner.snapshot.assessment.ranks, key=lambda rank: (rank.name != first, -rank.verdict.state.badness))
    epoch, names = clock.to_wall(0), [rank.name for rank in ranks]
    return Plot.of(runner.recorder.history, names, since - epoch, clock.now(), epoch, gap_of(runner))


def shades_of(history: History, epoch: float) -> list[Shade]:
    return [Shade(span.since + epoch, span.look, f"{span.state} ({span.reason})") for span in history.spans]


def _from(shades: list[Shade], start: float) -> list[Shade]:
    ends = [shade.since for shade in shades[1:]] + [math.inf]
    return [
        shade._replace(since=max(start, shade.since)) for shade, end in zip(shades, ends, strict=False) if end > start
    ]


def _short(value: float | None) -> float | None:
    return None if value is None else round(value) if value >= 100 or value % 1 == 0 else float(f"{value:.3g}")
