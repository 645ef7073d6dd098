"""The running watchdog."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import AsyncIterator
from datetime import UTC
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ..alerts import Dispatcher, Poster, Undelivered
from ..clock import Clock
from ..groups import Roster
from ..incidents import Ledger, Silences, Store, Unreadable
from ..probes import Connections
from ..restart import Bundles, Restarter
from ..text import count
from ..threads import in_background, supervised
from . import systemd
from .album import Album
from .auto_restart import AutoRestart
from .collector import Collector
from .errands import Errands
from .fleet import Fleet
from .reloader import Loaded, Reloader
from .responder import Responder

TICK = 1
LONGEST_PAUSE = 15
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
        self._first, self.config, self.reloader = loaded, loaded.config, reloader
        self.clock = clock = clock or Clock()
        self._connections, self._poster = connections or Connections(), poster or Poster()
        self.store = store = Store(self.config.state_dir)
        self.ledger = ledger = Ledger(store)
        self.silences = Silences(store, clock.wall)
        self.bundles = Bundles(self.config.state_dir)
        self.dispatcher = Dispatcher(ledger, self.silences, store, clock, self._poster)
        self.restarter = Restarter(ledger, self.silences, store, clock, lambda i: self.dispatcher.announce(i, "update"))
        self.fleet = Fleet(clock, self._connections, self.restarter.share)
        self.watches = self.fleet.watches
        self._errands = Errands()
        self.album = Album(store)
        collector = Collector(ledger, self.bundles, self.album, self._errands, clock)
        self.roster = Roster(self.watches, ledger, self.dispatcher, self.silences, store, clock)
        auto_restart = AutoRestart(self.fleet, self.roster, self.restarter, self._errands, clock.wall())
        self.responder = self.fleet.listener = Responder(
            self.watches, ledger, self.dispatcher, collector, auto_restart, self.roster, store, clock
        )
        self.heartbeats: Counter[str] = Counter()
        self._ticked_at = clock.now()

    def apply(self, loaded: Loaded) -> None:
        fixed = {name: getattr(self.config, name) for name in ("listen", "state_dir", "log_format", "log_level")}
        for name in [name for name, value in fixed.items() if getattr(loaded.config, name) != value]:
            log.warning("The change to %s takes effect at the next start", name)
        self.config = config = loaded.config.model_copy(update=fixed)
        self.silences.set_windows(config.maintenance)
        self.dispatcher.base_url, self.dispatcher.remind_every = config.base_url, config.remind_every
        self.dispatcher.configure(config.receivers)
        self.roster.configure(config.groups)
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
            for part in (self.fleet, self._errands, self.dispatcher):
                part.close()
            for task in tasks:
                task.cancel()
            self.responder.stop()
            await asyncio.sleep(0)
            self.store.close()
            await self._connections.close()
            await self._poster.close()

    async def sweep(self) -> None:
        self.fleet.sweep()
        self.ledger.release(self.dispatcher.awaited())
        for name, watch in self.watches.items():
            self.responder.attendance.relabel(name, self.roster.labels_of(watch))

    async def prune(self) -> None:
        before = self.clock.wall() - self.config.retention
        self.restarter.prune(min(before, self.clock.wall() - 30 * 86400))
        kept = set(self.ledger.by_id)
        with contextlib.suppress(Unreadable):  # a full disk needs the evidence pruned all the more
            kept = await self.ledger.prune(before)
            await self.responder.attendance.prune(before)
        await in_background(lambda: self.bundles.prune(kept, before))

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
        if self.store.problem:
            found.append(f"The store cannot be used, so nothing survives a restart: {self.store.problem}")
        if self.store.damaged_copy:
            found.append(f"The store was corrupt. It is kept as {self.store.damaged_copy.name}.")
        if self.store.unreadable:
            found.append(f"The store has {count(self.store.unreadable, 'damaged record')}; the log names each.")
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
                if self.fleet.complete:
                    self.responder.forget_absent()
                self.roster.tick(self.fleet.pending(), complete=self.fleet.complete)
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
