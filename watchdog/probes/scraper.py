"""Recognises a server and reads its progress, and keeps a record of what each probe last said."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from ..clock import Clock
from ..config import Target
from ..observations import Fault, NoAnswer, Outcome, Rest, Scrape, Server
from ..servers import Profile, profiles
from .http import NETWORK_ERRORS, BadReply, Connections, Endpoint, explain
from .metrics import TOO_MANY, author_of, read_page
from .recognition import by_greeting, by_owner, is_loaded, listed_in
from .replies import parse, refusal
from .slots import Slots
from .wire import NotHttp

QUICK = 4
_GATEWAY_ERRORS = (502, 503, 504)


class Testimony(NamedTuple):
    at: float
    ok: bool
    seconds: float
    text: str


class _Away(Exception):
    """A proxy has lost the server, or it is loading. Without a fault, it rests."""

    def __init__(self, fault: Fault | None, detail: str) -> None:
        self.fault, self.detail = fault, detail


def _elsewhere(target: Target, own: Endpoint, connections: Connections) -> tuple[Endpoint, str] | None:
    """Where `metrics_url` is read. The server's key and headers go to no other host or port."""
    url = target.metrics_url
    if url is None or url.removeprefix(own.url).startswith("/"):
        return (own, url.removeprefix(own.url)) if url else None
    origin = "/".join(url.split("/")[:3])
    plain = target if f"{own.url}/".startswith(f"{origin}/") else Target(url=origin, ca_file=target.ca_file)
    return Endpoint(plain.model_copy(update={"url": origin}), connections), url.removeprefix(origin)


@lru_cache(maxsize=256)
def _server(p: Profile, leave_idle: float, remote: bool) -> Server:
    lag = max(p.lag, profiles()["ray"].lag * remote)
    return Server(0, p.title, p.is_vllm, p.unit, lag, p.prefill, (leave_idle or p.leave_idle) if p.reader else 0)


def rests(status: int, reply: dict[str, Any]) -> bool:
    return refusal(status, reply).outcome is Outcome.RESTING


