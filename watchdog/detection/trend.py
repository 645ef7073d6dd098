"""Finds steady growth, whether it takes minutes or days, in constant memory.

It keeps the last few floors of a figure at each of several scales. A floor is the least value in a stretch of time, so
whatever is given back within that stretch does not count.
"""

import math
from itertools import pairwise
from typing import NamedTuple

STRETCHES = (30, 150, 750, 3750)  # seconds; each is a multiple of the one before
FLOORS = 8


class Growth(NamedTuple):
    since: float
    start: float
    now: float
    per_second: float


class _Scale:
    __slots__ = ("floors", "growth", "least", "number")

    def __init__(self) -> None:
        self.number = -math.inf  # of the stretch under way
        self.least = math.inf
        self.floors: tuple[tuple[float, float], ...] = ()  # when each stretch began, and its floor
        self.growth: Growth | None = None


class Trend:
    __slots__ = ("_least_rise", "_scales")

    def __init__(self, least_rise: float) -> None:
        self._least_rise = least_rise
        self._scales = [_Scale() for _ in STRETCHES]

    @property
    def growth(self) -> Growth | None:
        return next((scale.growth for scale in self._scales if scale.growth), None)

    def add(self, at: float, value: float) -> None:
        """Stretches begin at fixed times, so that a replay which begins anywhere has the same floors."""
        for length, scale in zip(STRETCHES, self._scales, strict=True):
            if at // length == scale.number:
                scale.least = min(scale.least, value)
                return
            ended = (scale.number * length, scale.least)
            scale.number, scale.least = at // length, value
            if ended[1] == math.inf:
                return
            scale.floors = (*scale.floors[1 - FLOORS :], ended)
            scale.growth = self._judge(scale)
            at, value = ended

    def _judge(self, scale: _Scale) -> Growth | None:
        values = [value for _, value in scale.floors]
        if len(values) < FLOORS:
            return None
        rise = values[-1] - values[0]
        step = rise / (FLOORS - 1)
        if scale.growth:
            goes_on = values[-1] - values[-3] > step / 4 > 0
        else:
            is_steady = sum(later - earlier > step / 5 for earlier, later in pairwise(values)) >= FLOORS - 2
            goes_on = rise >= self._least_rise and is_steady and values[-1] - values[-2] > step / 3
        if not goes_on:
            return None
        (began, start), (middle_at, middle), (last_at, _) = scale.floors[0], scale.floors[-4], scale.floors[-1]
        since, start = (scale.growth.since, scale.growth.start) if scale.growth else (began, start)
        rate = (values[-1] - middle) / (last_at - middle_at)
        return Growth(since, start, values[-1], rate) if rate > 0 else None
