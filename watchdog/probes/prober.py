"""The GET probes of one server, and a record of what each last said."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from ..clock import Clock
from ..observations import Fault, Health, NoAnswer, Outcome, Rest, Scrape, Version
from ..redact import clean
from .http import NETWORK_ERRORS, BadReply, Endpoint, explain
from .metrics import TOO_MANY, read_page
from .replies import Refusal, parse, refusal

QUICK = 4
DEEP_PATIENCE = 2
_RESTS = {"is_paused": "paused", "is_sleeping": "asleep"}
_GATEWAY_ERRORS = (502, 503, 504)


class Testimony(NamedTuple):
    at: float
    ok: bool
    seconds: float
    text: str


def _rests(status: int, reply: dict[str, Any]) -> bool:
    return refusal(status, reply).outcome is Outcome.RESTING


class Prober:
    def __init__(self, endpoint: Endpoint, clock: Clock) -> None:
        self.endpoint = endpoint
        self._clock = clock
        self.results: Counter[tuple[str, str]] = Counter()
        self.said: dict[str, Testimony] = {}
        self.models: list[str] = []
        self.page = b""  # the last good page, until somebody takes it
        self.warning = ""
        self._deep_health = False  # it may have /health_generate
        self._paused = False  # as that route last said
        self._absent: set[str] = set()

    def note(self, probe: str, started: float, result: str, text: str) -> None:
        now = self._clock.now()
        self.results[probe, result] += 1
        self.said[probe] = Testimony(now, result == "ok", now - started, text)

    def forget_routes(self) -> None:
        self._absent.clear()

    def silence(self, started: float) -> NoAnswer:
        self.note("metrics", started, Fault.TIMEOUT, "no reply")
        return NoAnswer(started, self._clock.now(), Fault.TIMEOUT, "it accepts connections and says nothing")

    async def scrape(self) -> Scrape | NoAnswer | Rest:
        started = self._clock.now()
        try:
            status, page = await self.endpoint.get("/metrics")
        except BadReply as bad:
            return self._unusable(started, f"/metrics gives {bad}")
        except NETWORK_ERRORS as error:
            fault, detail = explain(error)
            return self._no_answer(started, fault, detail) if fault else self._unusable(started, detail)
        if status in _GATEWAY_ERRORS:
            if _rests(status, parse(page)):
                return Rest(self._clock.now(), "paused")
            return self._no_answer(
                started, Fault.TIMEOUT if status == 504 else Fault.REFUSED, f"HTTP {status} from a proxy"
            )
        if status != 200:
            return self._unusable(started, f"/metrics answers HTTP {status}")
        scrape = read_page(page, started, self._clock.now())
        self.warning = f"{TOO_MANY}." if scrape.problem == TOO_MANY else ""
        if scrape.problem:
            return self._unusable(started, scrape.problem)
        self.page = page
        self.note("metrics", started, "ok", "engine series found" if scrape.engines else "no engine series")
        return scrape

    def _unusable(self, started: float, problem: str) -> Scrape:
        self.note("metrics", started, "bad_reply", problem)
        return Scrape(started, self._clock.now(), {}, problem=problem)

    def _no_answer(self, started: float, fault: Fault, detail: str) -> NoAnswer:
        self.note("metrics", started, fault, detail)
        return NoAnswer(started, self._clock.now(), fault, detail)

    async def _ask(self, path: str) -> tuple[int, bytes]:
        """Status 0 stands for no usable reply."""
        try:
            async with asyncio.timeout(QUICK):
                return await self.endpoint.get(path)
        except (BadReply, *NETWORK_ERRORS):
            return 0, b""

    async def health(self) -> list[Health | Rest]:
        """Ask /health_generate where it exists, since it also reaches each rank and shows a pause."""
        started, deep = self._clock.now(), self._deep_health and "health_generate" not in self._absent
        status, body = await self._ask(f"/health_generate?timeout_s={DEEP_PATIENCE}" if deep else "/health")
        reply, now = parse(body), self._clock.now()
        if deep and 400 <= status < 500:
            self._absent.add("health_generate")
            return await self.health()
        why = clean(str(reply.get("reason", "")), 40) if deep else ""
        text = f"HTTP {status}{f' ({why})' * bool(why)}" if status else "no reply"
        self.note("health", started, "ok" if status == 200 else "failed", text)
        if status in (0, 502, 504) or (status == 503 and (b"upstream" in body or _rests(status, reply))):
            return []
        was_paused, self._paused = self._paused, why == "sleeping"
        if self._paused:
            return [Rest(now, "paused")]
        stuck: tuple[str, ...] | None = None
        ranks = reply.get("engine_ranks")
        if deep and status == 200:
            stuck = ()
        elif why in ("probe_timeout", "probe_failed") and isinstance(ranks, list):
            stuck = tuple(str(rank) for rank in ranks[:1024] if isinstance(rank, int))
        health = Health(now, status not in (500, 503) or stuck is not None, text, stuck, now - started)
        return [Rest(now, ""), health] if was_paused else [health]

    async def version(self) -> Version | None:
        status, body = await self._ask("/version")
        version = parse(body).get("version") if status == 200 else None
        if not isinstance(version, str):
            return None
        # Other servers give that route other meanings. A build from source calls itself 0.1.
        minor = re.match(r"0\.(\d{1,4})\.", version)
        self._deep_health = minor is not None and not 1 < int(minor[1]) < 35
        return Version(self._clock.now(), clean(version, 40))

    def rest_routes(self, sleep_gauge: bool) -> list[str]:
        return [key for key in _RESTS if key not in self._absent and not (sleep_gauge and key == "is_sleeping")]

    async def rest(self, routes: list[str]) -> Rest | None:
        """Ask whether it was stopped on purpose. No reply is not a yes: these routes hang with the engine."""
        answered = False
        for key in routes:
            status, body = await self._ask(f"/{key}")
            if not status or status >= 500:
                return None
            value = parse(body).get(key)
            if value is True:
                return Rest(self._clock.now(), _RESTS[key])
            answered = answered or value is False
            if value is not False:
                self._absent.add(key)
        return Rest(self._clock.now(), "") if answered else None

    async def list_models(self) -> list[str]:
        """The models served, base models first. Raises Refusal, BadReply or a network error."""
        started = self._clock.now()
        try:
            status, body = await self.endpoint.get("/v1/models")
            reply = parse(body)
            if status != 200:
                refused = refusal(status, reply)
                raise Refusal(refused.outcome, f"/v1/models answers {refused.detail}")
            listed = reply.get("data")
            models = [m for m in listed if isinstance(m, dict) and m.get("id")] if isinstance(listed, list) else []
            if not models:
                raise Refusal(Outcome.BAD_ENDPOINT, "/v1/models does not answer with a list of models")
        except (Refusal, BadReply, *NETWORK_ERRORS) as error:
            self.note("models", started, "failed", str(error) if isinstance(error, Refusal | BadReply) else "no reply")
            raise
        ordered = sorted(models, key=lambda model: bool(model.get("parent")))[:100]
        self.models = [str(model["id"])[:1000].encode(errors="replace").decode() for model in ordered]
        self.note("models", started, "ok", clean(", ".join(self.models)))
        return self.models

    async def sweep_models(self) -> None:
        with suppress(Refusal, BadReply, *NETWORK_ERRORS):
            async with asyncio.timeout(QUICK):
                await self.list_models()
