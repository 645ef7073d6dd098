"""Chooses, among the errors since the server last worked, the one to blame: the first that is no echo of another."""

from .advice import cause_of
from .catalogue import Cause
from .clue import Clue
from .frames import package_of
from .markers import KERNEL_ERROR
from .setting import Setting

RELATED = 60  # an unknown error from further before a crash is not taken for its cause
CHAINED = 5  # an error this soon after a known one follows from it
_RANKS = {"root": 0, "general": 1, "symptom": 2, "consequence": 3}


class Blame:
    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.known: Clue | None = None  # the best that is in the catalogue
        self.error: Clue | None = None  # the first that is not
        self.death: Clue | None = None  # the first line that showed the engine dead
        self.certain = False  # the server itself said so
        self.for_good = False  # tokens that still flow disprove nothing
        self.during_start = False
        self.latest: float | None = None

    def note(self, clue: Clue) -> None:
        """A clue with the `order` of an earlier one is a fuller account of the same error."""
        self.latest = clue.at
        if self.known and self.known.order == clue.order:
            self.known = None
        if self.error and self.error.order == clue.order:
            self.error = None
        if clue.entry:
            if self.known is None or _rank(clue) < _rank(self.known):
                self.known = clue
        elif self.error is None or _weight(clue) > _weight(self.error) or self._outdated(self.error, clue.at):
            self.error = clue

    def _outdated(self, error: Clue, at: float) -> bool:
        return not error.in_engine and (self.death.at if self.death else at) - error.at > RELATED

    def best(self) -> Clue | None:
        known, error = self.known, self.error
        if error and (self._outdated(error, error.at) or not (self.death or error.in_engine)):
            error = None
        if known is None or error is None:
            return known or error or self.death
        return error if _is_deeper(error, known) else known

    def cause(self) -> Cause | None:
        clue = self.best()
        return cause_of(clue, self.setting, during_start=self.during_start) if clue else None


def _rank(clue: Clue) -> tuple[int, bool, bool]:
    assert clue.entry
    return _RANKS[clue.entry.rank], clue.mild, not clue.in_engine


def _weight(error: Clue) -> tuple[bool, bool]:
    return not error.is_echo, error.in_engine


def _is_deeper(error: Clue, known: Clue) -> bool:
    assert known.entry
    if known.entry.rank == "consequence":
        return True
    if KERNEL_ERROR.match(error.record.message):
        return known.entry.rank == "general" and package_of(known.frames) == "triton"
    if not error.in_engine or error.is_echo or ": " not in error.record.message:  # a bare TimeoutError says nothing
        return False
    if error.order < known.order:
        return known.is_echo or not error.says_little
    went_on = known.mild and not known.is_echo
    outlived = known.entry.rank != "root" and not known.entry.fatal and error.at - known.at > CHAINED
    return went_on or outlived
