"""Reads error messages and tracebacks: which are clues, and which show that the process has ended."""

import re
from typing import NamedTuple

from .blame import Clue
from .catalogue import Catalogue, Entry
from .markers import ANY_EXCEPTION, EXCEPTION, NATIVE_ERROR, OUTERMOST_FRAME, SOURCE_CODE, USAGE_ERROR
from .reader import Reader
from .records import MILD, Record

LONGEST_TRACEBACK = 400
_IN_ENGINE = ("crashed", "start_failed", "worker_failed")
_FRONT_END = re.compile(r"serving|chat_utils|vllm_error|server_utils|protocol|\w*tool_parser")
# A refusal may quote the request, so its words prove nothing.
_REFUSAL = re.compile(r"[\w.]*(?:Value|Validation|Template|BadRequest|NotFound|Type|Key|Decode)Error")


class Error(NamedTuple):
    clue: Clue
    fatal: bool = False
    at_start: bool = False
    harmless: bool = False  # it concerns one request


class Errors:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._context = ""  # the kind of marker that announced the traceback being read
        self._frames: int | None = None
        self._uncaught = False
        self._place: Entry | None = None

    def announce(self, kind: str, reader: Reader) -> None:
        self._context = kind
        if kind in _IN_ENGINE:
            reader.attend = LONGEST_TRACEBACK

    def read(self, record: Record, at: float, kind: str, reader: Reader) -> Error | None:
        message = record.message
        if self._follow_traceback(record, reader) or SOURCE_CODE.match(message):
            return None
        named = EXCEPTION.match(message) or (self._frames and ANY_EXCEPTION.match(message))
        if not named and not record.level and (found := EXCEPTION.search(message, 0, 200)):
            named, message = found, message[found.start() :]  # behind a prefix of an unknown kind
        context, uncaught, place = self._context, self._uncaught and bool(named), self._place
        if named:
            self._context, self._frames, self._uncaught, reader.attend = "", None, False, 0
            self._place = None
        mild = record.level in MILD
        if mild and ("ImportError" in message or "undefined symbol" in message or "shared object" in message):
            return None
        front = not kind and (context == "request_failed" or bool(_FRONT_END.match(record.source)))
        refusal = front and (bool(_REFUSAL.match(message)) or (not named and bool(record.source)))
        found_entry = None if refusal else self._catalogue.match(record.message)
        if not found_entry and not refusal and message is not record.message:
            found_entry = self._catalogue.match(message)
        if found_entry and found_entry[0].rank == "general" and (mild or front):  # a retry, or one request's
            found_entry = None
        if found_entry:
            entry, position = found_entry
            fatal = uncaught or (entry.fatal and not (mild and entry.rank in ("root", "general")))
            return Error(Clue(record, at, entry, position), fatal, entry.startup or uncaught)
        if mild or kind or not (named or NATIVE_ERROR.match(message) or record.level == "CRITICAL"):
            return None
        ended = uncaught or bool(USAGE_ERROR.match(message))
        in_engine = ended or context in _IN_ENGINE
        clue = Clue(record, at, in_engine=in_engine, place=place if in_engine else None)
        return Error(clue, ended, ended, harmless=front and not ended)

    def _follow_traceback(self, record: Record, reader: Reader) -> bool:
        """Only an exception that nobody caught is printed with no level and from the outermost frame."""
        if record.message.startswith("Traceback (most"):
            self._frames, self._uncaught, reader.attend = 0, False, max(reader.attend, 2)
            self._place = None
            return True
        if not record.message.startswith(('File "', "File “")):
            return False
        if not self._frames and not record.level and OUTERMOST_FRAME.search(record.message):
            self._context, self._uncaught, reader.attend = "", True, LONGEST_TRACEBACK
        self._frames = (self._frames or 0) + 1
        if (self._uncaught or self._context in _IN_ENGINE) and not record.message.endswith("<module>"):
            self._place = self._catalogue.place_of(record.message) or self._place
        return True
