"""What the judge has lately observed, kept small in memory, and written out for replay."""

import io
import json
import pickle
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from operator import attrgetter
from typing import Any, NamedTuple

from .. import observations as seen
from ..detection import Assessment
from ..redact import scrub

FORMAT = 1
WINDOW = 600
CHUNK = 3000
SIZE_LIMIT = 2**19
# The last of each of these still holds when the observations around it have been dropped.
LASTING = (
    seen.Configured,
    seen.Served,
    seen.Server,
    seen.Version,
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
        self._chunks: deque[_Chunk] = deque()
        self._open = bytearray()
        self._size = 0
        self._lasting: tuple[seen.Observation, ...] = ()
        self._head: tuple[seen.Observation, ...] = ()

    def add(self, observation: seen.Observation, latest: Assessment) -> None:
        if isinstance(observation, LASTING):
            self._lasting = (*(kept for kept in self._lasting if type(kept) is not type(observation)), observation)
        self._open += pickle.dumps(_flat(observation))
        if len(self._open) >= CHUNK:
            packer = zlib.compressobj(9, wbits=12, memLevel=4)  # the usual tables take longer to clear than to use
            self._chunks.append(
                _Chunk(observation.at, packer.compress(self._open) + packer.flush(), self._lasting, latest.baseline)
            )
            self._size, self._open = self._size + len(self._chunks[-1].data), bytearray()
            self._trim(_kept_from(latest))

    def _trim(self, before: float) -> None:
        while len(self._chunks) > 1 and (self._chunks[0].until < before or self._size > SIZE_LIMIT):
            oldest = self._chunks.popleft()
            self._size, self._head = self._size - len(oldest.data), (*oldest.lasting, oldest.baseline)

    def snapshot(self) -> Iterator[seen.Observation]:
        """All that is kept now. Another thread may go through it."""
        head, packed, last = self._head, [chunk.data for chunk in self._chunks], bytes(self._open)

        def unpack() -> Iterator[seen.Observation]:
            yield from head
            for data in (*map(zlib.decompress, packed), last):
                stream = io.BytesIO(data)
                while stream.tell() < len(data):
                    yield _whole(pickle.load(stream))

        return unpack()


_SCRAPE, _READING = (attrgetter(*kind.__slots__) for kind in (seen.Scrape, seen.Reading))


def _flat(event: seen.Observation) -> object:
    """Most observations are scrapes, and as tuples they take a third of the time."""
    if not isinstance(event, seen.Scrape):
        return event
    started, at, engines, *rest = _SCRAPE(event)
    return {name: _READING(reading) for name, reading in engines.items()}, started, at, *rest


def _whole(flat: Any) -> Any:
    if not isinstance(flat, tuple):
        return flat
    return seen.Scrape(flat[1], flat[2], {name: seen.Reading(*row) for name, row in flat[0].items()}, *flat[3:])


def _kept_from(latest: Assessment) -> float:
    """Ten minutes before the trouble began, unless that is longer ago than any setting could need."""
    limits, onset = latest.limits, latest.verdict.onset
    longest = max(limits.startup_limit, limits.saturated_alert_after, limits.idle_alert_after or 0) + WINDOW
    return (latest.at if onset is None else max(onset, latest.at - longest)) - WINDOW


def to_row(observation: seen.Observation) -> dict[str, Any]:
    def present(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: scrub(value) if type(value) is str and name in _TEXTS else value for name, value in fields}

    return {"kind": type(observation).__name__, **asdict(observation, dict_factory=present)}


_TEXTS = ("detail", "text", "problem", "summary", "remedy", "message")


def write(header: dict[str, Any], observations: Iterable[seen.Observation]) -> bytes:
    rows = [{"format": FORMAT, **header}, *map(to_row, observations)]
    return "".join(json.dumps(row, separators=(",", ":"), default=list) + "\n" for row in rows).encode()
