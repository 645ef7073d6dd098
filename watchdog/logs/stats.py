"""Turns stats lines into the readings that /metrics would have given."""

import re
from dataclasses import dataclass, replace

from ..observations import Reading, Scrape
from .records import Record

INTERVAL = 10
LONG_GAP = 20
SEGMENT_GAP = 1800
_MOST_ENGINES = 512
_NUMBER = r"(\d{1,12}(?:\.\d{1,6})?)"
_STATS = re.compile(
    rf"(?:Engine (\d{{1,4}}): |\d{{1,4}} Engines Aggregated: )?Avg prompt t\w+: {_NUMBER} \w+/s,\s+"
    rf"Avg generation t\w+: {_NUMBER} \w+/s,\s+(?:Reqs )?Running: (\d{{1,9}})"
)
_QUEUED = re.compile(r"(?:Waiting|Pending|Swapped): (\d{1,9})")  # Waiting includes Deferred
_CACHE = re.compile(rf"KV cache (?:usage|used): {_NUMBER}%")


@dataclass(frozen=True, slots=True)
class Stats:
    engine: str
    prompt_rate: float
    generation_rate: float
    running: int
    waiting: int
    kv_usage: float
    v0: bool
    windowed: bool  # vLLM 0.3.0 reports only the last five seconds, so each request opens with a line of zeros

    @property
    def flowing(self) -> bool:
        return self.prompt_rate > 0 or self.generation_rate > 0


def parse_stats(record: Record) -> Stats | None:
    message = record.message
    found = _STATS.match(message) if record.source else _STATS.search(message, 0, 400)
    if not found:
        return None
    cache = _CACHE.search(message, found.end())
    return Stats(
        str(int(found[1] or 0)),
        float(found[2]),
        float(found[3]),
        int(found[4]),
        sum(map(int, _QUEUED.findall(message, found.end()))),
        float(cache[1]) / 100 if cache else 0,
        "Swapped" in message,
        record.source == "llm_engine.py",
    )


class Meter:
    """Keeps the counters that the rates imply. They start at 1, since zeros would mean a server that is warming up."""

    def __init__(self) -> None:
        self._segment = 0
        self._readings: dict[str, Reading] = {}
        self._last: dict[str, tuple[float, Stats]] = {}
        self._at = 0.0
        self._added_at: float | None = None
        self._finished = False

    def reset(self) -> None:
        self._readings, self._last = {}, {}

    def request_added(self, at: float) -> None:
        if self._added_at is None:
            self._added_at = at

    def request_finished(self) -> None:
        self._finished, self._added_at = True, None

    def unchanged(self, at: float) -> list[Scrape]:
        """A reading that says that nothing has moved since the last line."""
        if not self._readings or at - self._at > SEGMENT_GAP:
            return []
        self._readings = {name: replace(reading, throughput=0) for name, reading in self._readings.items()}
        return [self._scrape(at)]

    def read(self, lines: list[Stats], at: float) -> list[Scrape]:
        """Take one round of lines, one for each engine that wrote. The last scrape given is the round itself."""
        scrapes = []
        if not self._readings or at - self._at > SEGMENT_GAP or all(self._breaks(line, at) for line in lines):
            scrapes.append(self._seed(lines, at))
        elif lines[0].v0 and lines[0].flowing and self._added_at is not None and at - self._added_at > LONG_GAP:
            idle = self._readings.get(lines[0].engine)
            if idle and not idle.running and self._added_at > self._at:
                self._readings[lines[0].engine] = replace(idle, running=1)
                scrapes.append(self._scrape(self._added_at))
        for line in lines:
            if line.engine in self._readings or len(self._readings) < _MOST_ENGINES:
                self._readings[line.engine] = self._advance(line, at)
                self._last[line.engine] = (at, line)
        self._at, self._added_at, self._finished = at, None, False
        return [*scrapes, self._scrape(at)]

    def _breaks(self, line: Stats, at: float) -> bool:
        """Whether a line of zeros says nothing about the silence before it."""
        then, last = self._last.get(line.engine, (at, line))
        if line.flowing or at - then <= LONG_GAP or not line.running + line.waiting:
            return False
        return (self._finished or line.windowed) if line.v0 else last.flowing

    def _seed(self, lines: list[Stats], at: float) -> Scrape:
        """Invent the reading before a first line, which describes the interval that led up to it."""
        self.reset()
        self._segment += 1
        since = at - INTERVAL
        if lines[0].v0 and lines[0].flowing and self._added_at is not None and at - self._added_at < SEGMENT_GAP:
            since = min(since, self._added_at)
        for line in lines:
            lasting = not line.flowing or line.waiting > max(1, line.running / 2)
            self._readings[line.engine] = Reading(line.running, line.waiting * lasting, 1, 1, line.kv_usage)
        self._at = since
        return self._scrape(since)

    def _advance(self, line: Stats, at: float) -> Reading:
        old = self._readings.get(line.engine) or Reading(0, 0, 1, 1)
        then, last = self._last.get(line.engine, (self._at, line))
        gap = at - then
        window = max(gap, 1) if line.v0 or last.flowing else INTERVAL
        prompts, tokens = (rate and max(1, rate * window) for rate in (line.prompt_rate, line.generation_rate))
        if line.v0 and not tokens and line.running and (old.running or prompts) and gap > LONG_GAP:
            tokens = line.running  # V0 writes a line only after a step, and the step's rate rounds to zero
        return Reading(
            line.running,
            line.waiting,
            old.prompt_tokens + prompts,
            old.generation_tokens + tokens,
            line.kv_usage,
            throughput=line.generation_rate,
        )

    def _scrape(self, at: float) -> Scrape:
        # A new start time tells the judge to forget the last segment.
        return Scrape(at, at, dict(self._readings), process_start=10.0 * self._segment)
