"""What the judge has lately observed, kept small in memory, and written out for replay."""

import io
import json
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, get_args

from .. import observations as seen
from ..detection import Assessment
from ..redact import scrub
from .scale import Scale

FORMAT = 1
CHUNK = 5000  # bytes of observations that are compressed together
TROUBLE_MARGIN = 600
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
    seen.RefusedSettings,
    seen.SiblingSpeed,
    seen.PodStatus,
    seen.Gpus,
    seen.Listed,
    seen.Backends,
)


class _Chunk(NamedTuple):
    until: float
    data: bytes
    lasting: tuple[seen.Observation, ...]  # as of its end
    baseline: seen.Baseline


class Recording:
    """The pickles never leave this process; a file holds JSON."""

    def __init__(self, looks_back: Callable[[float], float]) -> None:
        self._looks_back = looks_back
        self._chunks: list[_Chunk] = []
        self._open = bytearray()
        self._size = 0
        self.scale = Scale()
        self.held = False  # for the evidence of an incident, whose start must stay whatever follows it
        self._lasting: tuple[seen.Observation, ...] = ()
        self._head: tuple[seen.Observation, ...] = ()

    def add(self, observation: seen.Observation, latest: Assessment) -> None:
        if isinstance(observation, LASTING):
            self._lasting = (*(kept for kept in self._lasting if _topic(kept) != _topic(observation)), observation)
        self._open += _flat(observation)
        if len(self._open) >= CHUNK:
            self._chunks.append(_Chunk(observation.at, zlib.compress(self._open), self._lasting, latest.baseline))
            self._size += len(self._chunks[-1].data)
            self._open = bytearray()
        while len(self._chunks) > 1 and (self._size > SIZE_LIMIT or self._outdated(self._chunks[0], latest)):
            oldest = self._chunks.pop(0)
            self._size -= len(oldest.data)
            self._head = (*oldest.lasting, oldest.baseline)

    def _outdated(self, chunk: _Chunk, latest: Assessment) -> bool:
        until = chunk.until + self.scale.recorded_seconds
        if self.held or until >= _trouble_began(latest):
            return False
        return chunk.until + self._looks_back(latest.at) < latest.at

    def snapshot(self) -> Iterator[seen.Observation]:
        """All that is kept now. Another thread may go through it."""
        packed = [chunk.data for chunk in self._chunks]
        blocks = chain(map(zlib.decompress, packed), [bytes(self._open)])
        return chain(self._head, chain.from_iterable(map(_observations_in, blocks)))


def _topic(observation: seen.Observation) -> tuple[type, str]:
    return type(observation), observation.worker if isinstance(observation, seen.PodStatus) else ""


_KINDS = get_args(seen.Observation)
_PLACES = {kind: place for place, kind in enumerate(_KINDS)}
_READING = attrgetter(*seen.Reading.__slots__)


def _flat(event: seen.Observation) -> bytes:
    """Flatten an event. The names of its classes would take most of the time and the room."""
    values = [getattr(event, name) for name in event.__slots__]
    if isinstance(event, seen.Scrape):
        values[2] = {name: _READING(reading) for name, reading in event.engines.items()}
    elif isinstance(event, seen.CanaryEnded):
        values[2] = event.outcome.value
    return pickle.dumps((_PLACES[type(event)], *values))


def _observations_in(block: bytes) -> Iterator[seen.Observation]:
    stream = io.BytesIO(block)
    while stream.tell() < len(block):
        yield _whole(*pickle.load(stream))


def _whole(place: int, *flat: Any) -> Any:
    values = list(flat)
    if _KINDS[place] is seen.Scrape:
        values[2] = {name: seen.Reading(*numbers) for name, numbers in values[2].items()}
    elif _KINDS[place] is seen.CanaryEnded:
        values[2] = seen.Outcome(values[2])
    return _KINDS[place](*values)


def _trouble_began(latest: Assessment) -> float:
    """No longer ago than any setting could need. Trouble that has no verdict yet may have begun a moment ago."""
    limits, onset = latest.limits, latest.verdict.onset
    longest = max(limits.startup_limit, limits.saturated_alert_after, limits.idle_alert_after or 0) + TROUBLE_MARGIN
    return latest.at - limits.hung_after if onset is None else min(latest.at, max(onset, latest.at - longest))


def to_row(observation: seen.Observation) -> dict[str, Any]:
    def present(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: scrub(value) if type(value) is str and name in _TEXTS else value for name, value in fields}

    return {"kind": type(observation).__name__, **asdict(observation, dict_factory=present)}


_TEXTS = ("detail", "text", "problem", "summary", "remedy", "message")


def write(header: dict[str, Any], observations: Iterable[seen.Observation]) -> bytes:
    rows = [{"format": FORMAT, **header}, *map(to_row, observations)]
    return "".join(json.dumps(row, separators=(",", ":"), default=list) + "\n" for row in rows).encode()
