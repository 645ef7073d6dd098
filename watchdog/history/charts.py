"""Geometry for the SVG charts, in a box of WIDTH by HEIGHT."""

import html
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from ..target.history import History
from ..text import brief, utc
from .plot import Plot, Row, Shade

WIDTH, HEIGHT = 600, 100
SHORTEST_WINDOW = 30
CANARY_HOLDS_FOR = 90
NO_VALUE = "none"
MOST_TICKS = 4
MOST_READOUTS = 100
_TICK_STEPS = (10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


class Window(NamedTuple):
    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def x(self, at: float) -> float:
        return round(max(0, at - self.start) / self.seconds * WIDTH, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Return the x and the clock time of a few round moments."""
        step = next((step for step in _TICK_STEPS if self.seconds / step <= MOST_TICKS), self.seconds / MOST_TICKS)
        style = "%H:%M:%S" if step < 60 else "%H:%M" if self.seconds < 86400 else "%m-%d %H:%M"
        moments = (number * step for number in range(math.ceil(self.start / step), math.floor(self.end / step) + 1))
        return [(self.x(at), _clock(at, style)) for at in moments if 0.06 < self.x(at) / WIDTH < 0.94]


def _clock(at: float, style: str = "%H:%M:%S") -> str:
    return datetime.fromtimestamp(at, UTC).strftime(style)


class Band(NamedTuple):
    x: float
    width: float
    look: str
    title: str


class Chart(NamedTuple):
    title: str
    scale: list[str]  # the labels of the y axis, from the top down to zero
    lines: list[tuple[str, str, str]]  # name, last value, path
    dots: bool
    readouts: list[tuple[float, str]]  # the time and the values in words, for each x that can be pointed at

    @property
    def has_values(self) -> bool:
        return any(last != NO_VALUE for _, last, _ in self.lines)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


def _in(unit: str) -> Callable[[float], str]:
    return lambda value: f"{_amount(value)}{unit}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{round(share * 100, 4):.2g}%"


CHARTS: tuple[tuple[str, dict[str, str], Callable[[float], str]], ...] = (
    ("Tokens per second", {"tokens_per_second": ""}, _in("/s")),
    ("Requests", {"running": "running", "waiting": "waiting"}, _amount),
    ("KV cache in use", {"kv_cache_usage": ""}, _percent),
    ("Canary: time to first token", {"canary_seconds": ""}, brief),
    ("Time for a token", {"token_seconds": "", "usual_token_seconds": "usual"}, brief),
    ("Slowdown: 1 is its usual speed", {"slowdown": ""}, _in("×")),
    ("Load: 1 is all that it can serve", {"load": ""}, _amount),
    ("Server errors", {"error_share": ""}, _percent),
    ("Preemptions per second", {"preemptions_per_second": ""}, _in("/s")),
    ("Wrong answers in a row", {"wrong_answers": ""}, _amount),
    ("Restarts", {"restarts": ""}, _amount),
)
ALWAYS_SHOWN = 5
_FILLS = {"healthy": "#f3faf5", "stalled": "#f6e7c1", "degraded": "#f8d9c4", "hung": "#f5c6ca", "dead": "#f5c6ca"}


def window(now: float, since: float, longest: float) -> Window:
    return Window(now - min(longest, max(SHORTEST_WINDOW, now - since)), now)


def bands(shades: Sequence[Shade], shown: Window) -> list[Band]:
    ends = [shade.since for shade in shades[1:]] + [shown.end]
    return [
        Band(shown.x(shade.since), round(max(1, shown.x(end) - shown.x(shade.since)), 1), shade.look, shade.title)
        for shade, end in zip(shades, ends, strict=False)
        if end > shown.start
    ]


def _path(points: list[tuple[float, float]], shown: Window, top: float, gap: float) -> str:
    """A line that breaks where nothing was read for over `gap` seconds."""
    parts: list[str] = []
    before = -math.inf
    for at, value in points:
        if not math.isnan(value):
            place = f"{shown.x(at):g} {HEIGHT - 3 - value / top * (HEIGHT - 8):.1f}"
            parts.append(f"L{place}" if parts and at - before <= gap else f"M{place}h0")
            before = at
        elif gap == math.inf:  # a step chart marks its gaps itself
            before = math.nan
    return "".join(parts)


def _top(values: list[float]) -> float:
    """The next round number."""
    highest = max((value for value in values if not math.isnan(value)), default=0) or 1
    unit = 10.0 ** math.floor(math.log10(highest))
    return next(unit * step for step in (1, 2, 5, 10) if unit * step >= highest * 0.999)


def charts(rows: Sequence[Row], shown: Window, gap: float, *, unanswered: bool = False) -> list[Chart]:
    """A line's last value is named only if it still held at the end."""
    drawn, known = [], {name for _, values in rows for name in values}
    for number, (title, columns, style) in enumerate(CHARTS):
        if number >= ALWAYS_SHOWN and not columns.keys() & known:
            continue
        dots = "canary_seconds" in columns
        points = {name: [(at, row[column]) for at, row in rows if column in row] for column, name in columns.items()}
        top, lines = _top([value for line in points.values() for _, value in line]), []
        for name, line in points.items():
            current = line and shown.end - line[-1][0] <= gap + CANARY_HOLDS_FOR * dots
            alive = rows and shown.end - rows[-1][0] <= gap
            last = "unanswered" if dots and unanswered else style(line[-1][1]) if current and alive else NO_VALUE
            lines.append((name, last, _path(line, shown, top, -1 if dots else gap)))
        drawn.append(Chart(title, _scale(top, style), lines, dots, _readouts(points, shown, style)))
    return drawn


def _scale(top: float, style: Callable[[float], str]) -> list[str]:
    return [style(top), style(top / 2), "0"]


def _readouts(
    lines: Mapping[str, Sequence[tuple[float, float]]], shown: Window, style: Callable[[float], str]
) -> list[tuple[float, str]]:
    values: defaultdict[float, list[str]] = defaultdict(list)
    for name, points in lines.items():
        for at, value in points:
            values[at].append(f"{name} {'not watched' if math.isnan(value) else style(value)}".strip())
    moments = sorted(values, reverse=True)[:: 1 + len(values) // MOST_READOUTS]
    return [(shown.x(at), f"{_clock(at)} UTC: {', '.join(values[at])}") for at in reversed(moments)]


def step_chart(title: str, steps: Sequence[tuple[float, float]], shown: Window) -> Chart:
    """Chart a count that holds from each moment until the next. NaN stands for a time that was not watched."""
    ends = [at for at, _ in steps[1:]] + [shown.end]
    points = [(at, value) for (since, value), until in zip(steps, ends, strict=True) for at in (since, until)]
    top = _top([value for _, value in steps])
    last = NO_VALUE if math.isnan(steps[-1][1]) else _amount(steps[-1][1])
    moments = [shown.start + shown.seconds * number / MOST_READOUTS for number in range(1, MOST_READOUTS)]
    samples = [(at, steps[bisect_right(steps, at, key=lambda step: step[0]) - 1][1]) for at in moments]
    lines = [("", last, _path(points, shown, top, math.inf))]
    return Chart(title, _scale(top, _amount), lines, False, _readouts({"": samples}, shown, _amount))


def picture(plot: Plot) -> str:
    """All of a plot's charts as one SVG file."""
    shown, parts, top = window(plot.end, plot.start, math.inf), [], 30
    shading = "".join(
        f'<rect x="{band.x}" width="{band.width}" height="{HEIGHT}" fill="{_FILLS.get(band.look, "#eee")}">'
        f"<title>{html.escape(band.title)}</title></rect>"
        for band in bands(plot.shades, shown)
    )
    for rank, rows in plot.ranks.items():
        for chart in charts(rows, shown, plot.gap):
            names = " and ".join(filter(None, (name for name, _, _ in chart.lines)))
            title = f"Rank {rank}: {chart.title}{f' ({names})' * bool(names)}, from 0 to {chart.scale[0]}"
            lines = "".join(
                f'<path d="{path}" stroke="{colour}" stroke-width="2" stroke-linecap="round" fill="none"/>'
                for (_, _, path), colour in zip(chart.lines, ("#2455c9", "#b9480b"), strict=False)
            )
            parts.append(f'<g transform="translate(0 {top + 20})"><text y="-5">{html.escape(title)}</text>')
            parts.append(f"{shading}{lines}</g>")
            top += HEIGHT + 30
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {top}" font-family="sans-serif" font-size="12">'
        f'<text y="15">{utc(shown.start)} to {utc(shown.end)}</text>{"".join(parts)}</svg>\n'
    )


def sparkline(history: History, shown: Window, gap: float) -> str:
    """Tokens per second over all ranks, thinned to about 60 points."""
    totals: dict[float, float] = {}
    for series in history.series.values():
        points = series.points(shown.start)
        for at, value, *_ in points[:: 1 + len(points) // 60]:
            totals[at] = totals.get(at, 0) + value
    return _path(sorted(totals.items()), shown, _top(list(totals.values())), max(gap, shown.seconds / 20))
