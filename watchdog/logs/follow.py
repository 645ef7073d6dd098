"""The live witness: one target's log, read a little at a time."""

import logging
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..observations import LogCause, LogFatal, Observation, Rest
from ..redact import clean
from .blame import Blame
from .calendar import Calendar
from .catalogue import Catalogue, Cause
from .files import Chunk, GrowingFile
from .interpreter import Event, Interpreter
from .records import Record

TAIL = 200
BEFORE_A_CRASH = 100
logger = logging.getLogger(__name__)


class Tail:
    """The log's last lines, and the lines around a crash, which the requests' tracebacks would push out."""

    def __init__(self) -> None:
        self._last: deque[Record] = deque(maxlen=TAIL)
        self._crash: list[Record] = []
        self._blame: Blame | None = None

    def add(self, records: list[Record], blame: Blame) -> list[str]:
        death = blame.death.record if blame.death else None
        self._crash, self._blame = self._crash if blame is self._blame else [], blame
        for record in records:
            if record is death:
                self._crash = [*list(self._last)[-BEFORE_A_CRASH:], record]
            elif 0 < len(self._crash) < BEFORE_A_CRASH + TAIL:
                self._crash.append(record)
            self._last.append(record)
        last = set(map(id, self._last))
        earlier = _texts(record for record in self._crash if id(record) not in last)
        gap = bool(earlier) and id(self._crash[-1]) not in last
        return [*earlier, *["…"] * gap, *_texts(self._last)]


class LogFollower:
    """`cause`, `tail` and `problem` are replaced and never changed in place, so any thread may read them."""

    def __init__(self, path: Path, catalogue: Catalogue) -> None:
        self.path = path
        self.cause: Cause | None = None
        self.tail: list[str] = []
        self.problem = ""
        self._file = GrowingFile(path)
        self._interpreter, self._lines = Interpreter(catalogue), Tail()
        self._lock = threading.Lock()
        self._closed = False

    def poll(self, now: float) -> list[Observation]:
        """What the log has gained since the last call. Never raises."""
        events: list[Event] = []
        found: list[Observation] = []
        with self._lock:
            if self._closed:
                return []
            try:
                for chunk in self._file.read():
                    events += self._take(chunk, now)
                    if chunk.old:  # of the past, only a rest that has not ended still holds
                        found = [Rest(now, self._interpreter.rest)] if self._interpreter.rest else []
                self.problem = ""
            except OSError as error:
                self.problem = clean(f"cannot read {self.path}: {error.strerror}")
            except Exception as error:
                if not self.problem:
                    logger.exception("Reading %s failed", self.path)
                self.problem = clean(f"cannot read {self.path}: {type(error).__name__}")
            self._interpreter.forget_old_clues(now)
            before, self.cause = self.cause, self._interpreter.cause()
        observations = found + [_with_cause(each, event) for event in events for each in event.observations]
        return [_told(self.cause, now), *observations] if self.cause != before else observations

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._file.close()

    def _take(self, chunk: Chunk, now: float) -> list[Event]:
        events = []
        if chunk.fresh:
            events += self._read(b"", now, final=True)
            self._interpreter.open(cut=chunk.cut)
        if chunk.old:
            self._read_old(chunk.data, now)
        elif chunk.data:
            events += self._read(chunk.data, now)
        return events

    def _read(self, data: bytes, now: float, *, final: bool = False) -> list[Event]:
        records = list(self._interpreter.reader.feed(data, final))
        events = [event for record in records for event in self._interpreter.read(record, now)]
        self._keep(records)
        return [*events, *self._interpreter.flush()]

    def _read_old(self, data: bytes, now: float) -> None:
        self._keep(_read_past(self._interpreter, data, now))
        self._interpreter.disown()

    def _keep(self, records: list[Record]) -> None:
        if records:
            self.tail = self._lines.add(records, self._interpreter.blame)


def read_excerpt(
    data: bytes, catalogue: Catalogue, now: float, *, crashed: bool = False
) -> tuple[LogCause | None, list[str]]:
    """Return the cause and the last lines of the end of a log. If the process has `crashed`, any error may be why."""
    interpreter = Interpreter(catalogue)
    records = _read_past(interpreter, data + b"\n", now)
    blame = interpreter.blame
    if crashed and blame.error and not blame.death:
        blame.death = blame.error
    cause = interpreter.cause()
    return _told(cause, now) if cause else None, Tail().add(records, interpreter.blame)


def _read_past(interpreter: Interpreter, data: bytes, now: float) -> list[Record]:
    """Goes by the log's own times, so that an error which the server outlived is not blamed."""
    records, calendar = list(interpreter.reader.feed(data)), Calendar()
    times = [calendar.place(record) for record in records]
    for record, at in zip(records, times, strict=True):
        deque(interpreter.read(record, now + at - times[-1]), maxlen=0)
    deque(interpreter.flush(), maxlen=0)
    return records


def _texts(records: Iterable[Record]) -> list[str]:
    return [record.text() for record in records if record.message]


def _with_cause(observation: Observation, event: Event) -> Observation:
    """vLLM says that it has crashed first, and why only some lines later."""
    if isinstance(observation, LogFatal) and (clue := event.blame.best()):
        return replace(observation, text=clue.quote)
    return observation


def _told(cause: Cause | None, now: float) -> LogCause:
    return LogCause(now, f"{cause.title}: {cause.quote}", " ".join(cause.remedies[:6])) if cause else LogCause(now, "")
