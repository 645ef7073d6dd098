"""Five detectors watching the same engines, and the moments at which each raised its alarm."""

import asyncio
import contextlib
import json
import time
from collections import defaultdict

import httpx

from tests.benchmarks.peers import blackbox, probe_job, prometheus
from tests.real.parts import alerts, pager, watchdog
from vllm_watchdog.probes.metrics import read_page

DETECTORS = ("vllm-watchdog", "/health", "blackbox chat", "Prometheus rule", "Dynamo stand-in")
GRACE = 20  # for an alarm raised during the load to clear
RULES = [
    {"alert": "blackbox chat", "expr": "probe_success == 0", "for": "15s"},
    {
        "alert": "Prometheus rule",
        "expr": "vllm:num_requests_running > 0 and rate(vllm:generation_tokens_total[30s]) == 0",
    },
    {"alert": "Prometheus rule", "expr": 'up{job="vllm"} == 0', "for": "15s"},
]


def request_for(route, model):
    if "embeddings" in route:
        return {"model": model, "input": "Hi"}
    prompt = {"messages": [{"role": "user", "content": "Hi"}]} if "chat" in route else {"prompt": "Hi"}
    return {"model": model, "max_tokens": 1, **prompt}


class Contest:
    """`engines` maps a name to the url, route and model that each detector is given for it."""

    def __init__(self, engines):
        self.engines = engines
        self._alarms = defaultdict(list)
        self._up_since, self._loaded = {}, set()

    def first_alarm(self, detector, name, since):
        times = self._alarms[detector, name]
        if detector == "vllm-watchdog":
            times = [
                alert.at
                for alert in alerts(self._posts, severities=("warning", "critical"))
                if alert.labels["target"] == name
            ]
        return next((round(at - since, 1) for at in times if at >= since), None)

    def _alarm(self, detector, name):
        """Every peer gets the grace that a startup probe gives."""
        if name in self._up_since and time.monotonic() - self._up_since[name] > GRACE * (name in self._loaded):
            self._alarms[detector, name].append(time.monotonic())

    def calm(self):
        """Whether no detector has an alarm up."""
        latest = max((times[-1] for times in self._alarms.values() if times), default=0)
        kinds = ("warning", "critical")
        open_ = len(alerts(self._posts, severities=kinds)) - len(alerts(self._posts, "resolved", severities=kinds))
        return not open_ and time.monotonic() - latest > 4

    @contextlib.asynccontextmanager
    async def running(self, folder):
        """`url` takes the name of a detector, so that each can have its own copy of an engine."""
        modules = {
            name: {
                "prober": "http",
                "timeout": "10s",
                "http": {
                    "method": "POST",
                    "headers": {"Content-Type": "application/json"},
                    "body": json.dumps(request_for(engine["route"], engine["model"])),
                },
            }
            for name, engine in self.engines.items()
        }
        with contextlib.ExitStack() as stack:
            hook, exporter = stack.enter_context(pager()), stack.enter_context(blackbox(folder, modules))
            self._posts = hook.posts
            groups = [
                {"targets": [e["url"]("Prometheus rule")[7:]], "labels": {"case": n}} for n, e in self.engines.items()
            ]
            jobs = [{"job_name": "vllm", "static_configs": groups}]
            for name, engine in self.engines.items():
                group = [{"targets": [engine["url"]("blackbox chat") + engine["route"]], "labels": {"case": name}}]
                jobs.append(probe_job(name, name, exporter, group, scrape_interval="11s", scrape_timeout="11s"))
            server = await asyncio.to_thread(stack.enter_context, prometheus(folder, jobs, RULES))
            targets = [
                {"name": n, "url": e["url"]("vllm-watchdog"), **e.get("settings", {})} for n, e in self.engines.items()
            ]
            settings = {"targets": targets, "receivers": [{"type": "webhook", "url": hook.url}]}
            await asyncio.to_thread(stack.enter_context, watchdog(folder, settings))
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            async with httpx.AsyncClient(trust_env=False, limits=limits) as client:
                work = [probe(client, name) for name in self.engines for probe in (self._health, self._dynamo)]
                tasks = [asyncio.create_task(each) for each in (*work, self._read_alerts(server))]
                try:
                    yield
                finally:
                    crashed = [task.exception() for task in tasks if task.done()]
                    for task in tasks:
                        task.cancel()
                    await asyncio.wait(tasks)
                    assert not crashed

    async def _read_alerts(self, server):
        while True:
            for found in await asyncio.to_thread(server.query, 'ALERTS{alertstate="firing"}'):
                self._alarm(found["metric"]["alertname"], found["metric"]["case"])
            await asyncio.sleep(0.5)

    async def _started(self, client, name, url):
        """Wait for the model to load, as a startup probe does."""
        while True:
            with contextlib.suppress(httpx.HTTPError):
                await client.get(f"{url}/health")
                return self._up_since.setdefault(name, time.monotonic())
            self._loaded.add(name)
            await asyncio.sleep(1)

    async def _health(self, client, name):
        """Every 5 s, with a 5 s timeout; three failures in a row."""
        await self._started(client, name, self.engines[name]["url"]("/health"))
        failures = 0
        while True:
            began, failures = time.monotonic(), failures + 1
            with contextlib.suppress(httpx.HTTPError):
                failures *= not (
                    await client.get(self.engines[name]["url"]("/health") + "/health", timeout=5)
                ).is_success
            if failures >= 3:
                self._alarm("/health", name)
            await asyncio.sleep(began + 5 - time.monotonic())

    async def _dynamo(self, client, name):
        """After 10 s without output from the engine, one request with a 3 s timeout. It needs no key."""
        engine = self.engines[name]
        url = engine["url"]("Dynamo stand-in")
        await self._started(client, name, url)
        heard_at, total = time.monotonic(), None
        while True:
            await asyncio.sleep(1)
            # Dynamo sees the output inside the worker; from outside, the token counters are the nearest thing.
            with contextlib.suppress(httpx.HTTPError):
                page = read_page((await client.get(url + "/metrics", timeout=1)).content, 0, 0)
                before, total = total, sum(r.generation_tokens + r.prompt_tokens for r in page.engines.values())
                heard_at = time.monotonic() if before != total else heard_at
            if time.monotonic() - heard_at >= 10:
                passed = False
                with contextlib.suppress(httpx.HTTPError):
                    body = request_for(engine["route"], engine["model"])
                    passed = (await client.post(url + engine["route"], json=body, timeout=3)).status_code < 500
                heard_at = time.monotonic()
                if not passed:
                    self._alarm("Dynamo stand-in", name)
