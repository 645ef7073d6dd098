"""Asks /version, and /health or, where that version has it, /health_generate."""

from typing import Any

from ..observations import Health, Rest, Version
from ..redact import clean
from ..servers import Quirk, quirks_of
from .client import OK, Client, says, says_paused
from .recognition import Identity
from .replies import parse

GENERATE_PATIENCE = 2
MOST_RANKS = 1024
FAULT_ROUTES = ("/v1/fault_tolerance/status", "/fault_tolerance/status")  # the second before vLLM 0.34


class HealthProbe:
    def __init__(self, client: Client, identity: Identity) -> None:
        self._client = client
        self._identity = identity
        self._has_generate = False  # by its version
        self._generate_refused = False
        self._fault_routes = list(FAULT_ROUTES)  # that it may have
        self._paused = False  # as /health_generate last said
        self._passed_before = 0  # canaries, on earlier processes

    def begin_process(self) -> None:
        self._generate_refused = False
        self._fault_routes = list(FAULT_ROUTES)
        self._passed_before = self._client.results["canary", OK]

    async def version(self) -> Version | None:
        if "version" not in self._identity.profile.routes:
            return None
        status, body = await self._client.ask("/version")
        version = parse(body).get("version")
        if status != 200 or not isinstance(version, str):
            return None
        version = clean(version, 40)
        self._has_generate = Quirk.HEALTH_GENERATE in quirks_of(version)
        return Version(self._client.now(), version)

    @property
    def _allowed(self) -> bool:
        when = self._identity.profile.health
        if when != "at_start":
            return bool(when)
        # Such a /health generates a token, so it is as unsafe as a canary, and needless once one has passed.
        return not self._identity.hazard and self._client.results["canary", OK] == self._passed_before

    async def _ask_about_faults(self) -> Health | None:
        """Once a canary has failed, ask vLLM's fault tolerance whether it waits for an engine to be recovered."""
        canary = self._client.said.get("canary")
        if canary is None or canary.ok or "fault_tolerance" not in self._identity.profile.routes:
            return None
        for route in self._fault_routes:
            status, body = await self._client.ask(route)
            if status == 404:
                self._fault_routes = [each for each in self._fault_routes if each != route]
            elif isinstance(engines := parse(body).get("engines"), list):
                states = {str(engine.get("status")) for engine in engines if isinstance(engine, dict)}
                if faults := states & {"unhealthy", "diagnosing", "dead"}:
                    detail = f"its status is {' and '.join(sorted(faults))}"
                    return Health(self._client.now(), False, detail, recovering="dead" not in faults)
                break
        return None

    async def ask(self) -> list[Health | Rest]:
        if not self._allowed:
            return []
        if faulted := await self._ask_about_faults():
            return [faulted]
        started = self._client.now()
        generate = self._has_generate and not self._generate_refused
        path = f"/health_generate?timeout_s={GENERATE_PATIENCE}" if generate else "/health"
        status, body = await self._client.ask(path)
        if generate and 400 <= status < 500:
            self._generate_refused = True
            return await self.ask()
        reply = parse(body) if generate else {}
        why = clean(str(reply.get("reason", "")), 40)
        text = _describe(status, why)
        self._client.note("health", started, OK if status == 200 else "failed", text)

        now = self._client.now()
        if _not_the_engines_word(status, body):
            return []
        if status == 503 and says(self._identity.profile.loading, body):
            return [Health(now, True, text, loading=True)]
        was_paused = self._paused
        self._paused = why == "sleeping"
        if self._paused:
            return [Rest(now, "paused")]
        stuck = _stuck_ranks(status, reply) if generate else None
        alive = status not in (500, 503) or stuck is not None
        health = Health(now, alive, text, stuck, now - started)
        return [Rest(now, ""), health] if was_paused else [health]


def _describe(status: int, why: str) -> str:
    if not status:
        return "no reply"
    return f"HTTP {status} ({why})" if why else f"HTTP {status}"


def _not_the_engines_word(status: int, body: bytes) -> bool:
    return status in (0, 502, 504) or (status == 503 and (b"upstream" in body or says_paused(status, body)))


def _stuck_ranks(status: int, reply: dict[str, Any]) -> tuple[str, ...] | None:
    """Return the ranks that the reply calls stuck, or None if the reply does not say."""
    if status == 200:
        return ()
    ranks = reply.get("engine_ranks")
    if reply.get("reason") in ("probe_timeout", "probe_failed") and isinstance(ranks, list):
        return tuple(str(rank) for rank in ranks[:MOST_RANKS] if isinstance(rank, int))
    return None
