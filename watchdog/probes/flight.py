"""One canary's reply, read as it arrives."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import httpx

from ..config.target import Expect
from ..observations import CanarySent, CanaryToken, Observation, Outcome
from ..redact import clean
from .http import chunks
from .replies import (
    Refusal,
    after_thinking,
    answer_of,
    first,
    is_error,
    oddness,
    parse,
    refusal,
    text_of,
    vector_oddness,
)
from .tasks import Task

REPLY_LIMIT = 2**20
EVENT_SIZE = 400  # more for each token of a long answer
SPARE_CHUNKS = 2  # a parser may split a token between reasoning and content
TOKEN_REPORT_SPACING = 0.5
_CUT_OFF = ("abort", "error")


@dataclass
class Flight:
    sent: CanarySent
    aim: int | None
    expect: Expect | None  # None unless it asks the question
    now: Callable[[], float]
    report: Callable[[Observation], None]
    requests: int = 0
    first_token_at: float | None = None
    tokens: int = 0
    prompt_tokens: int = 0
    oddness: str = ""
    answer: Literal["", "right", "wrong", "thinking"] = ""
    said: str = ""
    _pieces: list[str] = field(default_factory=list)
    _content: list[str] = field(default_factory=list)  # the same without reasoning
    _words: int = 0  # pieces that are not empty
    _reported_at: float = -1

    async def read(self, response: httpx.Response, task: Task) -> None:
        """Raises Refusal, BadReply or a network error."""
        if response.status_code == 200 and not task.result:
            await self._read_stream(response)
            return
        reply = parse(b"".join([chunk async for chunk in chunks(response, REPLY_LIMIT)]))
        if response.status_code != 200 or is_error(reply):
            raise refusal(response.status_code, reply)
        self._read_result(task, reply)

    def _read_result(self, task: Task, reply: dict[str, Any]) -> None:
        numbers = task.result and task.result(reply)
        if not isinstance(numbers, list):
            raise Refusal(Outcome.BAD_ENDPOINT, f"something that is not {task.noun}")
        usage = reply.get("usage")
        size = usage.get("prompt_tokens") or usage.get("total_tokens") if isinstance(usage, dict) else 0
        if isinstance(size, int) and 0 < size < 10_000:
            self.prompt_tokens = size
        self.first_token_at = self.now()
        if odd := vector_oddness(numbers):
            self.oddness = f"{task.noun} of {odd}"
        if self.sent.question:  # such a server takes no questions
            self.answer = "right"

    async def _read_stream(self, response: httpx.Response) -> None:
        finish = None
        understood = "event-stream" in response.headers.get("content-type", "")
        async for event in _events(response, REPLY_LIMIT + EVENT_SIZE * self.sent.max_tokens):
            if is_error(event):
                raise self._error_in_stream(event)
            if choice := first(event, "choices"):
                understood = True
                finish = choice.get("finish_reason") or finish
                if (text := text_of(choice)) is not None and finish not in _CUT_OFF:
                    self._take_token(text)
                    self._content.append(answer_of(choice))
        if not understood:
            raise Refusal(Outcome.BAD_ENDPOINT, "something that is not a completion")
        self._finish(finish)

    def _error_in_stream(self, event: dict[str, Any]) -> Refusal:
        """Classify an error inside a stream. After a token the route is right, whatever status the error claims."""
        refused = refusal(200, event)
        if self._pieces and refused.outcome is Outcome.BAD_ENDPOINT:
            return Refusal(Outcome.FAILED, refused.detail)
        return refused

    def _finish(self, finish: Any) -> None:
        if not finish:
            raise Refusal(Outcome.FAILED, "the reply never finished")
        if finish in _CUT_OFF:
            raise Refusal(Outcome.FAILED, f"the reply ended with {finish!r}")
        if finish == "length":
            self.tokens = self.sent.max_tokens
        if self.expect:
            self._mark(self.expect, cut_short=finish == "length")
        if self.answer != "right":
            self.oddness = oddness(self._pieces, self.tokens)

    def _mark(self, expect: Expect, *, cut_short: bool) -> None:
        """Only the answer counts: reasoning may pass the right words on its way to nonsense."""
        answer = after_thinking("".join(self._content))
        if cut_short and not answer:
            self.answer = "thinking"
            self.said = f"it was still reasoning after {self.tokens:,} tokens"
        else:
            self.answer = "right" if expect.matches(answer) else "wrong"
            self.said = f"it said {clean(answer, 150)!r}"

    def _take_token(self, text: str) -> None:
        most = self.sent.max_tokens + SPARE_CHUNKS
        self._words += bool(text)
        if len(self._pieces) >= 2 * most or self._words > most:
            raise Refusal(Outcome.FAILED, "the reply runs on past max_tokens")
        now = self.now()
        self._pieces.append(text)
        self.tokens = min(len(self._pieces), self.sent.max_tokens)
        if self.first_token_at is None:
            self.first_token_at = now
        if now - self._reported_at >= TOKEN_REPORT_SPACING:
            self._reported_at = now
            self.report(CanaryToken(now, self.sent.engine))


async def _events(response: httpx.Response, limit: int) -> AsyncIterator[dict[str, Any]]:
    """Server-sent events, or the whole body where the server answered without streaming."""
    rest = b""
    plain = []
    async for chunk in chunks(response, limit):
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                yield parse(line[5:])
            elif line:
                plain.append(line)
    yield parse(rest[5:] if rest.startswith(b"data:") else b"".join([*plain, rest]))
