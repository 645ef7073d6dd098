"""Whether one rank gives the answer that `expect` asks for."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import NEVER, Event

LONGEST_THOUGHT = 4096
WRONG_IN_A_ROW = 3


class AnswerView(NamedTuple):
    asked_at: float = NEVER
    right_at: float = NEVER
    wrong_since: float | None = None
    wrong: int = 0  # in a row
    detail: str = ""
    thought: int = 0  # the tokens to allow for reasoning
    undecided: bool = False  # the last reply was cut short while it reasoned

    @property
    def keeps_failing(self) -> bool:
        return self.wrong >= WRONG_IN_A_ROW


_NOTHING_YET = AnswerView()


@dataclass(slots=True)
class Answer:
    hears: ClassVar[tuple[type, ...]] = (seen.CanarySent, seen.CanaryEnded, seen.Configured)
    LOOKS_BACK: ClassVar[float] = 0

    _state: AnswerView = _NOTHING_YET

    def observe(self, event: Event, limits: Thresholds) -> None:
        old = self._state
        match event:
            case seen.CanarySent(question=True):
                self._state = old._replace(asked_at=event.at, undecided=False)
            case seen.CanaryEnded(answer="right"):
                thought = min(LONGEST_THOUGHT, 2 * event.tokens) if old.thought else 0
                self._state = old._replace(right_at=event.at, wrong_since=None, wrong=0, thought=thought)
            case seen.CanaryEnded(answer="thinking") if old.right_at == NEVER and old.thought < LONGEST_THOUGHT:
                self._state = old._replace(thought=min(LONGEST_THOUGHT, 4 * event.tokens), undecided=True)
            case seen.CanaryEnded(answer="wrong" | "thinking"):
                since = old.wrong_since if old.wrong else event.at
                self._state = old._replace(wrong_since=since, wrong=old.wrong + 1, detail=event.detail)
            case seen.Configured():  # the question may be another, so ask again
                self._state = old._replace(asked_at=NEVER, right_at=NEVER)

    def view(self, now: float) -> AnswerView:
        return self._state
