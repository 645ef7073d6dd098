"""Reads whether a server is there and how far its work has come, in the way that its kind allows."""

import asyncio
from typing import Any, NamedTuple

from ..config import Target
from ..observations import Fault, NoAnswer, Rest, Scrape
from .client import OK, QUICK, Away, Client, Paused
from .connections import Connections
from .http import NETWORK_ERRORS, BadReply, Endpoint, explain
from .metrics import TOO_MANY, read_page
from .models import Models
from .recognition import Identity, listed_in
from .replies import parse
from .slots import Slots

GAUGES_VANISH = (
    "The gauges are missing from some reads, so the load is estimated. Ray before 2.57 clears them at each read,"
    " and then Prometheus loses those that the watchdog gets: upgrade Ray, or leave out metrics_url."
)


class _Shape(NamedTuple):
    status: int
    owner: object  # of the first model listed
    has_series: bool


class _Page(NamedTuple):
    endpoint: Endpoint
    path: str


def _page_elsewhere(target: Target, own: Endpoint, connections: Connections) -> _Page | None:
    """Where `metrics_url` is read. The server's key and headers go to no other host or port."""
    url = target.metrics_url
    if url is None:
        return None
    if (path := url.removeprefix(own.url)).startswith("/"):
        return _Page(own, path)
    origin = "/".join(url.split("/")[:3])
    same_origin = f"{own.url}/".startswith(f"{origin}/")
    settings = target if same_origin else Target(url=origin, ca_file=target.ca_file)
    return _Page(Endpoint(settings.model_copy(update={"url": origin}), connections), url.removeprefix(origin))


