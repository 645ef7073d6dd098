"""Whether one rank gives the answer that `expect` asks for."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER

LONGEST_THOUGHT = 4096
WRONG_IN_A_ROW = 3


@dataclass(slots=True)
class Answer:
    asked_at: float = NEVER
    right_at: float = NEVER
    wrong_since: float | None = None
    wrong: int = 0  # in a row
    detail: str = ""
    thought: int = 0  # the tokens to allow for reasoning
    undecided: bool = False  # the last reply was cut short while it reasoned

    def observe(self, event: seen.CanarySent | seen.CanaryEnded | seen.Configured, limits: Thresholds) -> None:
        match event:
            case seen.CanarySent(question=True):
                self.asked_at, self.undecided = event.at, False
            case seen.CanaryEnded(answer="right"):
                self.right_at, self.wrong_since, self.wrong = event.at, None, 0
                self.thought = min(LONGEST_THOUGHT, 2 * event.tokens) if self.thought else 0
            case seen.CanaryEnded(answer="thinking") if self.right_at == NEVER and self.thought < LONGEST_THOUGHT:
                self.thought, self.undecided = min(LONGEST_THOUGHT, 4 * event.tokens), True
            case seen.CanaryEnded(answer="wrong" | "thinking"):
                self.wrong_since = event.at if self.wrong_since is None else self.wrong_since
                self.wrong, self.detail = self.wrong + 1, event.detail
            case seen.Configured():  # the question may be another, so ask again
                self.asked_at, self.right_at = NEVER, NEVER
