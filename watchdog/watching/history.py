"""The recent past of one target, in bounded memory: about 11 kB for each rank."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ..detection import REASONS, Assessment, State
from ..observations import CanaryEnded, Observation, Scrape

POINTS = 400
SPANS = 200
SPACING = 1.9
COLUMNS = ("tokens_per_second", "running", "waiting", "kv_cache_usage", "canary_seconds")
_CHUNK = 16
_SHADED = ("prefilling",)  # reasons with a colour of their own


class Span(NamedTuple):
    since: float
    state: State
    reason: str


class Series:
    """A missing value is NaN."""

    def __init__(self) -> None:
        self.times = array("d")
        self._values = array("f")

    def add(self, at: float, values: tuple[float, ...]) -> None:
        self.times.append(at)
        self._values.extend(values)
        if len(self.times) > POINTS:
            del self.times[:_CHUNK], self._values[: _CHUNK * len(COLUMNS)]

    def column(self, name: str) -> "array[float]":
        return self._values[COLUMNS.index(name) :: len(COLUMNS)]

    def rows(self, since: float) -> Iterator[tuple[float, dict[str, float]]]:
        rows = zip(self.times, *map(self.column, COLUMNS), strict=True)
        for at, *values in islice(rows, bisect_left(self.times, since), None):
            yield at, {name: round(v, 4) for name, v in zip(COLUMNS, values, strict=True) if not math.isnan(v)}


class History:
    """Times are on the watchdog's monotonic clock. Arrays and text take less memory than objects."""

    def __init__(self) -> None:
        self.series: dict[str, Series] = {}
        self.first_token: dict[str, float] = {}  # by rank, of the last canary that got one
        self._unplotted: dict[str, float] = {}
        self._sampled_at = -math.inf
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
        if not old or (old is not new and (old.state is not new.state or old.name in _SHADED or new.name in _SHADED)):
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
            values = (*load, self._unplotted.get(rank.name))
            self.series[rank.name].add(latest.at, tuple(math.nan if value is None else value for value in values))
        self._sampled_at = latest.at
        self._unplotted.clear()
