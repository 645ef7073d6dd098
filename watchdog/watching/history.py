"""The recent past of one target, in bounded memory: about 9 kB for each rank."""

import math
import struct
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..detection import REASONS, Assessment, State
from ..observations import CanaryEnded, Observation, Scrape

POINTS = 400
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
)
RARE = ("error_share", "preemptions_per_second", "wrong_answers", "restarts")  # kept only once they are above zero
_CHUNK = 16
# Three digits are enough for a chart. Tokens per second are stored in sixteens, since these end at 65,504.
_ROW = struct.Struct(f"{len(COLUMNS)}e")
_UNITS = (16, *[1] * (len(COLUMNS) - 1))
SHADED = ("prefilling", "compiling")  # reasons with a colour of their own


class Span(NamedTuple):
    since: float
    state: State
    reason: str


class Series:
    """A missing value is NaN."""

    def __init__(self) -> None:
        self.times = array("d")
        self._values = bytearray()
        self.rare: dict[str, array[float]] = {}

    def add(self, at: float, values: tuple[float | None, ...], rare: tuple[float | None, ...]) -> None:
        for name, value in zip(RARE, rare, strict=True):
            if value and name not in self.rare:
                self.rare[name] = array("f", bytes(4 * len(self.times)))
            if name in self.rare:
                self.rare[name].append(value or 0)
        self.times.append(at)
        self._values += _ROW.pack(
            *(math.nan if v is None else min(v / unit, 65_000) for v, unit in zip(values, _UNITS, strict=True))
        )
        if len(self.times) > POINTS:
            del self.times[:_CHUNK], self._values[: _CHUNK * _ROW.size]
            self.rare = {name: kept[_CHUNK:] for name, kept in self.rare.items() if any(kept[_CHUNK:])}

    def column(self, name: str) -> Sequence[float]:
        if name in RARE:
            return self.rare[name]
        place = COLUMNS.index(name)
        column = struct.Struct(f"{2 * place}xe{_ROW.size - 2 * place - 2}x")
        return [value * _UNITS[place] for (value,) in column.iter_unpack(self._values)]

    @property
    def full(self) -> bool:
        return len(self.times) > POINTS - _CHUNK

    @property
    def names(self) -> tuple[str, ...]:
        return (*COLUMNS, *self.rare)

    def rows(self, since: float) -> Iterator[tuple[float, dict[str, float]]]:
        rows = zip(self.times, *map(self.column, self.names), strict=True)
        for at, *values in islice(rows, bisect_left(self.times, since), None):
            yield at, {name: round(v, 4) for name, v in zip(self.names, values, strict=True) if not math.isnan(v)}


class History:
    """Times are on the watchdog's monotonic clock. Arrays and text take less memory than objects."""

    def __init__(self) -> None:
        self.series: dict[str, Series] = {}
        self.first_token: dict[str, float] = {}  # by rank, of the last canary that got one
        self._unplotted: dict[str, float] = {}
        self._sampled_at = -math.inf
        self._restarts = 0
        self._span_times = array("d")
        self._span_kinds = bytearray()

    @property
    def spans_kept(self) -> int:
        return len(self._span_kinds)

    @property
    def spans(self) -> list[Span]:
        kinds = (REASONS[kind] for kind in self._span_kinds)
        return [Span(since, kind.state, kind.name) for since, kind in zip(self._span_times, kinds, strict=True)]

    def note(self, observation: Observation, latest: Assessment) -> None:
        new, old = latest.verdict.meaning, REASONS[self._span_kinds[-1]] if self._span_kinds else None
        if not old or (old is not new and (old.state is not new.state or old.name in SHADED or new.name in SHADED)):
            self._span_times.append(latest.at)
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
        for rank in latest.ranks:
            now = rank.reading
            load = (rank.tokens_per_second, now.running, now.waiting, now.kv_usage) if now else (None,) * 4
            values = (*load, self._unplotted.get(rank.name), rank.token_seconds, rank.usual_token_seconds)
            rare = (
                latest.error_share,
                rank.preemptions_per_second,
                rank.wrong_answers,
                latest.restarts - self._restarts,
            )
            self.series[rank.name].add(latest.at, values, rare)
        self._restarts = latest.restarts
        self._sampled_at = latest.at
        self._unplotted.clear()
