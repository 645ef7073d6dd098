"""Chooses, among the errors since the server last worked, the one to blame."""

from dataclasses import dataclass

from ..redact import clean
from .catalogue import RESTART, Cause, Entry
from .records import MILD, Record

RELATED = 60  # an unknown error from further before a crash is not taken for its cause
_RANKS = {"root": 0, "general": 1, "symptom": 2, "consequence": 3}
CHAINED = 5  # an error this soon after a known one follows from it
_UNKNOWN_REMEDIES = (
    "Search the server's issue tracker for the quoted error.",
    "Run dmesg -T on the host and look for an out-of-memory kill or a GPU error at that time.",
    "If it happens again, start with VLLM_LOGGING_LEVEL=DEBUG to get more detail.",
)


@dataclass(frozen=True, slots=True)
class Clue:
    record: Record
    at: float
    entry: Entry | None = None
    position: int = 0
    in_engine: bool = False
    place: Entry | None = None  # where its traceback ends

    @property
    def quote(self) -> str:
        message = clean(self.record.message, 4000)
        start = self.position - 100 if self.position > 200 else 0
        return clean("…" + message[start:] if start else message)

    def cause(self, *, during_start: bool = False) -> Cause:
        if self.entry:
            return self.entry.cause(self.quote)
        if self.place:
            futile = self.place.model_copy(update={"restart": "futile"})
            return (futile if during_start else self.place).cause(self.quote)
        explanation = "No known cause matches this log. The quoted line is the first real error in it."
        restart = "A start that failed will most likely fail again." if during_start else RESTART["helps"]
        return Cause("unknown", "The cause is unknown", explanation, (restart, *_UNKNOWN_REMEDIES), self.quote, "")


class Blame:
    def __init__(self) -> None:
        self.known: Clue | None = None
        self.error: Clue | None = None  # the first that is not in the catalogue
        self.death: Clue | None = None  # the first line that showed the engine dead
        self.certain = False  # vLLM itself said so
        self.for_good = False  # tokens that still flow disprove nothing
        self.during_start = False
        self.latest: float | None = None

    def note(self, clue: Clue) -> None:
        self.latest = clue.at
        if clue.entry:
            if self.known is None or _order(clue) < _order(self.known):
                self.known = clue
        elif self.error is None or (clue.in_engine and not self.error.in_engine) or self._outdated(self.error, clue.at):
            self.error = clue

    def _outdated(self, error: Clue, at: float) -> bool:
        return not error.in_engine and (self.death.at if self.death else at) - error.at > RELATED

    def best(self) -> Clue | None:
        known, death = self.known, self.death
        if death is None:
            return known
        error = None if self.error is None or self._outdated(self.error, death.at) else self.error
        if known is None or known.entry is None:
            return error or death
        rank = known.entry.rank
        if error is None or rank == "consequence":
            return error or known
        if not error.in_engine or ": " not in error.record.message:  # a bare TimeoutError says nothing
            return known
        if rank in ("root", "general") and known.record.level in MILD:  # the server went on after that warning
            return error
        led_to_it = rank == "symptom" and (error.at, error.record.line) < (known.at, known.record.line)
        outlived = rank != "root" and not known.entry.fatal and error.at - known.at > CHAINED
        return error if led_to_it or outlived else known

    def cause(self) -> Cause | None:
        clue = self.best()
        return clue.cause(during_start=self.during_start) if clue else None


def _order(clue: Clue) -> tuple[int, bool, bool]:
    assert clue.entry is not None
    return _RANKS[clue.entry.rank], clue.record.level in MILD, not clue.entry.fatal
