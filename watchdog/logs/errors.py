"""Reads error messages and tracebacks, process by process, down to the innermost error.

An error can hide in another in three ways: a chain of exceptions, a message that quotes another exception, and a header
whose next lines are a subprocess's output. Each gives a fuller clue with the `order` of the first.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from .catalogue import Catalogue, Entry
from .clue import Clue
from .frames import in_a_request, in_the_engine, left_the_engine_loop
from .markers import ABORT, ANY_EXCEPTION, ENDS_A_START, EXCEPTION, NATIVE_ERROR, OUTERMOST_FRAME, SOURCE_CODE, Marker
from .reader import Reader
from .records import MILD, Record

LONGEST_TRACEBACK = 400
READ_IN_FULL = 200  # tracebacks that are not the engine's. A log may have one for every request
MOST_PROCESSES = 256
_IN_ENGINE = (Marker.CRASHED, Marker.START_FAILED, Marker.WORKER_FAILED)
_IN_A_REQUEST = (Marker.ANSWER_FAILED, Marker.REQUEST_FAILED)
_FRONT_END = re.compile(r"serving|chat_utils|vllm_error|server_utils|protocol|\w*tool_parser")
_PROMPT_TOO_LONG = re.compile(r"srv +send_error: .{0,80}(?:the available|the max) context")  # llama.cpp
# A refusal may quote the request, so its words prove nothing.
_REFUSAL = re.compile(r"[\w.]*(?:Value|Validation|Template|BadRequest|NotFound|Type|Key|Decode)Error")
_OPTIONAL_IMPORT = re.compile(r"ImportError|undefined symbol|shared object")
_TRACEBACK = ": Traceback (most recent call last):"  # after the words that announce it
_NATIVE_FRAME = 'File "<unknown>", line 0, in '
_CHAIN = ("The above exception was the direct cause", "During handling of the above exception")
_HEADER = re.compile(r"(?::|: \w{3,4} error|validation errors? for \S+|raised|output:?)\s*$")
_TELLING = re.compile(
    r"(?i)^(?!FAILED: |ninja: ).{0,400}?(?:\berror\b[:,]|Error: |fatal|not found|No such file|denied|Killed|\[type="
    r"|not (?:yet )?supported)"
)


class Error(NamedTuple):
    clue: Clue
    fatal: bool = False
    at_start: bool = False
    harmless: bool = False  # it concerns one request


@dataclass(slots=True)
class _Process:
    announced: Marker | None = None  # by which the traceback being read was
    frames: list[str] = field(default_factory=list)
    code: Record | None = None  # the line after the last frame, which is its source
    uncaught: bool = False
    last: Error | None = None
    chained: bool = False  # the traceback being read wraps `last`
    quoted: bool = False  # the traceback being read is the text of `last`
    output_lines: int = 0  # that may still follow `last`, if it is a header

    @property
    def awaits_an_exceptions_text(self) -> bool:
        return bool(self.output_lines and self.last and EXCEPTION.match(self.last.clue.record.message))


class Errors:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._processes: dict[str, _Process] = {}
        self._order = count(1)
        self._tracebacks = 0

    def _process(self, record: Record) -> _Process:
        if record.process not in self._processes:
            if len(self._processes) >= MOST_PROCESSES:
                self._processes.clear()
            self._processes[record.process] = _Process()
        return self._processes[record.process]

    def forget(self) -> None:
        self._processes.clear()

    def announce(self, marker: Marker, record: Record, reader: Reader) -> None:
        self._process(record).announced = marker
        if marker in _IN_ENGINE:
            reader.attend = LONGEST_TRACEBACK

    def read(self, record: Record, at: float, marker: Marker | None, reader: Reader) -> Error | None:
        process = self._process(record)
        if crash := self._read_top_frame(process, record):
            return crash
        if self._follow_traceback(process, record, reader):
            return None
        is_code = SOURCE_CODE.match(record.message) is not None
        exception = "" if is_code else _exception_in(record, in_traceback=bool(process.frames))
        if process.frames and not (process.code or exception or marker):
            process.code = record
        if is_code:
            return None
        if process.output_lines and not marker and (told := self._read_output(process, record)):
            return told
        error = self._weigh(process, record, at, marker, exception)
        if error and exception and process.last:
            if process.chained:
                error = _unchained(process.last, error)
            elif process.quoted:
                error = _unchained(error, process.last)
        if exception:
            process.announced = None
            process.frames = []
            process.code = None
            process.uncaught = process.chained = process.quoted = False
        if error:
            process.last = error
            process.output_lines = LONGEST_TRACEBACK if _HEADER.search(record.message) else 0
            reader.attend = max(reader.attend, process.output_lines, 2)
        return error

    def cut_off(self, last_line: int, at: float) -> Error | None:
        """Return the error of a log that ends inside a traceback. The last source line stands for the exception."""
        for process in self._processes.values():
            if process.code and last_line - process.code.line <= 1:  # a row of carets may follow it
                return self._weigh(process, process.code, at, None, process.code.message)
        return None

    def _read_top_frame(self, process: _Process, record: Record) -> Error | None:
        """A native crash dumps its stack innermost first, so the first frame names the code that crashed."""
        last = process.last
        if last is None or not last.fatal or last.clue.top_frame or not record.message.startswith(_NATIVE_FRAME):
            return None
        process.last = last._replace(clue=replace(last.clue, top_frame=record))
        return process.last

    def _follow_traceback(self, process: _Process, record: Record, reader: Reader) -> bool:
        """Only an exception that nobody caught is printed with no level and from the outermost frame."""
        message = record.message
        if message.startswith(_CHAIN):
            process.chained = True
            if process.last and process.last.clue.in_engine:
                process.announced = Marker.WORKER_FAILED
        elif message.startswith("Traceback (most") or message.endswith(_TRACEBACK):
            process.frames = []
            process.uncaught = False
            process.quoted = process.awaits_an_exceptions_text and not message.endswith(_TRACEBACK)
            self._tracebacks += 1
            reader.attend = max(reader.attend, LONGEST_TRACEBACK if self._tracebacks <= READ_IN_FULL else 2)
        elif message.startswith(('File "', "File “")):
            if not process.frames and not record.level and OUTERMOST_FRAME.search(message):
                process.announced = None
                process.uncaught = True
                reader.attend = LONGEST_TRACEBACK
            process.frames = [*process.frames[1 - LONGEST_TRACEBACK // 4 :], message]
            process.code = None
        else:
            return False
        process.output_lines = 0
        return True

    def _read_output(self, process: _Process, record: Record) -> Error | None:
        """The first line under a header that says what went wrong."""
        assert process.last
        header = process.last.clue
        process.output_lines -= 1
        if record.own_stamp and (record.level, record.source) != (header.record.level, header.record.source):
            process.output_lines = 0
        if not process.output_lines or not _TELLING.match(record.message):
            return None
        process.output_lines = 0
        entry, position = self._catalogue.match(record.message) or (header.entry, 0)
        clue = replace(header, record=record, entry=entry, position=position, outer=header.record.message)
        process.last = process.last._replace(clue=clue, fatal=process.last.fatal or bool(entry and entry.fatal))
        return process.last

    def _weigh(
        self, process: _Process, record: Record, at: float, marker: Marker | None, exception: str
    ) -> Error | None:
        message, mild = record.message, record.level in MILD
        if mild and _OPTIONAL_IMPORT.search(message):
            return None
        frames = tuple(process.frames) if exception else ()
        uncaught = process.uncaught and bool(exception)
        announced = process.announced in _IN_ENGINE
        ended_the_loop = not mild and left_the_engine_loop(frames)
        front = not (marker or uncaught or announced or ended_the_loop) and _is_one_requests(process, record, frames)
        in_engine = announced or ended_the_loop or (not front and in_the_engine(frames))
        code = process.code.message if frames and process.code else ""
        clue = Clue(record, at, frames=frames, code=code, order=next(self._order))

        is_refusal = front and bool(_REFUSAL.match(exception) if exception else record.source)
        found = None if is_refusal else self._look_up(message, exception)
        if found and _is_a_notice(record, found[0]) and not exception:
            return None
        if found and not (found[0].rank == "general" and (mild or front)):  # that would be a retry, or one request's
            entry, position = found
            fatal = uncaught or ended_the_loop or (entry.fatal and not (mild and entry.rank in ("root", "general")))
            clue = replace(clue, entry=entry, position=position, in_engine=fatal or in_engine)
            return Error(clue, fatal, entry.startup or uncaught)

        aborted = ABORT.match(message) is not None
        if mild or marker or not (exception or aborted or NATIVE_ERROR.match(message) or record.level == "CRITICAL"):
            return None
        at_start = uncaught or ENDS_A_START.match(message) is not None
        fatal = at_start or aborted or ended_the_loop
        in_engine |= fatal
        clue = replace(clue, in_engine=in_engine, place=self._place(frames) if in_engine else None)
        return Error(clue, fatal, at_start, harmless=front and not aborted)

    def _look_up(self, message: str, exception: str) -> tuple[Entry, int] | None:
        """The exception that a message quotes comes before the one that quotes it."""
        starts = [found.start() for found in EXCEPTION.finditer(message, 0, 600)] if exception else []
        for start in (*reversed(starts[-3:]), 0):
            if found := self._catalogue.match(message[start:]):
                return found[0], start + found[1]
        return None

    def _place(self, frames: tuple[str, ...]) -> Entry | None:
        places = (self._catalogue.place_of(frame) for frame in reversed(frames) if not frame.endswith("<module>"))
        return next(filter(None, places), None)


def _exception_in(record: Record, *, in_traceback: bool) -> str:
    """The message from its exception's name on. Empty if it is no exception."""
    message = record.message
    if EXCEPTION.match(message) or (in_traceback and ANY_EXCEPTION.match(message)):
        return message
    found = None if record.level else EXCEPTION.search(message, 0, 200)  # behind a prefix of an unknown kind
    return message[found.start() :] if found else ""


