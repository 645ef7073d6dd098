"""Asks a server about its health, its version, its sleep and its models, as far as its profile allows."""

import asyncio
import re
from contextlib import suppress

from ..clock import Clock
from ..config import Target
from ..observations import Health, Outcome, Rest, Version
from ..redact import clean
from .http import NETWORK_ERRORS, BadReply, Connections
from .recognition import listed_in
from .replies import Refusal, parse, refusal
from .scraper import QUICK, Scraper, rests

DEEP_PATIENCE = 2
_RESTS = {"is_paused": "paused", "is_sleeping": "asleep"}


class Prober(Scraper):
    def __init__(self, target: Target, connections: Connections, clock: Clock) -> None:
        super().__init__(target, connections, clock)
        self._deep_health = False  # it may have /health_generate
        self._paused = False  # as that route last said
        self._absent: tuple[str, ...] = ()
        self._passed = 0  # canaries, before this process

    def forget_routes(self) -> None:
        self._absent = ()
        self._passed = self.results["canary", "ok"]

    async def health(self) -> list[Health | Rest]:
        """Ask /health_generate where it exists, since it also reaches each rank and shows a pause."""
        if not self.profile.health or (
            self.profile.health == "at_start" and self.results["canary", "ok"] > self._passed
        ):
            return []
        started, deep = self._clock.now(), self._deep_health and "health_generate" not in self._absent
        status, body = await self._ask(f"/health_generate?timeout_s={DEEP_PATIENCE}" if deep else "/health")
        reply, now = parse(body), self._clock.now()
        if deep and 400 <= status < 500:
            self._absent += ("health_generate",)
            return await self.health()
        why = clean(str(reply.get("reason", "")), 40) if deep else ""
        text = f"HTTP {status}{f' ({why})' * bool(why)}" if status else "no reply"
        self.note("health", started, "ok" if status == 200 else "failed", text)
        if status in (0, 502, 504) or (status == 503 and (b"upstream" in body or rests(status, reply))):
            return []
        if status == 503 and re.search(self.profile.loading, body[:1000].decode(errors="replace")):
            return [Health(now, True, text, loading=True)]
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
        status, body = await self._ask("/version") if "version" in self.profile.routes else (0, b"")
        version = parse(body).get("version") if status == 200 else None
        if not isinstance(version, str):
            return None
        # Other servers give that route other meanings. A build from source calls itself 0.1.
        minor = re.match(r"0\.(\d{1,4})\.", version)
        self._deep_health = minor is not None and not 1 < int(minor[1]) < 35
        return Version(self._clock.now(), clean(version, 40))

    def rest_routes(self, sleep_gauge: bool) -> list[str]:
        known = (key for key in self.profile.routes if key in _RESTS and key not in self._absent)
        return [key for key in known if not (sleep_gauge and key == "is_sleeping")]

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
                self._absent += (key,)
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
            if not (models := listed_in(reply)):
                raise Refusal(Outcome.BAD_ENDPOINT, "/v1/models does not answer with a list of models")
        except (Refusal, BadReply, *NETWORK_ERRORS) as error:
            self.note("models", started, "failed", str(error) if isinstance(error, Refusal | BadReply) else "no reply")
            raise
        self._keep_models(models)
        self.note("models", started, "ok", clean(", ".join(self.models)))
        if not self.models:
            raise Refusal(Outcome.RESTING, "no model is loaded")
        return self.models

    async def sweep_models(self) -> None:
        self.recognised &= self.identified
        if self.profile.reader == "loaded":
            return
        with suppress(Refusal, BadReply, *NETWORK_ERRORS):
            async with asyncio.timeout(QUICK):
                await self.list_models()
