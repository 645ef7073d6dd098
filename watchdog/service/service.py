"""The running watchdog."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import AsyncIterator
from datetime import UTC
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ..alerts import Dispatcher, Kind, Poster, Undelivered
from ..clock import Clock
from ..groups import GroupMonitor
from ..incidents import Ledger, Silences, Store, TrustedTime, Unreadable
from ..probes import Connections
from ..restart import Bundles, Restarter
from ..text import count
from ..threads import in_background, supervised
from . import systemd
from .auto_restart import AutoRestart
from .chart_store import ChartStore
from .evidence import EvidenceCollector
from .fleet import Fleet
from .labels import TargetLabels
from .memory import TargetMemory
from .reloader import Loaded, Reloader
from .responder import Responder
from .rollouts import Rollouts
from .routes import Routes
from .siblings import Siblings
from .sign_outs import SignOuts
from .task_queue import KeyedTaskQueue

TICK = 1
_NOT_RELOADED = ("listen", "tls", "state_dir", "log_format", "log_level")
LONGEST_PAUSE = 15
RESTARTS_KEPT = 30 * 86400
log = logging.getLogger(__name__)


class Service:
    def __init__(
        self,
        loaded: Loaded,
        reloader: Reloader | None = None,
        clock: Clock | None = None,
        connections: Connections | None = None,
        poster: Poster | None = None,
    ) -> None:
        self._first = loaded
        self.config = loaded.config
        self.reloader = reloader
        self.clock = clock = clock or Clock()
        self._connections = connections or Connections()
        self._poster = poster or Poster()
        self._background = KeyedTaskQueue()

        self.store = store = Store(self.config.state_dir)
        self.ledger = ledger = Ledger(store)
        self.silences = Silences(store, clock.wall)
        self.sign_outs = SignOuts(store)
        self.bundles = Bundles(self.config.state_dir)
        self.chart_store = ChartStore(store)
        self.labels = TargetLabels(store)
        self.monitor = GroupMonitor(store, ledger.open)
        self._memory = TargetMemory(store, self.labels, clock)
        self._trusted_time = TrustedTime(store, clock)
        self._siblings = Siblings()
        self._rollouts = Rollouts(store, clock)

        self.dispatcher = Dispatcher(ledger, self.silences, store, clock, self._poster)
        tell_on_call = partial(self.dispatcher.announce, news=Kind.UPDATE)
        self.restarter = Restarter(ledger, self.silences, store, clock, tell_on_call)
        self.fleet = Fleet(clock, self._connections, self.restarter.share)
        self.watches = self.fleet.watches
        self.routes = Routes(self.watches, self.labels, ledger.open, self.silences, clock)
        self.responder = self.fleet.listener = Responder(
            self.fleet,
            self.labels,
            self.monitor,
            self.routes,
            self._memory,
            ledger,
            self.silences,
            self.dispatcher,
            EvidenceCollector(ledger, self.bundles, self.chart_store, self._background, clock),
            AutoRestart(self.fleet, self.labels, self.monitor, self.restarter, self._background, clock.wall()),
            clock,
        )
        self.certificate_problem = ""
        self.heartbeats: Counter[str] = Counter()
        self._ticked_at = clock.now()

    def apply(self, loaded: Loaded) -> None:
        fixed = {name: getattr(self.config, name) for name in _NOT_RELOADED}
        for name in [name for name, value in fixed.items() if getattr(loaded.config, name) != value]:
            log.warning("The change to %s takes effect at the next start", name)
        self.config = config = loaded.config.model_copy(update=fixed)
        self.silences.set_windows(config.maintenance)
        self.dispatcher.base_url = config.base_url
        self.dispatcher.remind_every = config.remind_every
        self.dispatcher.configure(config.receivers)
        self.monitor.configure(config.groups)
        self.fleet.configure(config, loaded.catalogue)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.apply(self._first)
        loops = [self.clock.run, self.store.run, self._tick, self._heartbeat]
        loops += [partial(self.reloader.run, self.apply)] if self.reloader else []
        tasks = [asyncio.create_task(supervised("A loop", loop)) for loop in loops]
        scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True})
        scheduler.add_job(self.sweep, "interval", minutes=1)
        scheduler.add_job(self.prune, "interval", minutes=10)
        scheduler.start()
        try:
            yield
        finally:
            scheduler.shutdown(wait=False)
            await self.responder.evidence.keep_charts(self.watches)
            for part in (self.fleet, self._background, self.dispatcher):
                part.close()
            for task in tasks:
                task.cancel()
            self._memory.stop({name: watch for name, watch in self.watches.items() if name not in self.ledger.open})
            await asyncio.sleep(0)
            self.store.close()
            await self._connections.close()
            await self._poster.close()

    async def sweep(self) -> None:
        self.fleet.sweep()
        self.ledger.release(self.dispatcher.awaited())
        for watch in self.watches.values():
            self._memory.keep_labels(watch)
        if self.fleet.complete:
            expected = (workload for group in self.monitor.groups.values() for workload in group.workloads)
            self.labels.forget_unused(self.watches, expected)

    async def prune(self) -> None:
        now = self._trusted_time.now()
        before = now - self.config.retention
        self.silences.prune(now)
        self.sign_outs.prune(now)
        self._rollouts.prune(before)
        self.restarter.prune(min(before, now - RESTARTS_KEPT))
        kept = set(self.ledger.by_id)
        with contextlib.suppress(Unreadable):  # a full disk needs the evidence pruned all the more
            kept = await self.ledger.prune(before)
            await self._memory.uptime.prune(before)
        await in_background(lambda: self.bundles.prune(kept, before))

    def retire(self, group: str) -> None:
        self.monitor.groups[group].retired_at = self.clock.now()
        self.responder.weigh_groups()

    @property
    def alive(self) -> bool:
        """Whether the loop turns and probes really run."""
        now = self.clock.now()
        probed = (
            now - (watch.observed_at or watch.created_at) < watch.target.interval + 3 * LONGEST_PAUSE
            for watch in self.watches.values()
        )
        return now - self._ticked_at < LONGEST_PAUSE and (not self.watches or any(probed))

    def problems(self) -> list[str]:
        """What is wrong with the watchdog itself."""
        found = [
            f"Receiver {key} is failing: {c.last_error}" for key, c in self.dispatcher.channels.items() if c.failing
        ]
        found += [f"Discovery {key} is failing: {s.error}" for key, s in self.fleet.sources.items() if s.error]
        found += [lease.problem for lease in self.fleet.leases if lease.problem]
        if twice := sorted(self.fleet.found_twice):
            found.append(
                f"Discovery finds {count(len(twice), 'target')} twice with other settings, such as {twice[0]}, and only"
                " the first block's apply. Narrow a selector; to ask one server for several models, set models."
            )
        found += self.dispatcher.problems()
        found += self.store.problems()
        if self.certificate_problem:
            found.append(self.certificate_problem)
        if self.reloader and self.reloader.problem:
            found.append(f"The changed settings were refused: {self.reloader.problem}")
        if self.clock.late:
            found.append("The watchdog is running late, so verdicts may be too. Give it more CPU or fewer targets.")
        return found

    async def _tick(self) -> None:
        late_for = 0
        while True:
            await asyncio.sleep(TICK)
            try:
                self.responder.tick()
                self._siblings.introduce(self.monitor.groups.values(), self.watches, self.clock.now())
                self._rollouts.compare(self.monitor.groups.values(), self.watches)
                self.dispatcher.tick()
                self._ticked_at = self.clock.now()
            except Exception:
                log.exception("The watchdog's own loop failed")
            late_for = late_for + 1 if self.clock.late else 0
            if late_for == LONGEST_PAUSE:
                log.warning(
                    "The watchdog is running late; give it more CPU or fewer targets. No engine is blamed for it"
                )
            if self.alive:
                systemd.keep_alive()

    async def _heartbeat(self) -> None:
        result = "ok"
        while True:
            heartbeat = self.config.heartbeat
            probed = any(watch.observed_at is not None for watch in self.watches.values())
            if not (heartbeat and self.alive and (probed or (not self.watches and self.fleet.complete))):
                await asyncio.sleep(TICK)
                continue
            try:
                await self._poster.request("GET", heartbeat.url)
                result = "ok"
            except Undelivered as failure:
                if result == "ok":
                    log.error("The heartbeat failed: %s", failure)
                result = "failed"
            self.heartbeats[result] += 1
            await asyncio.sleep(heartbeat.interval if result == "ok" else min(heartbeat.interval, LONGEST_PAUSE))
