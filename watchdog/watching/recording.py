"""What the judge has lately observed, kept small in memory, and written out for replay."""

import json
import pickle
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from .. import observations as seen
from ..detection import Assessment
from ..redact import scrub
from .packing import Rows, unpacked

FORMAT = 1
WINDOW, SPARING_WINDOW = 600, 300
CHUNK, CHUNK_ROWS, LARGEST_CHUNK = 3600, 8, 2**16
SIZE_LIMIT = 2**19
# The last of each of these still holds when the observations around it have been dropped.
LASTING = (
    seen.Configured,
    seen.Served,
    seen.Server,
    seen.Version,
    seen.CanaryDeaths,
    seen.OpenIncident,
    seen.Drain,
    seen.SiblingSpeed,
    seen.PodStatus,
    seen.Gpus,
)


class _Chunk(NamedTuple):
    until: float
    data: bytes
    lasting: tuple[seen.Observation, ...]  # as of its end
    baseline: seen.Baseline


class Recording:
    """The pickles never leave this process; a file holds JSON."""

    def __init__(self) -> None:
        self._chunks: list[_Chunk] = []
        self._open = Rows()
        self._size = 0
        self.sparing = False
        self.held = False  # for the evidence of an incident, whose start must stay whatever follows it
        self._lasting: tuple[seen.Observation, ...] = ()
        self._head: tuple[seen.Observation, ...] = ()

    def add(self, observation: seen.Observation, latest: Assessment) -> None:
        if isinstance(observation, LASTING):
            self._lasting = (*(kept for kept in self._lasting if type(kept) is not type(observation)), observation)
        self._open.add(_flat(observation))
        if self._open.size >= (CHUNK if len(self._open) >= CHUNK_ROWS else LARGEST_CHUNK):
            self._chunks.append(_Chunk(observation.at, self._open.packed(), self._lasting, latest.baseline))
            self._size, self._open = self._size + len(self._chunks[-1].data), Rows()
        while len(self._chunks) > 1 and (self._size > SIZE_LIMIT or self._outdated(self._chunks[0], latest)):
            oldest = self._chunks.pop(0)
            self._size, self._head = self._size - len(oldest.data), (*oldest.lasting, oldest.baseline)

    def _outdated(self, chunk: _Chunk, latest: Assessment) -> bool:
        until = chunk.until + (SPARING_WINDOW if self.sparing else WINDOW)
        return until < latest.at and not self.held and until < _trouble_began(latest)

    def snapshot(self) -> Iterator[seen.Observation]:
        """All that is kept now. Another thread may go through it."""
        rows = chain(*(unpacked(chunk.data) for chunk in self._chunks), list(self._open))
        return chain(self._head, map(_whole, rows))


_KINDS = get_args(seen.Observation)
_PLACES = {kind: place for place, kind in enumerate(_KINDS)}
_READING = attrgetter(*seen.Reading.__slots__)


def _flat(event: seen.Observation) -> bytes:
    """Without the names of classes, which would take most of the time and the room."""
    values = [getattr(event, name) for name in event.__slots__]
    if isinstance(event, seen.Scrape):
        values[2] = {name: _READING(reading) for name, reading in event.engines.items()}
    elif isinstance(event, seen.CanaryEnded):
        values[2] = event.outcome.value
    return pickle.dumps((_PLACES[type(event)], *values))


def _whole(row: bytes) -> Any:
    place, *values = pickle.loads(row)
    if _KINDS[place] is seen.Scrape:
        values[2] = {name: seen.Reading(*numbers) for name, numbers in values[2].items()}
    elif _KINDS[place] is seen.CanaryEnded:
        values[2] = seen.Outcome(values[2])
    return _KINDS[place](*values)


def _trouble_began(latest: Assessment) -> float:
    """Now if there is none, and no longer ago than any setting could need."""
    limits, onset = latest.limits, latest.verdict.onset
    longest = max(limits.startup_limit, limits.saturated_alert_after, limits.idle_alert_after or 0) + WINDOW
    return latest.at if onset is None else max(onset, latest.at - longest)


def to_row(observation: seen.Observation) -> dict[str, Any]:
    def present(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: scrub(value) if type(value) is str and name in _TEXTS else value for name, value in fields}

    return {"kind": type(observation).__name__, **asdict(observation, dict_factory=present)}


_TEXTS = ("detail", "text", "problem", "summary", "remedy", "message")


def write(header: dict[str, Any], observations: Iterable[seen.Observation]) -> bytes:
    rows = [{"format": FORMAT, **header}, *map(to_row, observations)]
    return "".join(json.dumps(row, separators=(",", ":"), default=list) + "\n" for row in rows).encode()
