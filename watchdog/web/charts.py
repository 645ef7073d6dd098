"""Geometry for the SVG charts, in a box of WIDTH by HEIGHT."""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from ..text import brief
from ..watching.history import SHADED, History, Series

WIDTH, HEIGHT = 600, 100
SHORTEST_WINDOW = 30


class Window(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def x(self, at: float) -> float:
        return round(max(0, at - self.start) / self.seconds * WIDTH, 1)


class Band(NamedTuple):
    x: float
    width: float
    look: str
    title: str


class Chart(NamedTuple):
    title: str
    top: str
    lines: list[tuple[str, str, str]]  # name, last value, path
    dots: bool


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


CHARTS: tuple[tuple[str, dict[str, str], Callable[[float], str]], ...] = (
    ("Tokens per second", {"tokens_per_second": ""}, _amount),
    ("Requests", {"running": "running", "waiting": "waiting"}, _amount),
    ("KV cache in use", {"kv_cache_usage": ""}, "{:.0%}".format),
    ("Canary: time to first token", {"canary_seconds": ""}, brief),
    ("Time for a token", {"token_seconds": "", "usual_token_seconds": "usual"}, brief),
    ("Server errors", {"error_share": ""}, "{:.0%}".format),
    ("Preemptions per second", {"preemptions_per_second": ""}, _amount),
    ("Wrong answers in a row", {"wrong_answers": ""}, _amount),
    ("Restarts", {"restarts": ""}, _amount),
)


def window(now: float, since: float, longest: float) -> Window:
    return Window(now - min(longest, max(SHORTEST_WINDOW, now - since)), now)


def bands(history: History, shown: Window) -> list[Band]:
    spans = history.spans
    ends = [span.since for span in spans[1:]] + [shown.end]
    return [
        Band(
            shown.x(span.since),
            round(max(1, shown.x(end) - shown.x(span.since)), 1),
            span.reason if span.reason in SHADED else span.state,
            f"{span.state} ({span.reason})",
        )
        for span, end in zip(spans, ends, strict=False)
        if end > shown.start
    ]


def _points(series: Series, column: str, shown: Window) -> list[tuple[float, float]]:
    first = bisect_left(series.times, shown.start)
    return list(zip(series.times[first:], series.column(column)[first:], strict=True))


def _path(points: list[tuple[float, float]], shown: Window, top: float, gap: float) -> str:
    """A line that breaks where nothing was read for over `gap` seconds."""
    parts, before = [], -math.inf
    for at, value in points:
        if not math.isnan(value):
            place = f"{shown.x(at):g} {HEIGHT - 3 - value / top * (HEIGHT - 8):.1f}"
            parts.append(f"L{place}" if at - before <= gap else f"M{place}h0")
            before = at
    return "".join(parts)


def _top(values: list[float]) -> float:
    """The next round number."""
    highest = max((value for value in values if not math.isnan(value)), default=0) or 1
    unit = 10.0 ** math.floor(math.log10(highest))
    return next(unit * step for step in (1, 2, 5, 10) if unit * step >= highest * 0.999)


def charts(series: Series, shown: Window, gap: float) -> list[Chart]:
    drawn = []
    for title, columns, style in CHARTS:
        if not columns.keys() <= set(series.names):
            continue
        dots = "canary_seconds" in columns
        points = {name: _points(series, column, shown) for column, name in columns.items()}
        top = _top([value for line in points.values() for _, value in line])
        lines = []
        for name, line in points.items():
            last = next((style(value) for _, value in reversed(line) if not math.isnan(value)), "none")
            lines.append((name, last, _path(line, shown, top, -1 if dots else gap)))
        drawn.append(Chart(title, style(top), lines, dots))
    return drawn


def sparkline(history: History, shown: Window, gap: float) -> str:
    """Tokens per second over all ranks, thinned to about 60 points."""
    totals: dict[float, float] = {}
    for series in history.series.values():
        first = bisect_left(series.times, shown.start)
        step = 1 + (len(series.times) - first) // 60
        for at, value in zip(series.times[first::step], series.column("tokens_per_second")[first::step], strict=True):
            totals[at] = totals.get(at, 0) + value
    return _path(sorted(totals.items()), shown, _top(list(totals.values())), max(gap, shown.seconds / 20))
