"""A simulated sglang-router: it takes its workers in turn, and shuts out one that keeps refusing."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .reply import Reply, json_reply

if TYPE_CHECKING:
    from .server import Simulator

OPENS_AFTER = 10  # replies in a row that are not 2xx
STAYS_OPEN = 60
TRIES = 5  # for a request that gets a 5xx
Forward = Callable[["Simulator", str, str, Mapping[str, str], bytes], Awaitable[Reply]]


@dataclass
class Breaker:
    failures: int = 0
    open_until: float = 0


@dataclass
class Router:
    workers: list["Simulator"]
    lists: str = "unknown"  # as it does for workers that it cannot ask. Several names are separated by commas
    refusal: tuple[int, str] | None = None  # for every request; status 0 is no reply at all
    unrouted: tuple[str, ...] = ()  # models for which it has lost its workers
    urls: tuple[str, ...] | None = ("http://worker:8000",)  # of its workers; None if it does not say
    breakers: dict[int, Breaker] = field(default_factory=dict)
    _turn: int = 0

    async def answer(self, forward: Forward, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        if method == "POST":
            return await self._refuse(body) or await self._route(forward, path, headers, body)
        match path:
            case "/v1/models":
                return json_reply(
                    {"object": "list", "data": [{"id": n, "owned_by": "local"} for n in self.lists.split(",")]}
                )
            case "/liveness" | "/health":
                return Reply(200, b"OK", "text/plain")
            case "/readiness":
                return json_reply({"status": "ready", "healthy_workers": len(self._available())})
            case "/workers" if self.urls is not None:
                return json_reply({"workers": [{"url": url} for url in self.urls]})
            case "/engine_metrics":
                return await forward(self.workers[0], "GET", "/metrics", {}, b"")
        return Reply(404)

    async def _refuse(self, body: bytes) -> Reply | None:
        if json.loads(body).get("model") in self.unrouted:
            return json_reply({"error": {"message": "No available workers"}}, 503)
        if self.refusal and not self.refusal[0]:
            await asyncio.Event().wait()
        return json_reply({"error": {"message": self.refusal[1]}}, self.refusal[0]) if self.refusal else None

    def _available(self) -> list[int]:
        now = asyncio.get_running_loop().time()
        return [n for n in range(len(self.workers)) if self.breakers.setdefault(n, Breaker()).open_until <= now]

    async def _route(self, forward: Forward, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        reply = Reply(503, json.dumps({"error": {"message": "No available workers"}}).encode())
        for _ in range(TRIES):
            own = [n for n, worker in enumerate(self.workers) if worker.model == json.loads(body).get("model")]
            available = [n for n in self._available() if n in own or not own]
            if not available:
                break
            self._turn += 1
            number = available[self._turn % len(available)]
            worker = self.workers[number]
            reply = await forward(worker, "POST", path, headers, body) if worker.listening else Reply(500)
            self._count(self.breakers[number], reply.status)
            if reply.status < 500:
                break
        return reply

    def _count(self, breaker: Breaker, status: int) -> None:
        breaker.failures = 0 if status == 200 else breaker.failures + 1
        if breaker.failures >= OPENS_AFTER:
            breaker.open_until = asyncio.get_running_loop().time() + STAYS_OPEN
