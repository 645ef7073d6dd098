"""One engine's raw samples, fetched in pages and lined up by scrape."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from ..observations import Fault, NoAnswer, Reading, Scrape
from ..probes.metrics import meaning, names_of
from ..servers import Profile
from .engines import HOUR, Engine
from .prometheus import Prometheus, TooMuch, matcher

PAGE = 60_000  # samples
LONGEST_PAGE = 86400
SLOW_FAILURE = 2  # a scrape that took so long to fail met silence, and not a closed port
_SERVER_WIDE = {
    "up": "up",
    "process_start_time_seconds": "start",
    "http_requests_total": "responses",
    "process_resident_memory_bytes": "memory",
}
_PROGRESS = {"generation_tokens", "throughput"}
_PARTS = ("__name__", "finished_reason", "reason", "handler", "status", "mode")
_NO_RANK = ""
_UNWANTED = ",".join(
    [
        matcher("method", "GET|HEAD|OPTIONS", "!~"),
        matcher("status", "3xx|4xx", "!~"),
        matcher("sleep_state", "weights_offloaded|discard_all", "!~"),
    ]
)
Column = list[float]  # NaN where a scrape lacks it


class Page:
    def __init__(self, result: list[dict[str, Any]], after: float, profile: Profile, prefix: str) -> None:
        self._profile = profile
        self._prefix = prefix
        flat = [list(chain.from_iterable(series["values"])) for series in result]  # time, value, time, value
        moments = [values[::2] for values in flat]
        distinct = (times for times in moments if times is moments[0] or times != moments[0])
        self.times: list[float] = sorted(at for at in set(chain.from_iterable(distinct)) if at > after)
        self.ranks: dict[str, dict[str, Column]] = {}
        self.server: dict[str, Column] = {}
        self.slow_failures: set[float] = set()
        self.fixed: dict[str, Mapping[str, float]] = {}
        self._models: list[tuple[str, Column]] = []
        self._sources: dict[tuple[str, str], tuple[int, set[tuple[str, ...]]]] = {}
        for series, times, values in zip(result, moments, flat, strict=True):
            self._take(series["metric"], self._column(times, values[1::2]))
        self._gather_ranks()

    def _gather_ranks(self) -> None:
        """Where progress is not told by rank, the ranks count as one. Without any, there is nothing to judge."""
        shared = self.ranks.pop(_NO_RANK, {})
        if not any(table.keys() & _PROGRESS for table in self.ranks.values()):
            for table in self.ranks.values():
                for name in table.keys() & {"running", "waiting"}:
                    shared[name] = _joined(shared[name], table[name], adds=True) if name in shared else table[name]
            self.ranks = {"0": shared} if shared.keys() & _PROGRESS else {}
        if _NO_RANK in self.fixed:
            self.fixed.setdefault("0", self.fixed.pop(_NO_RANK))

    def _column(self, times: list[float], texts: list[str]) -> Column:
        if len(times) >= len(self.times) > 0 and times[-len(self.times)] == self.times[0]:
            return list(map(float, texts[-len(self.times) :]))
        known = dict(zip(times, texts, strict=True))
        return [float(known.get(at, "nan")) for at in self.times]

    def _take(self, labels: dict[str, str], column: Column) -> None:
        series = labels.get("__name__", "")
        rank, model, given, fixed = meaning(self._profile, series.removeprefix(self._prefix), labels)
        rank = rank or _NO_RANK
        fields = dict(given)
        if series in _SERVER_WIDE:
            fields = {_SERVER_WIDE[series]: 0} | ({"failed": 0} if labels.get("status") == "5xx" else {})
        if "cache" in fields:
            self.fixed[rank] = fixed
        elif series in _SERVER_WIDE or "rejections" in fields:
            self._add(self.server, "server", fields, labels, column)
        elif fields:
            self._add(self.ranks.setdefault(rank, {}), rank, fields, labels, column)
        if "running" in fields:
            self._models.append((model, column))

    def _add(
        self, table: dict[str, Column], owner: str, fields: dict[str, int], labels: dict[str, str], column: Column
    ) -> None:
        """The parts of one total add up. Another name for it, or another Prometheus's copy, only fills its gaps."""
        part = tuple(labels.get(name, "") for name in _PARTS)
        for name, preference in fields.items():
            best, parts = self._sources.setdefault((owner, name), (preference, set()))
            if name not in table:
                table[name] = column
            elif preference < best:
                table[name] = _joined(column, table[name], adds=False)
                parts = set()
                self._sources[owner, name] = (preference, parts)
            else:
                table[name] = _joined(table[name], column, adds=preference == best and part not in parts)
            if preference <= best:
                parts.add(part)

    @property
    def answered_at(self) -> float:
        """Return the time of the last scrape that had the engine's series."""
        columns = [table["running"] for table in self.ranks.values() if "running" in table]
        places = reversed(range(len(self.times) if columns else 0))
        return next((self.times[i] for i in places if any(not math.isnan(each[i]) for each in columns)), -math.inf)

    def observation(self, place: int) -> Scrape | NoAnswer | None:
        """Return what one scrape observed, or None if the server answered without engine series."""
        at, server = self.times[place], _row(self.server, place)
        rows = {rank: _row(table, place) for rank, table in self.ranks.items()}
        rows = {rank: row for rank, row in rows.items() if "running" in row and row.keys() & _PROGRESS}
        if not rows:
            fault = Fault.TIMEOUT if at in self.slow_failures else Fault.REFUSED
            return NoAnswer(at, at, fault, "Prometheus could not scrape it") if server.get("up") == 0 else None
        return Scrape(
            at,
            at,
            {rank: Reading.of({**row, **self.fixed.get(rank, {})}) for rank, row in rows.items()},
            server.get("start"),
            server.get("rejections"),
            responses=server.get("responses"),
            server_errors=server.get("failed"),
            memory=server.get("memory"),
            model=next((model for model, column in self._models if not math.isnan(column[place])), ""),
        )


