"""Plays a history to the whole service: simulated servers, a real store, kills, and replies that take up to 2 s.

It drives the service only through its settings and its routes.
"""

import asyncio
import json
import random
import re
import tempfile
from datetime import datetime
from pathlib import Path

import httpx

from tests.paging.properties import Heard, Run
from tests.paging.world import GATEWAY, RECEIVERS, successor
from tests.rig import EPOCH, Rig, now
from tests.virtual_time import run_virtually
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job
from vllm_watchdog.simulator.router import Router

EVENTS = 5  # in a drawn history
FLICKER = 7


class Site:
    def __init__(self, history, folder):
        self.history, self.run, self.listing = history, Run(), folder / "targets.json"
        self.engines = [each for each in history.servers if each.name != GATEWAY]
        self.rng, self.refusals, self.dropped = random.Random(history.seed), {}, []
        sims = {each.name: self.simulator(each) for each in self.engines}
        gateway = [each for each in history.servers if each.name == GATEWAY]
        if gateway:
            models = ",".join(sorted({each.model for each in self.engines}))
            sims[GATEWAY] = Simulator(router=Router(list(sims.values()), lists=models))
        self.rig = Rig(
            targets=[{"url": "gw:8000", "labels": {"node": each.node, "team": each.team}} for each in gateway],
            discovery=[{"type": "file", "path": self.listing, "defaults": {"models": ["lora"] * history.has_adapters}}],
            groups=history.groups,
            receivers=[{"type": "webhook", "url": f"127.0.0.1:1/{name}", "match": m} for name, m in RECEIVERS.items()],
            state_dir=folder / "state",
        )
        self.rig.sims.clear()
        self.rig.sims.update(sims)
        self.rig.network.intercept = self.take_a_while
        self.rig.pager.reply = self.answer
        self.write_listing()

    def simulator(self, server, **switches):
        return Simulator(model=server.model, adapters=("lora",) * self.history.has_adapters, **switches)

    def write_listing(self):
        listed = [each for each in self.engines if each.name not in self.dropped]
        groups = [{"targets": [f"{e.name}:8000"], "labels": {**e.labels, "model": ""}} for e in listed]
        self.listing.write_text(json.dumps(groups))

    async def take_a_while(self, request):
        await asyncio.sleep(self.rng.uniform(0, self.history.latency))

    async def answer(self, post):
        """The receiver acts on a notice at once, and its reply may be lost to a kill."""
        status = self.refusals.get(post.path[1:])
        if not status:
            self.run.heard.append(heard(post))
        await self.take_a_while(post)
        return httpx.Response(status or 200)

    async def play(self):
        async with self.rig:
            for at, kind, what in self.history.events:
                if at > now():
                    await asyncio.sleep(at - now() - 0.01)
                    await self.count()
                    await asyncio.sleep(at - now())
                await getattr(self, kind)(what)
        return self.run

    async def count(self):
        groups = (await self.rig.web.get("/api/v1/groups")).json()["groups"]
        metrics, page = [(await self.rig.web.get(path)).text for path in ("/metrics", "/")]
        for group in groups:
            name = group["name"]
            card = page.partition(f"<b>{name}</b>")[2].partition("</li>")[0]
            parts = re.findall(r"<p>(?:<b>(\w+):</b> )?(\d+)", card)
            in_front = "node=" not in name and not any(m["name"].startswith(GATEWAY) for m in group["members"])
            counts = {
                "api": sum(member["standing"] == "serving" for member in group["members"]),
                "metrics": int(re.search(rf'group="{name}",standing="serving"}} (\d+)', metrics)[1]),
                "page": sum(int(number) for title, number in parts if not (title == "gateway" and in_front)),
            }
            self.run.counts.append((now(), name.replace(":8000", ""), counts))

    # Events.

    async def look(self, _):
        pass

    async def kill(self, names):
        for name in names:
            self.rig.sims[name].kill()

    async def hang(self, names):
        for name in names:
            self.rig.sims[name].engine.freeze()

    async def break_adapter(self, names):
        for name in names:
            self.rig.sims[name].failing_adapters = ("lora",)

    async def mend(self, names):
        for sim in (self.rig.sims[name] for name in names):
            if not sim.failing_adapters:
                sim.restart()
                asyncio.get_running_loop().call_later(3, sim.engine.submit, Job(100, 20))  # a user ends its warm-up
            sim.failing_adapters = ()

    async def replace(self, server):
        old, new = self.rig.sims[server.name], self.simulator(server, listening=False)
        old.kill()
        new.start()
        self.rig.sims[successor(server).name] = new
        self.engines[self.engines.index(server)] = successor(server)
        if GATEWAY in self.rig.sims:
            router = self.rig.sims[GATEWAY].router
            router.workers[:] = [new if worker is old else worker for worker in router.workers]
        self.write_listing()

    async def flicker(self, names):
        def restore():
            self.dropped = []
            self.write_listing()

        self.dropped = names
        self.write_listing()
        asyncio.get_running_loop().call_later(FLICKER, restore)

    async def silence(self, match):
        for silence in (await self.rig.web.get("/api/v1/silences")).json()["silences"]:
            await self.rig.web.delete(f"/api/v1/silences/{silence['id']}")
        if match:
            await self.rig.web.post("/api/v1/silences", json={"match": match, "duration": "1d"})

    async def acknowledge(self, _):
        for incident in (await self.rig.web.get("/api/v1/incidents?state=open")).json()["incidents"]:
            await self.rig.web.post(f"/api/v1/incidents/{incident['id']}/ack")

    async def regroup(self, groups):
        self.rig.reload(groups=groups)

    async def reload(self, _):
        self.rig.reload(receivers=self.rig.settings["receivers"][::-1])

    async def receiver(self, what):
        self.refusals[what[0]] = what[1]

    async def restart(self, _):
        await self.rig.stop()
        await self.rig.start()

    async def kill_watchdog(self, _):
        await self.rig.kill()
        await self.rig.start()


def heard(post):
    (alert,) = post.body["alerts"]
    notes = alert["annotations"]
    subject = (notes.get("group") or alert["labels"]["target"]).replace(":8000", "")
    ends_at = None if alert["status"] == "firing" else moment(alert["endsAt"])
    kind = post.body["notification_reason"]
    kind = "acknowledged" if kind == "update" and "acknowledged" in notes else kind
    return Heard(
        post.at, post.path[1:], kind, alert["labels"], subject, notes["summary"], moment(alert["startsAt"]), ends_at
    )


def moment(text):
    return datetime.fromisoformat(text).timestamp() - EPOCH


def play(history):
    async def in_a_loop(folder):
        return await Site(history, folder).play()

    with tempfile.TemporaryDirectory() as folder:
        return run_virtually(in_a_loop(Path(folder)))
