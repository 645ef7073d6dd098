"""One engine's raw samples, fetched in pages and lined up by scrape."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from ..observations import Fault, NoAnswer, Reading, Scrape
from ..probes.metrics import meaning, names_of
from .engines import HOUR, PREFIX, VLLM, Engine
from .prometheus import Prometheus, TooMuch, matcher

PAGE = 60_000  # samples
LONGEST_PAGE = 86400
SLOW_FAILURE = 2  # a scrape that took so long to fail met silence, and not a closed port
_SERVER_WIDE = {"up": "up", "process_start_time_seconds": "start", "http_requests_total": "responses"}
_WANTED = ",".join(
    [
        matcher("__name__", f"{PREFIX}({'|'.join(names_of(VLLM))})|{'|'.join(_SERVER_WIDE)}", "=~"),
        matcher("method", "GET|HEAD|OPTIONS", "!~"),
        matcher("status", "3xx|4xx", "!~"),
        matcher("sleep_state", "weights_offloaded|discard_all", "!~"),
    ]
)
Column = list[float]  # NaN where a scrape lacks it


class Page:
    def __init__(self, result: list[dict[str, Any]], after: float) -> None:
        flat = [list(chain.from_iterable(series["values"])) for series in result]  # time, value, time, value
        moments = [values[::2] for values in flat]
        distinct = (times for times in moments if times is moments[0] or times != moments[0])
        self.times: list[float] = sorted(at for at in set(chain.from_iterable(distinct)) if at > after)
        self.ranks: dict[str, dict[str, Column]] = {}
        self.server: dict[str, Column] = {}
        self.slow_failures: set[float] = set()
        self.fixed: dict[str, Mapping[str, float]] = {}
        self._models: list[tuple[str, Column]] = []
        self._sources: dict[tuple[str, str], list[tuple[str, ...]]] = {}
        for series, times, values in zip(result, moments, flat, strict=True):
            self._take(series["metric"], self._column(times, values[1::2]))

    def _column(self, times: list[float], texts: list[str]) -> Column:
        if len(times) >= len(self.times) > 0 and times[-len(self.times)] == self.times[0]:
            return list(map(float, texts[-len(self.times) :]))
        known = dict(zip(times, texts, strict=True))
        return [float(known.get(at, "nan")) for at in self.times]

    def _take(self, labels: dict[str, str], column: Column) -> None:
        series = labels.get("__name__", "")
        rank, model, given, fixed = meaning(VLLM, re.sub(f"^{PREFIX}", "", series), labels)
        rank, fields = rank or "0", [field for field, _ in given]
        if series in _SERVER_WIDE:
            fields = [_SERVER_WIDE[series], *["failed"] * (labels.get("status") == "5xx")]
        if series in _SERVER_WIDE or fields == ["rejections"]:
            table, rank = self.server, ""
        elif fields == ["cache"]:
            self.fixed[rank] = fixed
            return
        else:
            table = self.ranks.setdefault(rank, {})
        if fields == ["running"]:
            self._models.append((model, column))
        part = tuple(labels.get(name, "") for name in ("finished_reason", "reason", "handler", "status"))
        for name in fields:
            # The parts of one total add up. Anything else is another name for it, or another Prometheus's copy.
            adds = part not in (seen := self._sources.setdefault((rank, name), []))
            seen.append(part)
            table[name] = _joined(table[name], column, adds=adds) if name in table else column

    def observation(self, place: int) -> Scrape | NoAnswer | None:
        """None where the server answered without engine series."""
        at, server = self.times[place], _row(self.server, place)
        rows = {rank: row for rank, table in self.ranks.items() if "running" in (row := _row(table, place))}
        if not rows:
            fault = Fault.TIMEOUT if at in self.slow_failures else Fault.REFUSED
            return NoAnswer(at, at, fault, "Prometheus could not scrape it") if server.get("up") == 0 else None
        for row in rows.values():
            row.pop("throughput" if "generation_tokens" in row else "", None)
        return Scrape(
            at,
            at,
            {rank: Reading(**row, **self.fixed.get(rank, {}), has_load=True) for rank, row in rows.items()},
            server.get("start"),
            server.get("rejections"),
            responses=server.get("responses"),
            server_errors=server.get("failed"),
            model=next((model for model, column in self._models if not math.isnan(column[place])), ""),
        )


def _joined(first: Column, second: Column, *, adds: bool) -> Column:
    pairs = zip(first, second, strict=True)
    return [b if math.isnan(a) else a + b if adds and not math.isnan(b) else a for a, b in pairs]


def _row(table: dict[str, Column], place: int) -> dict[str, float]:
    return {name: column[place] for name, column in table.items() if 0 <= column[place] < 1e18}


def pages(server: Prometheus, engine: Engine, since: float, until: float, interval: float) -> Iterator[Page]:
    """From its first sample, and on for as long as Prometheus tried to scrape it."""
    start, longest = max(since, min(engine.hours) - HOUR), float(LONGEST_PAGE)
    seconds = min(longest, interval * 300)
    while start < until:
        end = min(until, start + seconds)
        span = f"[{math.ceil(end - start)}s]"
        try:
            result = server.samples(f"{{{_WANTED},{engine.matchers}}}{span}", end)
        except TooMuch:
            if seconds < 4 * interval:
                raise
            seconds = longest = seconds / 2
            continue
        page, series, start = Page(result, start), len(result), end
        del result
        if 0 in page.server.get("up", ()):
            took = server.query(f"scrape_duration_seconds{{{engine.matchers}}}{span}", end)
            page.slow_failures = {at for each in took for at, text in each["values"] if float(text) >= SLOW_FAILURE}
        if page.times:
            seconds = min(longest, max(4, PAGE / series) * interval)
            yield page
        else:
            start = max(start, min((hour - HOUR for hour in engine.hours if hour > end), default=until))
