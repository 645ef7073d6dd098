"""Geometry for the SVG charts, in a box of WIDTH by HEIGHT."""

import html
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..target.history import History
from ..text import brief, utc
from .plot import Plot, Row, Shade

WIDTH, HEIGHT = 600, 100
SHORTEST_WINDOW = 30
CANARY_HOLDS_FOR = 90
NO_VALUE = "none"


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

    @property
    def has_values(self) -> bool:
        return any(last != NO_VALUE for _, last, _ in self.lines)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{round(share * 100, 4):.2g}%"


CHARTS: tuple[tuple[str, dict[str, str], Callable[[float], str]], ...] = (
    ("Tokens per second", {"tokens_per_second": ""}, _amount),
    ("Requests", {"running": "running", "waiting": "waiting"}, _amount),
    ("KV cache in use", {"kv_cache_usage": ""}, _percent),
    ("Canary: time to first token", {"canary_seconds": ""}, brief),
    ("Time for a token", {"token_seconds": "", "usual_token_seconds": "usual"}, brief),
    ("Slowdown: 1 is its usual speed", {"slowdown": ""}, _amount),
    ("Load: 1 is all that it can serve", {"load": ""}, _amount),
    ("Server errors", {"error_share": ""}, _percent),
    ("Preemptions per second", {"preemptions_per_second": ""}, _amount),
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
        drawn.append(Chart(title, style(top), lines, dots))
    return drawn


def step_chart(title: str, steps: Sequence[tuple[float, float]], shown: Window) -> Chart:
    """Of a count that holds from each moment until the next."""
    ends = [at for at, _ in steps[1:]] + [shown.end]
    points = [(at, value) for (since, value), until in zip(steps, ends, strict=True) for at in (since, until)]
    top = _top([value for _, value in steps])
    return Chart(
        title, _amount(top), [("", _amount(steps[-1][1]), _path(points, shown, top, shown.seconds))], dots=False
    )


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
            title = f"Rank {rank}: {chart.title}{f' ({names})' * bool(names)}, from 0 to {chart.top}"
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