def _joined(first: Column, second: Column, *, adds: bool) -> Column:
    pairs = zip(first, second, strict=True)
    return [b if math.isnan(a) else a + b if adds and not math.isnan(b) else a for a, b in pairs]


def _row(table: dict[str, Column], place: int) -> dict[str, float]:
    return {name: column[place] for name, column in table.items() if 0 <= column[place] < 1e18}


def _fetch(server: Prometheus, engine: Engine, seconds: int, end: float) -> list[dict[str, Any]]:
    names = [engine.prefix + name for name in names_of(engine.profile)]
    names += ["process_start_time_seconds", "process_resident_memory_bytes"]
    names += ["http_requests_total"] * engine.profile.counts_responses
    own = server.samples(names, f"{engine.matchers},{_UNWANTED}", seconds, end)
    if not server.query(f"min_over_time(up{{{engine.scrape_matchers}}}[{seconds}s]) == 0", end):
        return own  # as on most days, and this is much less to read
    return own + [_failures(up) for up in server.samples(["up"], engine.scrape_matchers, seconds, end)]


def _failures(up: dict[str, Any]) -> dict[str, Any]:
    """A scrape that succeeded says nothing of an engine whose series it lacked."""
    flat = list(chain.from_iterable(up["values"]))
    return up | {"values": [[at, text] for at, text in zip(flat[::2], flat[1::2], strict=True) if text == "0"]}


def pages(server: Prometheus, engine: Engine, since: float, until: float, interval: float) -> Iterator[Page]:
    """Yield the engine's samples, from its first sample until Prometheus stopped trying to scrape it."""
    start, longest = max(since, min(engine.hours) - HOUR), float(LONGEST_PAGE)
    seconds = min(longest, interval * 300)
    while start < until:
        end = min(until, start + seconds)
        span = math.ceil(end - start)
        try:
            result = _fetch(server, engine, span, end)
        except TooMuch:
            if seconds < 4 * interval:
                raise
            seconds = longest = seconds / 2
            continue
        page = Page(result, start, engine.profile, engine.prefix)
        series = len(result)
        del result
        start = end
        if 0 in page.server.get("up", ()):
            took = server.query(f"scrape_duration_seconds{{{engine.scrape_matchers}}}[{span}s]", end)
            page.slow_failures = {at for each in took for at, text in each["values"] if float(text) >= SLOW_FAILURE}
        if page.times:
            seconds = min(longest, max(4, PAGE / series) * interval)
            yield page
        else:
            start = max(start, min((hour - HOUR for hour in engine.hours if hour > end), default=until))
