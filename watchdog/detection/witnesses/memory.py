"""Whether the API server's memory keeps growing."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Event, NewProcess, Reply
from ..trend import Growth, Trend

LEAST_RISE = 0.5e9


class MemoryView(NamedTuple):
    growth: Growth
    limit: float | None


@dataclass(slots=True)
class Memory:
    hears: ClassVar[tuple[type, ...]] = (Reply, NewProcess, seen.PodStatus)
    LOOKS_BACK: ClassVar[float] = 300

    _trend: Trend = field(default_factory=lambda: Trend(LEAST_RISE))
    _limit: float | None = None

    def view(self, now: float) -> MemoryView | None:
        growth = self._trend.growth
        return MemoryView(growth, self._limit) if growth else None

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Reply() if event.memory:
                self._trend.add(event.at, event.memory)
            case NewProcess():
                self._trend = Trend(LEAST_RISE)
            case seen.PodStatus():
                self._limit = event.memory_limit
