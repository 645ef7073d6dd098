"""vllm-watchdog demo"""

import argparse
import asyncio
import json
import os
import tempfile
from pathlib import Path

from fastapi import Request, Response

from ..config import Config, Overrides, load
from ..detection import State, reasons
from ..service import Service
from ..service.reloader import Loaded
from ..simulator import SCENARIOS, Simulator
from ..simulator.listener import Listener, serving
from ..simulator.router import Router
from . import options
from .logging_setup import set_up_logging
from .serving import bind, serve
from .terminal import marked, say

ROUND = 120
# Target, scenario, and the seconds into each round at which it begins and ends.
CAST = (
    ("chat", "hang-busy", 4, 43),
    ("coder", "crash", 12, 34),
    ("long-context", "long-prefill", 3, 80),
    ("batch", "queue-full", 6, 70),
    ("tools", "erroring", 8, 75),
    ("embeddings-1", "embedding", None, None),
    ("embeddings-2", "crash", 50, 75),
    ("prefill", "hang-busy", 15, 80),
    ("decode-1", "busy", None, None),
    ("decode-2", "busy", None, None),
)
SPLIT = "llama"  # the model that is split into roles, behind a gateway
CRASH_LOG = (
    "ERROR 01-01 00:00:00 [core.py:700] EngineCore encountered a fatal error.\n"
    "ERROR 01-01 00:00:00 [core.py:700] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.50 GiB.\n"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_listen(parser)


def execute(args: argparse.Namespace) -> int:
    set_up_logging(level="critical")
    listen = load(
        None, Overrides(values={("listen",): args.listen or os.environ.get("VLLM_WATCHDOG_LISTEN")}), {}
    ).listen
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(Demo(Path(folder) / "vllm.log").run(listen))
    return 0


def _labels(name: str) -> dict[str, str]:
    kind = name.partition("-")[0]
    if kind in ("prefill", "decode"):
        return {"service": SPLIT, "role": kind}
    return {"service": kind} if kind == "embeddings" else {}


class Demo:
    def __init__(self, log_file: Path) -> None:
        self._log_file = log_file
        self._started = 0.0
        self._pages: list[str] = []
        log_file.touch()

    async def run(self, listen: str) -> None:
        listener, pager, loop = bind(listen), bind("127.0.0.1:0"), asyncio.get_running_loop()
        self._started = loop.time()
        sims = {name: SCENARIOS[scenario].simulator() for name, scenario, _, _ in CAST}
        for name, sim in sims.items():
            sim.model = _labels(name).get("service", name)
        # Each request passes through the prefill worker first.
        sims["router"] = Simulator(router=Router([sims["prefill"]], lists=SPLIT))
        servers = {name: Listener(sim) for name, sim in sims.items()}
        targets = [
            {"name": name, "url": server.url, "labels": _labels(name)}
            | ({"log_file": self._log_file} if name == "coder" else {})
            for name, server in servers.items()
        ]
        receivers = [{"type": "webhook", "url": f"http://127.0.0.1:{pager.getsockname()[1]}"}]
        config = Config.model_validate(
            {
                "listen": listen,
                "targets": targets,
                "receivers": receivers,
                "groups": [{"by": "service", "page_when": 2}],
            }
        )
        service = Service(Loaded(config, None))
        say("Ten simulated vLLM servers and a gateway, watched at the default settings. Ctrl-C ends it.")
        say("Status page: ", marked(f"{config.base_url}/"), "\n")
        for sim in sims.values():
            sim.start()
        work = [*(server.run() for server in servers.values()), self._play(sims), self._narrate(service)]
        tasks = [asyncio.create_task(each) for each in work]
        async with serving(self._paged, pager):
            await serve(service, listener)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _tell(self, name: str, word: str, text: str) -> None:
        say(f"{asyncio.get_running_loop().time() - self._started:4.0f} s  {name:<14}", marked(word, 11), text)

    async def _play(self, sims: dict[str, Simulator]) -> None:
        cues = [(at, at == begin, name, key) for name, key, begin, end in CAST for at in (begin, end) if at]
        while True:
            played = 0
            for at, begins, name, key in sorted(cues):
                await asyncio.sleep(at - played)
                played, scenario = at, SCENARIOS[key]
                (scenario.begin if begins else scenario.end)(sims[name])
                if begins or scenario.page_within:
                    self._tell(name, "(scene)", f"{scenario.about}." if begins else "Somebody mends it.")
                if name == "coder" and begins:
                    with self._log_file.open("a") as log:
                        log.write(CRASH_LOG)
            spared = [name for name in sims if not {name, f"service={_labels(name).get('service')}"} & set(self._pages)]
            say(f"\nPaged in this round: {', '.join(self._pages)}. Left alone: {', '.join(spared)}.\n")
            self._pages.clear()
            await asyncio.sleep(ROUND - played)
            say("Again, from the top.")

    async def _narrate(self, service: Service) -> None:
        shown: dict[str, tuple[State, bool]] = {}
        while True:
            await asyncio.sleep(0.2)
            for name, snapshot in service.fleet.roster.snapshots.items():
                verdict = snapshot.verdict
                now = (verdict.state, verdict.meaning is reasons.PREFILLING)
                if shown.get(name, (State.HEALTHY, False)) != now and verdict.state is not State.STARTING:
                    shown[name] = now
                    self._tell(name, verdict.state, verdict.summary)

    async def _paged(self, request: Request, body: bytes) -> Response:
        (alert,) = json.loads(body)["alerts"]
        notes, name = alert["annotations"], alert["labels"].get("target") or alert["annotations"]["group"]
        if alert["status"] == "resolved":
            self._tell(name, "RESOLVED", notes["summary"])
        elif alert["labels"]["severity"] == "warning":
            grouped = " Its group decides whether to page." if "service" in alert["labels"] else ""
            self._tell(name, "warned", notes["summary"] + grouped)
        else:
            self._pages.append(name)
            self._tell(name, "PAGED", f"{notes.get('cause') or notes['summary']} {alert['generatorURL']}")
        return Response()
