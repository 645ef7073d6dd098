"""A completion of a few tokens. It finds the model and the route by itself, and asks for nothing that could compile."""

import random
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import httpx

from ..clock import Clock
from ..config import Target
from ..config.target import Expect
from ..observations import CanaryEnded, CanarySent, CanaryToken, Observation, Outcome
from ..redact import clean
from .http import NETWORK_ERRORS, BadReply, chunks, explain
from .prober import Prober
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
from .tasks import PROMPT, STANDARD_ROUTES, TASKS, Task, silence

REPLY_LIMIT = 2**20
EVENT_SIZE = 400  # more for each token of a long answer
GAVE_UP_AFTER = 10  # an error after so long a wait comes from a proxy that tired of the queue
SPARE_CHUNKS = 2  # a parser may split a token between reasoning and content
_NO_ROUTE = "HTTP 404"


@dataclass
class Flight:
    sent: CanarySent
    aim: int | None
    pieces: list[str] = field(default_factory=list)
    first_token_at: float | None = None
    reported_at: float = -1
    tokens: int = 0
    prompt_tokens: int = 0
    oddness: str = ""
    content: list[str] = field(default_factory=list)
    words: int = 0  # pieces that are not empty
    answer: Literal["", "right", "wrong", "thinking"] = ""
    said: str = ""


