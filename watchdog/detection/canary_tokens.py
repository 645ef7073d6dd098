"""Tells the tokens of canaries, ours or another watchdog's, from users' tokens in one rank's counters."""

from typing import NamedTuple

from .. import observations as seen
from .events import FOREVER, NEVER

SMALL = 4  # tokens of a canary's reply
ASSUMED_PROMPT = 64
LONGEST_TEMPLATE = 1000
OTHER_CANARIES = 6  # the most that other watchdogs send between two readings
OTHER_QUESTIONS = 2


class _Shape(NamedTuple):
    """The size of one kind of canary, in tokens."""

    prompt: float = 0
    reply: int = 0


class CanaryTokens:
    def __init__(self) -> None:
        self._tokens = 0.0  # that our canaries may still add to the counters
        self._prompts = 0.0
        self._last_ended_at = NEVER
        self._prompt_size = ASSUMED_PROMPT
        self._unmeasured: seen.CanarySent | None = None
        self._plain = _Shape()
        self._question = _Shape()
        self._others_tokens = 0.0  # that others' canaries may still add

    def note(self, event: seen.CanarySent | seen.CanaryEnded) -> None:
        if isinstance(event, seen.CanarySent):
            self._tokens += event.max_tokens
            self._prompts += self._prompt_size
            self._last_ended_at = FOREVER
            self._unmeasured = event
        else:
            size = event.prompt_tokens or self._prompt_size
            self._prompts += size - self._prompt_size
            self._prompt_size = size
            self._last_ended_at = event.at

    def spend(self, tokens: float, prompts: float, read_from: float) -> bool:
        """Whether our canaries account for a rise. Each of their tokens is spent once."""
        template = LONGEST_TEMPLATE if tokens else 0  # a chat template makes their prompt unknown, but never long
        own = tokens <= self._tokens and prompts <= self._prompts + template
        more_to_come = self._last_ended_at > read_from
        self._tokens = max(0, self._tokens - tokens) if more_to_come else 0
        self._prompts = max(0, self._prompts - prompts) if more_to_come else 0
        return own

    def look_alike(self, tokens: float, prompts: float, requests: float, running: float) -> bool:
        """Another watchdog's canaries have the prompt of ours, to the token, and as short a reply."""
        self._measure(tokens, prompts, requests)
        replies = self._replies_to(prompts)
        left = NEVER if replies is None else self._others_tokens + replies - tokens
        self._others_tokens = max(0, left) if running else 0
        return left >= 0 and tokens + prompts > 0

    def _measure(self, tokens: float, prompts: float, requests: float) -> None:
        sent = self._unmeasured
        if not (sent and self._tokens and 0 < requests <= OTHER_CANARIES and tokens <= requests * sent.max_tokens):
            return
        size = float(prompts / requests)
        if size.is_integer() and 0 < size <= LONGEST_TEMPLATE:
            self._unmeasured = None
            if sent.question:
                self._question = _Shape(size, sent.max_tokens)
            else:
                self._plain = _Shape(size, sent.max_tokens)

    def _replies_to(self, prompts: float) -> float | None:
        """The most tokens that canaries with so many prompt tokens could get. None if no few canaries have so many."""
        plain, question = self._plain, self._question
        for questions in range(OTHER_QUESTIONS if question.prompt else 0, -1, -1):
            rest = prompts - questions * question.prompt
            plains, remainder = divmod(rest, plain.prompt) if plain.prompt else (0, rest)
            if not remainder and 0 <= plains <= OTHER_CANARIES:
                return plains * plain.reply + questions * question.reply
        return None
