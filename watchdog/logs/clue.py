"""One error in a log, with what its traceback shows."""

import re
from dataclasses import dataclass

from ..redact import clean
from .catalogue import Entry
from .frames import function_of, line_of
from .records import MILD, Record

# These say that something failed, and not what: a missing key, a bare timeout, a subprocess's exit code.
_SAYS_LITTLE = re.compile(r"[\w.]+(?::\s*(?:\S{0,60}|Command .*)|\(\))?$")
# These only tell of another process's failure.
_ECHO = re.compile(
    r"EngineDead|CancelledError|BrokenPipe|EOFError|ConnectionReset|(?i:root cause|initialization failed|is dead)"
    r"|Worker failed with error|RuntimeError: cancelled|Executor failed|scheduler is dead|SystemExit|ExceptionGroup"
    r"|ZMQError: Operation not supported"
)


@dataclass(frozen=True, slots=True)
class Clue:
    record: Record
    at: float
    entry: Entry | None = None
    position: int = 0  # of the entry's match in the message
    in_engine: bool = False  # it ended a process, or came from the engine's own code
    frames: tuple[str, ...] = ()  # outermost first
    code: str = ""  # the source line of the innermost frame
    place: Entry | None = None  # the part of vLLM in which its traceback ends
    outer: str = ""  # the error that wraps it
    top_frame: Record | None = None  # of the stack that a native crash dumped
    order: int = 0  # among the errors of its log

    @property
    def quote(self) -> str:
        message = clean(self.record.message, 4000)
        start = self.position - 100 if self.position > 200 else 0
        text = clean("…" + message[start:] if start else message)
        if self.says_little and self.code and not self.code.startswith("raise"):
            text += f" (at {line_of(self.frames)}: {clean(self.code, 160)})"
        if self.top_frame:
            text += f" (top frame: {function_of([self.top_frame.message])})"
        return f"{text} (in {clean(self.outer)})" if self.outer else text

    @property
    def mild(self) -> bool:
        return self.record.level in MILD

    @property
    def is_echo(self) -> bool:
        return self.entry.rank in ("symptom", "consequence") if self.entry else bool(_ECHO.search(self.record.message))

    @property
    def says_little(self) -> bool:
        return _SAYS_LITTLE.match(self.record.message) is not None