class Canary:
    def __init__(self, prober: Prober, target: Target, clock: Clock, report: Callable[[Observation], None]) -> None:
        self._prober, self._model, self._clock, self._report = prober, target.model, clock, report
        self._expect = target.expect
        self.route: str | None = None
        self.tokens_spent = 0

    async def fly(self, sent: CanarySent) -> None:
        flight, replied = Flight(sent, sent.aim), True
        try:
            await self._with_model(flight)
            outcome = Outcome.ODD if flight.oddness else Outcome.PASSED
            detail = flight.oddness or flight.said or f"{self.route} answered"
        except Refusal as refused:
            outcome, detail = refused.outcome, refused.detail
            if outcome is Outcome.FAILED and re.search(self._prober.profile.busy, detail):
                outcome = Outcome.BUSY
        except BadReply as bad:
            outcome, detail = Outcome.FAILED if "cut off" in str(bad) else Outcome.BAD_ENDPOINT, f"it gives {bad}"
            replied = False
        except NETWORK_ERRORS as error:
            fault, detail = explain(error)
            outcome, replied = Outcome.FAILED if fault else Outcome.BAD_ENDPOINT, False
        now = self._clock.now()
        if outcome is Outcome.FAILED and flight.first_token_at is None and now - sent.at > GAVE_UP_AFTER:
            outcome = Outcome.LOST
        if outcome is Outcome.UNAUTHORIZED:
            detail += "; the API key is missing or wrong."
        self.tokens_spent += flight.tokens
        self._prober.note(
            "canary",
            sent.at,
            "wrong_answer" if flight.answer == "wrong" else "ok" if outcome is Outcome.PASSED else outcome,
            detail,
        )
        waited = None if flight.first_token_at is None else flight.first_token_at - sent.at
        self._report(
            CanaryEnded(
                now,
                sent.engine,
                outcome,
                detail,
                flight.tokens,
                flight.prompt_tokens,
                waited,
                sent.backup,
                replied,
                flight.answer,
            )
        )

    async def _with_model(self, flight: Flight) -> None:
        model = (
            self._model or self._prober.profile.model or (self._prober.models or await self._prober.list_models())[0]
        )
        try:
            await self._on_some_route(flight, model)
        except Refusal as refused:
            if refused.outcome is not Outcome.UNKNOWN_MODEL:
                raise
            served = await self._prober.list_models()
            if self._model or served[0] == model or self._prober.profile.reader == "loaded":
                detail = f"the model {clean(model, 100)!r} is not served; it serves {clean(', '.join(served), 200)}."
                raise Refusal(Outcome.UNKNOWN_MODEL, detail) from None
            await self._on_some_route(flight, served[0])

    async def _on_some_route(self, flight: Flight, model: str) -> None:
        details = []
        routes = TASKS if self._prober.profile.owners else list(TASKS)[:STANDARD_ROUTES]
        for route in sorted(routes, key=lambda route: route != self.route):
            try:
                await self._request(flight, route, model)
            except Refusal as refused:
                if refused.outcome is not Outcome.BAD_ENDPOINT:
                    raise
                if flight.aim is not None and "data_parallel_rank" in refused.detail:
                    flight.aim = None
                    await self._on_some_route(flight, model)
                    return
                details.append(f"{route} answers {refused.detail}")
            else:
                self.route = route
                return
        raise Refusal(Outcome.BAD_ENDPOINT, min(details, key=lambda detail: _NO_ROUTE in detail))

    async def _request(self, flight: Flight, route: str, model: str) -> None:
        sent, task = flight.sent, TASKS[route]
        body = {"model": model, **task.body(self._expect.prompt if sent.question and self._expect else PROMPT)}
        if not task.result:
            body |= {"max_tokens": sent.max_tokens, "temperature": 0, "stream": True}
            if sent.confirming and self._prober.profile.extras:
                body |= {"ignore_eos": True, "skip_special_tokens": False}
        headers = {"X-Request-Id": f"watchdog-{random.randbytes(16).hex()}"}
        if flight.aim is not None:
            headers["X-data-parallel-rank"] = str(flight.aim)
        async with self._prober.endpoint.post(route, body, headers, silence() if task.audio else None) as response:
            if response.status_code != 200 or task.result:
                reply = parse(b"".join([chunk async for chunk in chunks(response, REPLY_LIMIT)]))
                if response.status_code != 200 or is_error(reply):
                    raise refusal(response.status_code, reply)
                self._take_result(flight, task, reply)
            else:
                await self._take_stream(flight, response)

    def _take_result(self, flight: Flight, task: Task, reply: dict[str, Any]) -> None:
        numbers, usage = task.result and task.result(reply), reply.get("usage")
        if not isinstance(numbers, list):
            raise Refusal(Outcome.BAD_ENDPOINT, f"something that is not {task.noun}")
        size = usage.get("prompt_tokens") or usage.get("total_tokens") if isinstance(usage, dict) else 0
        flight.prompt_tokens = size if isinstance(size, int) and 0 < size < 10_000 else 0
        flight.first_token_at, odd = self._clock.now(), vector_oddness(numbers)
        flight.oddness = odd and f"{task.noun} of {odd}"
        flight.answer = "right" if flight.sent.question else ""  # such a server takes no questions

    async def _take_stream(self, flight: Flight, response: httpx.Response) -> None:
        finish, understood = None, "event-stream" in response.headers.get("content-type", "")
        async for event in _events(response, REPLY_LIMIT + EVENT_SIZE * flight.sent.max_tokens):
            if is_error(event):
                refused = refusal(200, event)
                midway = flight.pieces and refused.outcome is Outcome.BAD_ENDPOINT
                raise Refusal(Outcome.FAILED, refused.detail) if midway else refused
            if choice := first(event, "choices"):
                understood, finish = True, choice.get("finish_reason") or finish
                if (text := text_of(choice)) is not None and finish not in ("abort", "error"):
                    self._take_token(flight, text)
                    flight.content.append(answer_of(choice))
        if not understood:
            raise Refusal(Outcome.BAD_ENDPOINT, "something that is not a completion")
        if not finish or finish in ("abort", "error"):
            raise Refusal(Outcome.FAILED, f"the reply ended with {finish!r}" if finish else "the reply never finished")
        flight.tokens = flight.sent.max_tokens if finish == "length" else flight.tokens
        if flight.sent.question and self._expect:
            self._mark(flight, self._expect, cut_short=finish == "length")
        flight.oddness = "" if flight.answer == "right" else oddness(flight.pieces, flight.tokens)

    def _mark(self, flight: Flight, expect: Expect, *, cut_short: bool) -> None:
        """Only the answer counts: reasoning may pass the right words on its way to nonsense."""
        answer = after_thinking("".join(flight.content))
        if cut_short and not answer:
            flight.answer, flight.said = "thinking", f"it was still reasoning after {flight.tokens:,} tokens"
        else:
            flight.answer = "right" if expect.matches(answer) else "wrong"
            flight.said = f"it said {clean(answer, 150)!r}"

    def _take_token(self, flight: Flight, text: str) -> None:
        most = flight.sent.max_tokens + SPARE_CHUNKS
        flight.words += bool(text)
        if len(flight.pieces) >= 2 * most or flight.words > most:
            raise Refusal(Outcome.FAILED, "the reply runs on past max_tokens")
        now = self._clock.now()
        flight.pieces.append(text)
        flight.tokens = min(len(flight.pieces), flight.sent.max_tokens)
        flight.first_token_at = now if flight.first_token_at is None else flight.first_token_at
        if now - flight.reported_at >= 0.5:
            flight.reported_at = now
            self._report(CanaryToken(now, flight.sent.engine))


async def _events(response: httpx.Response, limit: int) -> AsyncIterator[dict[str, Any]]:
    """Server-sent events, or the whole body where the server answered without streaming."""
    rest, plain = b"", []
    async for chunk in chunks(response, limit):
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                yield parse(line[5:])
            elif line:
                plain.append(line)
    yield parse(rest[5:] if rest.startswith(b"data:") else b"".join([*plain, rest]))