class Scraper:
    def __init__(
        self, client: Client, identity: Identity, models: Models, target: Target, connections: Connections
    ) -> None:
        self._client = client
        self._identity = identity
        self._models = models
        self._wanted_model = target.model
        self._elsewhere = _page_elsewhere(target, client.endpoint, connections)
        self._slots: Slots | None = None
        self._page = b""
        self._shape: _Shape | None = None
        self._owner: object = None
        self._gauges_vanish = False
        self._warning = ""

    @property
    def remote_page(self) -> bool:
        return self._elsewhere is not None and self._elsewhere.endpoint is not self._client.endpoint

    @property
    def warning(self) -> str:
        return self._warning or (GAUGES_VANISH if self._gauges_vanish else "")

    def take_page(self) -> bytes:
        """Return the last good metrics page, and forget it."""
        page, self._page = self._page, b""
        return page

    def close(self) -> None:
        if self._slots:
            self._slots.close()

    def silence(self, started: float) -> NoAnswer:
        self._client.note("metrics", started, Fault.TIMEOUT, "no reply")
        return NoAnswer(started, self._client.now(), Fault.TIMEOUT, "it accepts connections and says nothing")

    async def scrape(self) -> Scrape | NoAnswer | Rest:
        started = self._client.now()
        try:
            if self._identity.asked:
                said = await self._read(started)
                if not self._is_another_server(said):
                    return said
                self._identity.ask_again(may_be_replaced=True)
            await self._recognise()
            if self._client.now() - started > QUICK:  # it has replied, and a second as slow would look like silence
                return self._without_series(started)
            on_trial = self._identity.unsure  # the next read may go to another route
            said = await self._read(started)
            if not on_trial:
                self._is_another_server(said)
            return said
        except Paused:
            return Rest(self._client.now(), "paused")
        except Away as away:
            return self._no_answer(started, away.fault, away.detail)
        except BadReply as bad:
            self._warning = f"/metrics gives {bad}, so only test requests are used."
            return self._unusable(started, f"/metrics gives {bad}")
        except NETWORK_ERRORS as error:
            fault, detail = explain(error)
            return self._no_answer(started, fault, detail) if fault else self._unusable(started, detail)

    async def _recognise(self) -> None:
        servers_seen = self._identity.servers_seen
        self._shape = None
        await self._identity.recognise()
        if self._identity.servers_seen != servers_seen:
            self._models.keep([])

    def _is_another_server(self, said: Scrape | Rest) -> bool:
        """Note the shape of a reply, and say whether the last server would not have given it."""
        if self._client.last_status not in (200, 404):
            return False
        old, new = (
            self._shape,
            _Shape(self._client.last_status, self._owner, isinstance(said, Rest) or bool(said.engines)),
        )
        self._shape = new
        has_lost_series = (
            old is not None and old.has_series and not new.has_series and bool(self._identity.profile.page)
        )
        return old is not None and (old[:2] != new[:2] or (has_lost_series and not self._elsewhere))

    async def _read(self, started: float) -> Scrape | Rest:
        profile = self._identity.profile
        if profile.reader == "slots" and (said := await self._read_slots(started)):
            return self._noted(said, started)
        if profile.reader == "loaded":
            return await self._read_loaded(started)
        if self._elsewhere:
            await self._client.get(profile.presence or "/v1/models")
            return await self._read_elsewhere(self._elsewhere, started)
        if profile.presence:
            await self._client.get(profile.presence)
            return self._noted(self._without_series(started), started)
        if profile.reader or not (profile.page or self._identity.unsure):
            _, body = await self._client.get("/v1/models")
            listed = listed_in(parse(body))
            self._owner = listed[0].get("owned_by") if listed else self._owner
            return self._by_models(listed, started) if listed else self._without_series(started)
        status, page = await self._client.get(profile.page or "/metrics")
        return self._by_page(status, page, started)

    async def _read_slots(self, started: float) -> Scrape | Rest | None:
        status, body = await self._client.get("/props")
        if status != 200:
            return None
        self._slots = self._slots or Slots(self._client.endpoint, self._client.now)
        if canary := self._client.said.get("canary"):
            self._slots.read_again_after(canary.at)
        return await self._slots.read(parse(body), self._identity.profile, started, self._identity.idle_gap)

    async def _read_loaded(self, started: float) -> Scrape | Rest:
        _, body = await self._client.get("/api/ps")
        loaded = parse(body).get("models")
        if not isinstance(loaded, list):
            return self._unusable(started, "/api/ps does not list the loaded models")
        names = [each.get("name") for each in loaded if isinstance(each, dict)]
        return self._by_models([{"id": name} for name in names if name], started)

    async def _read_elsewhere(self, elsewhere: _Page, started: float) -> Scrape:
        """Whatever happens there, the server itself has answered."""
        try:
            async with asyncio.timeout(QUICK / 2):
                status, page = await elsewhere.endpoint.get(elsewhere.path)
            scrape = self._by_page(status, page, started)
        except BadReply as bad:
            scrape = self._unusable(started, str(bad))
        except NETWORK_ERRORS as error:
            scrape = self._unusable(started, explain(error)[1])
        if not scrape.engines:
            self._warning = f"metrics_url gives no readings: {scrape.problem or 'it has no engine series'}."
        return scrape

    def _by_models(self, listed: list[dict[str, Any]], started: float) -> Scrape | Rest:
        """A server whose model is not loaded is asleep, since a canary would load it."""
        self._models.keep(listed)
        wanted = (self._wanted_model, f"{self._wanted_model}:latest")
        tells_of_it = self._identity.profile.reader or any(model["id"] in wanted for model in listed)
        if self._wanted_model and tells_of_it:
            loaded = any(name in wanted for name in self._models.names)
        else:
            loaded = bool(self._models.names)
        return self._noted(self._without_series(started) if loaded else Rest(self._client.now(), "asleep"), started)

    def _by_page(self, status: int, page: bytes, started: float) -> Scrape:
        profile = self._identity.profile
        scrape = read_page(page if status == 200 else b"", started, self._client.now(), profile)
        self._identity.learn_from_page(status, page, has_series=bool(scrape.engines))
        if status == 200 and self._identity.profile is not profile:
            scrape = read_page(page, started, scrape.at, self._identity.profile)
        self._warning = f"{TOO_MANY}." if scrape.problem is TOO_MANY else ""
        if scrape.problem or status != 200:
            return self._unusable(started, scrape.problem or f"/metrics answers HTTP {status}")
        if self._elsewhere:
            self._gauges_vanish |= not all(reading.has_load for reading in scrape.engines.values())
        self._page = page
        self._noted(scrape, started)
        return scrape

    def _without_series(self, started: float) -> Scrape:
        return Scrape(started, self._client.now(), {})

    def _noted(self, said: Scrape | Rest, started: float) -> Scrape | Rest:
        text = "asleep"
        if isinstance(said, Scrape):
            text = "engine series found" if said.engines else "no engine series"
        self._client.note("metrics", started, OK, text)
        return said

    def _unusable(self, started: float, problem: str) -> Scrape:
        self._client.note("metrics", started, "bad_reply", problem)
        return Scrape(started, self._client.now(), {}, problem=problem)

    def _no_answer(self, started: float, fault: Fault, detail: str) -> NoAnswer:
        self._client.note("metrics", started, fault, detail)
        self._identity.ask_again(may_be_replaced=fault is Fault.REFUSED)
        return NoAnswer(started, self._client.now(), fault, detail)
