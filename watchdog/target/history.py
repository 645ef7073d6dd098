"""The recent past of one target, in bounded memory: at most 14 kB for each rank."""

import math
import struct
from array import array
from collections.abc import Iterator
from typing import NamedTuple

from ..detection import REASONS, Assessment, State, reasons
from ..observations import CanaryEnded, Observation, Scrape
from .scale import Scale

POINTS = 400
FEWEST_POINTS = 80
SPANS = 200
SPACING = 1.9
COLUMNS = (
    "tokens_per_second",
    "running",
    "waiting",
    "kv_cache_usage",
    "canary_seconds",
    "token_seconds",
    "usual_token_seconds",
    "slowdown",
    "load",
)
RARE = ("error_share", "preemptions_per_second", "wrong_answers", "restarts")  # shown only once they are above zero
# Tenths of a second, and then floats of three digits. Those end at 65,504, so tokens are counted in sixteens.
_ROW = struct.Struct(f"=I{len(COLUMNS + RARE)}e")
_UNIT = 16
_LARGEST = 65_000
SHADED = (reasons.PREFILLING, reasons.COMPILING)  # reasons with a colour of their own


class Span(NamedTuple):
    since: float
    state: State
    reason: str
    look: str  # its state, or a reason with a colour of its own


class Series:
    """A missing value is NaN."""

    __slots__ = ("_data", "full")

    def __init__(self) -> None:
        self._data = bytearray()
        self.full = False  # readings have been dropped

    def add(self, at: float, tokens_per_second: float | None, *others: float | None) -> None:
        values = (tokens_per_second and tokens_per_second / _UNIT, *others)
        numbers = [math.nan if value is None else min(value, _LARGEST) for value in values]
        self._data += _ROW.pack(round(at * 10), *numbers)

    def trim(self, points: int) -> None:
        if len(self._data) > points * _ROW.size:
            self._data = self._data[-points * _ROW.size :]
            self.full = True

    def points(self, since: float) -> list[tuple[float, ...]]:
        """The time and then each column, as they were added."""
        rows = _ROW.iter_unpack(self._data)
        return [(at / 10, tokens * _UNIT, *rest) for at, tokens, *rest in rows if at >= since * 10]

    def rows(self, since: float) -> Iterator[tuple[float, dict[str, float]]]:
        points = self.points(since)
        names = [
            (place, name)
            for place, name in enumerate(COLUMNS + RARE, 1)
            if name in COLUMNS or any(point[place] for point in points)
        ]
        for point in points:
            yield point[0], {name: round(point[place], 4) for place, name in names if not math.isnan(point[place])}


class History:
    """Times are on the watchdog's monotonic clock. Arrays and text take less memory than objects."""

    def __init__(self) -> None:
        self.series: dict[str, Series] = {}
        self.first_token: dict[str, float] = {}  # by rank, of the last canary that got one
        self._unplotted: dict[str, float] = {}
        self._sampled_at = -math.inf
        self._restarts = 0
        self.scale = Scale()
        self._span_times = array("I")  # in tenths
        self._span_kinds = bytearray()

    @property
    def spans_kept(self) -> int:
        return len(self._span_kinds)

    @property
    def spans(self) -> list[Span]:
        kinds = (REASONS[kind] for kind in self._span_kinds)
        return [
            Span(since / 10, kind.state, kind.name, kind.name if kind in SHADED else kind.state)
            for since, kind in zip(self._span_times, kinds, strict=True)
        ]

    def note(self, observation: Observation, latest: Assessment) -> None:
        new, old = latest.verdict.meaning, REASONS[self._span_kinds[-1]] if self._span_kinds else None
        if not old or (old is not new and (old.state is not new.state or old in SHADED or new in SHADED)):
            self._span_times.append(int(latest.at * 10))
            self._span_kinds.append(REASONS.index(new))
            del self._span_times[:-SPANS], self._span_kinds[:-SPANS]
        if isinstance(observation, CanaryEnded) and observation.first_token_after is not None:
            self.first_token[observation.engine] = self._unplotted[observation.engine] = observation.first_token_after
        elif isinstance(observation, Scrape) and latest.at - self._sampled_at >= SPACING:
            self._sample(latest)

    def _sample(self, latest: Assessment) -> None:
        if self.series.keys() != {rank.name for rank in latest.ranks}:
            self.series = {rank.name: self.series.get(rank.name) or Series() for rank in latest.ranks}
            self.first_token = {name: seconds for name, seconds in self.first_token.items() if name in self.series}
        points = round(min(POINTS, max(FEWEST_POINTS, self.scale.chart_seconds / latest.limits.interval)))
        for rank in latest.ranks:
            now = rank.reading
            load = (rank.tokens_per_second, now.running, now.waiting, now.kv_usage) if now else (None,) * 4
            speed = (rank.token_seconds, rank.usual_token_seconds, rank.slowdown, rank.load)
            values = (*load, self._unplotted.get(rank.name), *speed)
            rare = (
                latest.error_share,
                rank.preemptions_per_second or 0,
                rank.wrong_answers or 0,
                latest.restarts - self._restarts,
            )
            self.series[rank.name].add(latest.at, *values, *rare)
            self.series[rank.name].trim(points)
        self._restarts = latest.restarts
        self._sampled_at = latest.at
        self._unplotted.clear()
