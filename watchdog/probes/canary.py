"""A completion of a few tokens. It finds the model and the route by itself, and asks for nothing that could compile."""

import asyncio
import random
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

from .. import policy
from ..config import Target
from ..deployments import Way
from ..observations import CanaryEnded, CanarySent, Observation, Outcome
from ..redact import clean
from .client import OK
from .flight import Flight
from .http import NETWORK_ERRORS, BadReply, CutOff, explain
from .prober import Prober
from .replies import Refusal
from .tasks import CHAT, PROMPT, TASKS, silence

GAVE_UP_AFTER = 10  # an error after so long a wait comes from a proxy that tired of the queue
HELD_BACK = (
    " No more are sent, since refusals can open a gateway's circuit breakers. They resume when its models or these"
    " settings change, or after vllm-watchdog relearn."
)


def _ignore(observation: Observation) -> None:
    pass


class Canary:
    def __init__(self, prober: Prober, target: Target, report: Callable[[Observation], None]) -> None:
        self._client = prober.client
        self._identity = prober.identity
        self._models = prober.models
        self._target = target
        self._report = report
        self._last_refusal: Refusal | None = None
        self.budget = policy.RefusalBudget()
        self.route: str | None = None  # the one that has worked
        self._routes: dict[str, str] = {}  # the same for each of a gateway's models, which may be of other kinds
        self._routes_of = self._identity.profile
        self._destinations = prober.destinations
        self._aims_by_number = False
        self._failures: Counter[str] = Counter()  # by model. After each, the next of its deployments is asked
        self.tokens_spent = 0

    def begin_process(self) -> None:
        if self._routes_of is not self._identity.profile:
            self._routes_of = self._identity.profile
            self.route, self._routes = None, {}
        self._aims_by_number = False
        self.budget.refill()
        self._identity.setup.nameless = False

    async def fly(self, sent: CanarySent) -> None:
        expect = self._target.expect if sent.question else None
        flight = Flight(sent, sent.aim, expect, self._client.now, _ignore if sent.turn else self._report)
        try:
            async with asyncio.timeout(policy.TURN_PATIENCE if sent.turn else None):
                outcome, detail, replied = await self._attempt(flight)
        except TimeoutError:
            outcome, detail, replied = Outcome.LOST, f"no answer within {policy.TURN_PATIENCE} s", False
        now = self._client.now()
        if outcome is Outcome.FAILED and flight.first_token_at is None and now - sent.at > GAVE_UP_AFTER:
            outcome = Outcome.LOST
        adapter = outcome is Outcome.FAILED and replied and not sent.turn and await self._asks_for_an_adapter()
        self.tokens_spent += flight.tokens
        if outcome is not Outcome.PASSED and sent.model in (self._identity.ways or {}):
            self._failures[sent.model] += 1
        result = OK if outcome is Outcome.PASSED else outcome
        self._client.note(
            "turn" if sent.turn else "canary", sent.at, "wrong_answer" if flight.answer == "wrong" else result, detail
        )
        self._report(
            CanaryEnded(
                at=now,
                engine=sent.engine,
                outcome=outcome,
                detail=detail,
                tokens=flight.tokens,
                prompt_tokens=flight.prompt_tokens,
                first_token_after=None if flight.first_token_at is None else flight.first_token_at - sent.at,
                backup=sent.backup,
                replied=replied,
                answer=flight.answer,
                requests=flight.requests,
                adapter=adapter,
                model=sent.model,
                turn=sent.turn,
            )
        )

    async def _asks_for_an_adapter(self) -> bool:
        if not self._target.model or self._identity.profile.is_gateway:
            return False
        if not self._models.names:
            await self._models.sweep()
        return self._target.model in self._models.names[1:]

    async def _attempt(self, flight: Flight) -> tuple[Outcome, str, bool]:
        """The outcome, its words, and whether the server replied in full."""
        try:
            await self._for_some_model(flight)
        except Refusal as refused:
            return self._meaning(refused), self._words(refused), True
        except BadReply as bad:
            return Outcome.FAILED if isinstance(bad, CutOff) else Outcome.BAD_ENDPOINT, f"it gives {bad}", False
        except NETWORK_ERRORS as error:
            fault, detail = explain(error)
            return Outcome.FAILED if fault else Outcome.BAD_ENDPOINT, detail, False
        if flight.oddness:
            return Outcome.ODD, flight.oddness, True
        return Outcome.PASSED, flight.said or f"{self.route} answered", True

    def _meaning(self, refused: Refusal) -> Outcome:
        busy = refused.outcome is Outcome.FAILED and re.search(self._identity.profile.busy, refused.detail)
        return Outcome.BUSY if busy else refused.outcome

    def _words(self, refused: Refusal) -> str:
        detail = refused.detail
        if refused.outcome is Outcome.UNAUTHORIZED:
            detail += "; the API key is missing or wrong."
        if refused.outcome in policy.REFUSALS and not self._within_budget():
            detail = detail.removesuffix(".") + "." + HELD_BACK
        return detail

    def _within_budget(self) -> bool:
        return self.budget.allows(self._identity.profile, self._models.names)

    async def _for_some_model(self, flight: Flight) -> None:
        profile = self._identity.profile
        fixed = (
            flight.sent.model
            if flight.sent.turn
            else policy.fixed_model(profile, self._target.model) or flight.sent.model
        )
        model = fixed or (self._models.names or await self._models.refresh())[0]
        try:
            await self._on_some_route(flight, model)
            return
        except Refusal as refused:
            if refused.outcome is not Outcome.UNKNOWN_MODEL:
                raise
        served = await self._models.refresh()
        if not fixed and served[0] != model:
            await self._on_some_route(flight, served[0])
        elif model == policy.NO_NAME:
            self._identity.setup.nameless = True
            raise Refusal(Outcome.WITHDRAWN, "it takes no request without a model's name")
        else:
            names = clean(", ".join(served), 200)
            listing = f"; it serves {names}" if names else ""
            raise Refusal(Outcome.UNKNOWN_MODEL, f"the model {clean(model, 100)!r} is not served{listing}.")

    async def _on_some_route(self, flight: Flight, model: str) -> None:
        refusals: dict[str, Refusal] = {}
        profile = self._identity.profile
        proven = self._routes.get(model) if profile.is_gateway else self.route
        routes = [proven] if proven and flight.sent.turn else policy.routes_to_try(profile, list(TASKS), proven)
        for route in self._fitting_routes(model) or routes:
            try:
                await self._on_route(flight, route, model)
            except Refusal as refused:
                if refused.outcome is not Outcome.BAD_ENDPOINT:
                    raise
                refusals[route] = refused
            else:
                self.route = route
                if profile.is_gateway:
                    self._routes[model] = route
                return
        route = min(refusals, key=lambda route: refusals[route].status == 404)  # a missing route tells least
        raise Refusal(Outcome.BAD_ENDPOINT, f"{route} answers {refusals[route].detail}")

    def _fitting_routes(self, model: str) -> list[str]:
        """Return the one route for a gateway's model, where that is known or where trying others would do harm."""
        way = (self._identity.ways or {}).get(model, Way())
        if not self._identity.profile.punishes_trials:
            return [way.route] if way.route and self._identity.profile.is_gateway else []
        said = (each.route for each in self._destinations.found or () if each.name == model)
        if route := way.route or next(filter(None, said), ""):
            return [route]
        if model == self._target.model or (self._target.models != "all" and model in self._target.models):
            return [CHAT]
        raise Refusal(Outcome.WITHDRAWN, f"the kind of request that {clean(model, 100)!r} takes is not known")

    async def _on_route(self, flight: Flight, route: str, model: str) -> None:
        """vLLM's Rust front end takes a rank's own number, and the Python one its place among the server's ranks."""
        aims: list[int | None] = [None]
        if flight.aim is not None:
            own_number = int(flight.sent.engine)
            aims[:0] = dict.fromkeys([own_number] if self._aims_by_number else [flight.aim, own_number])
        for flight.aim in aims:
            try:
                await self._request(flight, route, model)
            except Refusal as refused:
                if flight.aim is None or not re.search("data.parallel.rank", refused.detail):
                    raise
            else:
                self._aims_by_number |= flight.aim not in (None, aims[0])
                return

    async def _request(self, flight: Flight, route: str, model: str) -> None:
        if not self._within_budget() and self._last_refusal:
            raise self._last_refusal.with_traceback(None)
        task = TASKS[route]
        headers = {"X-Request-Id": f"watchdog-{random.randbytes(16).hex()}"}
        if flight.aim is not None:
            headers["X-data-parallel-rank"] = str(flight.aim)
        audio = silence() if task.audio else None
        flight.requests += 1
        try:
            async with self._client.endpoint.post(route, self._body(flight, route, model), headers, audio) as response:
                await flight.read(response, task)
        except Refusal as refused:
            self.budget.spend(refused.outcome, proven=route == self._routes.get(model))
            self._last_refusal = Refusal(refused.outcome, refused.detail, refused.status)
            raise
        self.budget.refill()

    def _body(self, flight: Flight, route: str, model: str) -> dict[str, Any]:
        task = TASKS[route]
        aliases = (self._identity.ways or {}).get(model, Way()).aliases or (model,)
        body = {
            "model": aliases[self._failures[model] % len(aliases)],
            **task.body(flight.expect.prompt if flight.expect else PROMPT),
            **self._identity.profile.canary_body,
        }
        if not task.result:
            body |= {"max_tokens": flight.sent.max_tokens, "temperature": 0, "stream": True}
            if flight.sent.confirming and self._identity.profile.extras:
                body |= {"ignore_eos": True, "skip_special_tokens": False}
        return body
