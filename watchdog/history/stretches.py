"""Arithmetic on stretches of time."""

from collections import defaultdict
from collections.abc import Iterable

DAY = 86400
Stretch = tuple[float, float]


def without(stretches: Iterable[Stretch], holes: Iterable[Stretch]) -> list[Stretch]:
    """The time in any of the first and none of the second, in order."""
    edges = []
    for kind, each in enumerate((stretches, holes)):
        for start, end in each:
            if start < end:
                edges += [(start, kind, 1), (end, kind, -1)]
    depth = [0, 0]
    since = 0.0
    found = []
    for at, kind, step in sorted(edges):
        if depth[0] and not depth[1] and at > since:
            found.append((since, at))
        depth[kind] += step
        since = at
    return found


def joined(stretches: Iterable[Stretch]) -> list[Stretch]:
    found: list[Stretch] = []
    for since, until in sorted(each for each in stretches if each[0] < each[1]):
        if found and since <= found[-1][1]:
            found[-1] = (found[-1][0], max(until, found[-1][1]))
        else:
            found.append((since, until))
    return found


def common(first: list[Stretch], second: Iterable[Stretch]) -> list[Stretch]:
    return without(first, without(first, second))


def length(stretches: Iterable[Stretch]) -> float:
    return sum(until - since for since, until in stretches)


def by_day(stretches: Iterable[Stretch]) -> defaultdict[int, float]:
    days: defaultdict[int, float] = defaultdict(float)
    for since, until in stretches:
        for day in range(int(since // DAY), int(until // DAY) + 1):
            days[day] += min(until, (day + 1) * DAY) - max(since, day * DAY)
    return days
