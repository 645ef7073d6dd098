"""Finds the engines that a Prometheus server has scraped, and how often it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any

from ..servers import profiles
from .prometheus import Prometheus, Refused, TooMuch, matcher

IDENTITY = ("instance", "cluster", "namespace", "pod")
HOUR, DAY = 3600, 86400
MOST_ENGINES = 20_000
VLLM = profiles()["vllm"]
PREFIXES = [
    prefix for profile in profiles().values() if profile.kind == "vllm" for prefix in profile.prefixes if prefix
]
PREFIX = f"({'|'.join(PREFIXES)})"
RUNNING = matcher("__name__", f"{PREFIX}num_requests_running", "=~")


@dataclass
class Engine:
    labels: dict[str, str]
    hours: set[float] = field(default_factory=set)  # the ends of those in which it has samples

    @property
    def matchers(self) -> str:
        return ",".join(matcher(name, self.labels.get(name, "")) for name in ("job", *IDENTITY))

    def interval(self, server: Prometheus) -> float:
        middle = sorted(self.hours)[len(self.hours) // 2]
        found = server.query(f"{{{RUNNING},{self.matchers}}}[2h]", middle)
        gaps = [later[0] - earlier[0] for series in found for earlier, later in pairwise(series["values"])]
        return max(1.0, round(float(median(gaps)), 1)) if gaps else 60.0


def find_engines(server: Prometheus, selector: Sequence[str], since: float, until: float) -> list[Engine]:
    """Where two jobs scrape one engine, the one with more history counts."""
    series = f"{{{','.join([RUNNING, *selector])}}}"
    query = f"count by (job,{','.join(IDENTITY)}) (count_over_time({series}[1h]))"
    engines: dict[tuple[str, ...], Engine] = {}
    for start in range(int(since // HOUR) * HOUR + HOUR, int(until) + HOUR, DAY):
        for row in _hourly(server, query, start, min(start + DAY - HOUR, int(until) + HOUR)):
            key = tuple(row["metric"].get(name, "") for name in ("job", *IDENTITY))
            engines.setdefault(key, Engine(row["metric"])).hours.update(float(at) for at, _ in row["values"])
        if len(engines) > MOST_ENGINES:
            raise Refused(f"there are over {MOST_ENGINES:,} engines; narrow --selector or --since")
    if not engines:
        raise Refused(_why_none(server, selector, until))
    return list({key[1:]: engine for key, engine in sorted(engines.items(), key=lambda e: len(e[1].hours))}.values())


def _hourly(server: Prometheus, query: str, start: int, end: int) -> Iterator[dict[str, Any]]:
    try:
        yield from server.query_range(query, start, end, HOUR)
    except TooMuch:
        if end - start < HOUR:
            raise
        middle = start + (end - start) // HOUR // 2 * HOUR
        yield from _hourly(server, query, start, middle)
        yield from _hourly(server, query, middle + HOUR, end)


def _why_none(server: Prometheus, selector: Sequence[str], until: float) -> str:
    if selector and (jobs := server.query(f"count by (job) (count_over_time({{{RUNNING}}}[1h]))", until)):
        names = ", ".join(repr(row["metric"].get("job", "")) for row in sorted(jobs, key=str)[:10])
        return f"no vLLM series matches --selector; without it there are some, in the jobs {names}"
    return (
        f"{server.url} has no vllm:num_requests_running{' that matches --selector' * bool(selector)} in that period."
        " Check that it scrapes vLLM and keeps that series, and that --since is within its retention"
    )