def _is_a_notice(record: Record, entry: Entry) -> bool:
    """What the server itself logs as routine does not end it, whatever error the words resemble."""
    is_routine = record.own_stamp and record.level in ("DEBUG", "INFO")
    return is_routine and entry.state_at_the_end == "dead" and not (entry.fatal or entry.own)


def _is_one_requests(process: _Process, record: Record, frames: tuple[str, ...]) -> bool:
    announced = process.announced in _IN_A_REQUEST
    chained = process.chained and process.last is not None and process.last.harmless
    in_front_end = bool(_FRONT_END.match(record.source) or _PROMPT_TOO_LONG.match(record.message))
    return announced or chained or in_front_end or in_a_request(frames)


def _unchained(inner: Error, outer: Error) -> Error:
    """Join two chained errors into one. The result quotes the inner error, unless that error says little."""
    first, second = inner.clue, outer.clue
    if second.is_echo and not first.is_echo and not (first.says_little and second.entry and not first.entry):
        clue = first
    elif first.says_little or first.is_echo:
        clue = second
    else:
        entry = first.entry if first.entry and (first.entry.rank == "root" or not second.entry) else second.entry
        clue = replace(first, entry=entry, outer=second.record.message, frames=second.frames + first.frames)
    clue = replace(clue, order=min(first.order, second.order), in_engine=first.in_engine or second.in_engine)
    return outer._replace(clue=clue, fatal=inner.fatal or outer.fatal)