class Scraper:
    def __init__(self, target: Target, connections: Connections, clock: Clock) -> None:
        self.endpoint = Endpoint(target, connections)
        self._clock, self._setting, self._model = clock, target.server, target.model
        self._elsewhere = _elsewhere(target, self.endpoint, connections)
        self.profile = profiles()["vllm" if target.server == "auto" else target.server]
        self.recognised = self.identified = False  # it was asked; and it showed its kind
        self.leave_idle = target.canary_idle_interval * ("canary_idle_interval" in target.model_fields_set)
        self.results: Counter[tuple[str, str]] = Counter()
        self.said: dict[str, Testimony] = {}
        self.models: list[str] = []
        self.page = b""  # the last good page, until somebody takes it
        self.warning = ""
        self.misnamed = ""
        self._unsure = False  # nothing has shown its kind, so its page is to be tried
        self._slots: Slots | None = None

    def close(self) -> None:
        if self._slots:
            self._slots.close()

    def server(self) -> Server:
        remote = bool(self._elsewhere and self._elsewhere[0] is not self.endpoint)
        return _server(self.profile, self.leave_idle, remote)

    def note(self, probe: str, started: float, result: str, text: str) -> None:
        now = self._clock.now()
        self.results[probe, result] += 1
        self.said[probe] = Testimony(now, result == "ok", now - started, text)

    def silence(self, started: float) -> NoAnswer:
        self.note("metrics", started, Fault.TIMEOUT, "no reply")
        return NoAnswer(started, self._clock.now(), Fault.TIMEOUT, "it accepts connections and says nothing")

    async def scrape(self) -> Scrape | NoAnswer | Rest:
        started = self._clock.now()
        try:
            if not self.recognised:
                await self._recognise()
                if self._clock.now() - started > QUICK:  # a reply, and a second as slow would look like silence
                    return Scrape(started, self._clock.now(), {})
            return await self._read(started)
        except _Away as away:
            if away.fault is None:
                return Rest(self._clock.now(), "paused")
            return self._no_answer(started, away.fault, away.detail)
        except BadReply as bad:
            return self._unusable(started, f"/metrics gives {bad}")
        except NETWORK_ERRORS as error:
            fault, detail = explain(error)
            return self._no_answer(started, fault, detail) if fault else self._unusable(started, detail)

    async def _get(self, path: str) -> tuple[int, bytes]:
        status, body = await self.endpoint.get(path)
        if status in _GATEWAY_ERRORS:
            if rests(status, parse(body)):
                raise _Away(None, "")
            loads = re.search(Profile.loading, body[:1000].decode(errors="replace"))
            detail = "it is loading its model" if loads else f"HTTP {status} from a proxy"
            raise _Away(Fault.TIMEOUT if status == 504 else Fault.REFUSED, detail)
        return status, body

    async def _recognise(self) -> None:
        """If this hangs, the next try goes on without it. What tells nothing is asked again in the next sweep."""
        status, body, self.recognised = 0, b"", True
        with suppress(BadReply, NotHttp):
            status, body = await self.endpoint.get("/v1/models")
        if status in _GATEWAY_ERRORS and re.search(Profile.loading, body[:1000].decode(errors="replace")):
            raise _Away(Fault.REFUSED, "it is loading its model")
        found = by_owner(listed := listed_in(parse(body)))
        if found is None and status in (200, 404) and not self.identified:
            if listed and "owned_by" not in listed[0] and parse((await self._ask("/version"))[1]).get("version"):
                found = profiles()["vllm"]  # behind a proxy that trims the list
            found = found or by_greeting((await self._ask("/"))[1])
            self._unsure = found is None and self._setting == "auto"
        self._adopt(found)

    def _adopt(self, found: Profile | None) -> None:
        self.identified |= found is not None
        if found and self._setting in ("auto", found.kind):
            self.profile, self._unsure, self.misnamed = found, False, ""
        elif found and self._setting != "openai":
            self.misnamed = f"server is set to {self._setting}, but this is {found.title}. Set it to auto."

    async def _read(self, started: float) -> Scrape | Rest:
        profile = self.profile
        if profile.reader == "slots":
            status, body = await self._get("/props")
            self._slots = self._slots or Slots(self.endpoint, self._clock.now)
            if status == 200:
                return self._noted(await self._slots.read(parse(body), profile, started, self.leave_idle), started)
        if profile.reader == "loaded":
            listed = parse((await self._get("/api/ps"))[1]).get("models")
            if not isinstance(listed, list):
                return self._unusable(started, "/api/ps does not list the loaded models")
            names = [each.get("name") for each in listed if isinstance(each, dict)]
            return self._with_models([{"id": name} for name in names if name], started)
        if self._elsewhere or not (profile.page or self._unsure) or profile.reader:
            listed = listed_in(parse((await self._get("/v1/models"))[1]))
            if not self._elsewhere:
                return self._with_models(listed, started) if listed else Scrape(started, self._clock.now(), {})
            return await self._read_elsewhere(*self._elsewhere, started)
        return self._take_page(*await self._get(profile.page or "/metrics"), started)

    async def _read_elsewhere(self, endpoint: Endpoint, path: str, started: float) -> Scrape:
        """Whatever happens there, the server itself has answered."""
        try:
            async with asyncio.timeout(QUICK / 2):
                scrape = self._take_page(*await endpoint.get(path), started)
        except (BadReply, *NETWORK_ERRORS) as error:
            scrape = self._unusable(started, str(error) if isinstance(error, BadReply) else explain(error)[1])
        if not scrape.engines:
            self.warning = f"metrics_url gives no readings: {scrape.problem or 'it has no engine series'}."
        return scrape

    def _with_models(self, listed: list[dict[str, Any]], started: float) -> Scrape | Rest:
        """A canary would load a model that is not loaded."""
        self._keep_models(listed)
        wanted = (self._model, f"{self._model}:latest")
        known = self.profile.reader or any(model["id"] in wanted for model in listed)
        loaded = any(name in wanted for name in self.models) if self._model and known else self.models
        now = self._clock.now()
        return self._noted(Scrape(started, now, {}) if loaded else Rest(now, "asleep"), started)

    def _take_page(self, status: int, page: bytes, started: float) -> Scrape:
        scrape = read_page(page if status == 200 else b"", started, self._clock.now(), self.profile)
        if status == 200 and not scrape.engines and (author := author_of(page)) and author is not self.profile:
            self._adopt(author)
            scrape = read_page(page, started, scrape.at, self.profile)
        if self._unsure and not scrape.engines and status < 500:
            self.profile = profiles()["openai"]
        self._unsure, self.identified = self._unsure and status >= 500, self.identified or bool(scrape.engines)
        self.warning = f"{TOO_MANY}." if scrape.problem == TOO_MANY else ""
        if scrape.problem or status != 200:
            return self._unusable(started, scrape.problem or f"/metrics answers HTTP {status}")
        self.page = page
        self._noted(scrape, started)
        return scrape

    def _noted(self, said: Scrape | Rest, started: float) -> Scrape | Rest:
        found = "asleep" if isinstance(said, Rest) else "engine series found" if said.engines else "no engine series"
        self.note("metrics", started, "ok", found)
        return said

    def _unusable(self, started: float, problem: str) -> Scrape:
        self.note("metrics", started, "bad_reply", problem)
        return Scrape(started, self._clock.now(), {}, problem=problem)

    def _no_answer(self, started: float, fault: Fault, detail: str) -> NoAnswer:
        self.note("metrics", started, fault, detail)
        if fault is Fault.REFUSED or not self.identified:  # another kind may take the port
            self.recognised = False
        return NoAnswer(started, self._clock.now(), fault, detail)

    async def _ask(self, path: str) -> tuple[int, bytes]:
        """Status 0 stands for no usable reply."""
        try:
            async with asyncio.timeout(QUICK):
                return await self.endpoint.get(path)
        except (BadReply, *NETWORK_ERRORS):
            return 0, b""

    def _keep_models(self, listed: list[dict[str, Any]]) -> None:
        ordered = sorted(filter(is_loaded, listed), key=lambda model: bool(model.get("parent")))[:100]
        self.models = [str(model["id"])[:1000].encode(errors="replace").decode() for model in ordered]
