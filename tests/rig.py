"""The whole service, simulated engines and a pager, joined in memory on virtual time."""

import asyncio
import contextlib
import json
from types import SimpleNamespace

import httpx

from vllm_watchdog.alerts import Poster
from vllm_watchdog.clock import Clock
from vllm_watchdog.config import Config
from vllm_watchdog.probes import Connections
from vllm_watchdog.service import Service
from vllm_watchdog.service.reloader import Loaded
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.routes import answer
from vllm_watchdog.target.sources.pod_log import Cluster
from vllm_watchdog.web import create_app

EPOCH = 1_800_000_000  # Friday 2027-01-15 08:00 UTC
WEBHOOK = {"type": "webhook", "url": "http://127.0.0.1:1/hook"}
TOKEN = "token-for-changes"


def now():
    return asyncio.get_running_loop().time()


def virtual_clock(epoch=EPOCH):
    return Clock(now, lambda: epoch + now())


class Body(httpx.AsyncByteStream):
    def __init__(self, body):
        self._body = body

    async def __aiter__(self):
        if isinstance(self._body, bytes):
            yield self._body
        else:
            async for chunk in self._body:
                yield chunk

    async def aclose(self):
        if not isinstance(self._body, bytes):
            await self._body.aclose()


class Network(httpx.AsyncBaseTransport):
    """Hosts are simulators. `intercept` may answer a request in their place."""

    def __init__(self, sims):
        self.sims = sims
        self.intercept = None

    async def handle_async_request(self, request):
        await asyncio.sleep(0.002)
        if self.intercept and (response := await self.intercept(request)):
            return response
        sim = self.sims[request.url.host]
        if not sim.listening:
            raise httpx.ConnectError("") from ConnectionRefusedError(111, "Connection refused")
        reply = await answer(sim, request.method, request.url.path, request.headers, request.content)
        return httpx.Response(reply.status, headers={"content-type": reply.content_type}, stream=Body(reply.body))


class Pager(httpx.AsyncBaseTransport):
    def __init__(self):
        self.tried, self.got = [], []
        self.reply = None

    async def handle_async_request(self, request):
        post = SimpleNamespace(
            at=now(), url=request.url, path=request.url.path, body=json.loads(request.content or "{}")
        )
        self.tried.append(post)
        response = (self.reply and await self.reply(post)) or httpx.Response(200, json={"code": 0})
        if response.is_success:
            self.got.append(post)
        return response

    def at(self, path):
        return [post for post in self.got if post.path == path]

    def alerts(self, kind="firing", severity="critical"):
        return [
            SimpleNamespace(at=post.at, **post.body["alerts"][0])
            for post in self.at("/hook")
            if post.body["notification_reason"] == kind and post.body["commonLabels"]["severity"] == severity
        ]


class Rig:
    def __init__(self, *sims, target=None, reloader=None, **settings):
        self.sims = {f"e{number}": sim for number, sim in enumerate(sims or [Simulator()])}
        self.sim = self.sims["e0"]
        self.network, self.pager, self._reloader = Network(self.sims), Pager(), reloader
        targets = [{"name": name, "url": f"http://{name}:8000", **(target or {})} for name in self.sims]
        self.settings = {"targets": targets, "receivers": [WEBHOOK], "api_token": TOKEN, **settings}
        self.seen = []

    def loaded(self):
        return self._reloader.load() if self._reloader else Loaded(Config.model_validate(self.settings), None)

    async def __aenter__(self):
        for sim in self.sims.values():
            sim.start()
        await self.start()
        return self

    async def __aexit__(self, *error):
        await self.stop()
        for sim in self.sims.values():
            sim.stop()

    async def start(self):
        self.service = Service(
            self.loaded(), self._reloader, virtual_clock(), Connections(self.network), Poster(self.pager)
        )
        self._running = contextlib.AsyncExitStack()
        await self._running.enter_async_context(self.service.running())
        self._web = None

    async def stop(self):
        await self._running.aclose()

    async def kill(self):
        """As SIGKILL does: whatever an orderly stop would write is lost."""
        folder = self.service.config.state_dir
        files = {path: path.read_bytes() for path in folder.glob("watchdog.db*")}
        await self.stop()
        for path in folder.glob("watchdog.db*"):
            path.unlink()
        for path, content in files.items():
            path.write_bytes(content)

    def reload(self, **settings):
        self.settings |= settings
        self.service.apply(self.loaded())

    @property
    def web(self):
        self._web = self._web or httpx.AsyncClient(
            transport=httpx.ASGITransport(create_app(self.service)),
            base_url="http://watchdog",
            headers={"Authorization": f"Bearer {TOKEN}"},
        )
        return self._web

    def place(self, pod, name="e0"):
        """Says which pod a target is. Its log is never read."""
        never = asyncio.Semaphore(0)
        self.service.targets.runners[name].sources.update_pod(pod, Cluster(None, None, never))

    async def acknowledge(self, name, note=""):
        await self.web.post(f"/api/v1/incidents/{self.service.book.open[name].id}/ack", json={"note": note})

    async def code(self, path):
        return (await self.web.get(path)).status_code

    @property
    def runner(self):
        return next(iter(self.service.targets.runners.values()))

    @property
    def watch(self):
        return self.runner.details()

    @property
    def verdict(self):
        return f"{self.runner.snapshot.verdict.state}/{self.runner.snapshot.verdict.reason}"

    @property
    def incidents(self):
        return self.service.book.newest_first()

    async def pass_(self, seconds):
        """Let time pass, noting each verdict."""
        end = now() + seconds
        while now() < end - 1e-6:
            await asyncio.sleep(min(0.25, end - now()))
            if self.service.fleet.roster.snapshots and (not self.seen or self.seen[-1][1] != self.verdict):
                self.seen.append((now(), self.verdict))

    async def bundle(self, folder, incident=None):
        reply = await self.web.get(f"/api/v1/incidents/{(incident or self.incidents[0]).id}/evidence")
        (folder / "incident.zip").write_bytes(reply.content)
        return folder / "incident.zip"

    def first(self, prefix, since):
        """Seconds from `since` until the verdict first began with `prefix`."""
        return next((at - since for at, seen in self.seen if at >= since and seen.startswith(prefix)), float("inf"))
