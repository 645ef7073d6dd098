"""Finds an error that the engine survives, and that keeps coming back until the log ends."""

from dataclasses import dataclass

from ..logs.clue import Clue

SHORTEST = 30  # seconds from the first time to the last; a shorter burst passes by itself
LONGEST_GAP = 120
FEWEST = 3


@dataclass(slots=True)
class Run:
    first: Clue
    last: Clue
    times: int = 1

    @property
    def seconds(self) -> float:
        return self.last.at - self.first.at


class Recurrence:
    def __init__(self) -> None:
        self._run: Run | None = None

    def note(self, clue: Clue) -> None:
        if not (clue.entry and clue.entry.lasting):
            return
        run = self._run
        if run is None or clue.at - run.last.at > LONGEST_GAP:
            self._run = Run(clue, clue)
        elif clue.at > run.last.at:  # one failure writes several lines at once
            run.last = clue
            run.times += 1

    def lasting(self, now: float) -> Run | None:
        run = self._run
        if run is None or run.times < FEWEST or run.seconds < SHORTEST:
            return None
        return run if now - run.last.at <= LONGEST_GAP else None
