"""The running watchdog: its wiring and its tick. The rules are in the packages that it joins."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from datetime import UTC
from functools import partial

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from ..alerts import Context, Dispatcher, Poster, note_silences
from ..clock import Clock
from ..fleet import Fleet, FleetView, Rollouts
from ..history import Bundles, ChartStore, EvidenceCollector
from ..incidents import Incident, Silences
from ..observations import Tick
from ..probes import Connections
from ..redact import clean
from ..restart import Restarter
from ..storage import Ledger, Store, TrustedTime, Unreadable
from ..target import Runner
from ..task_queue import KeyedTaskQueue
from ..text import count
from ..threads import in_background, supervised
from . import systemd
from .auto_restart import AutoRestart
from .briefing import Briefing
from .heartbeat import Heartbeat
from .memory import TargetMemory
from .pod_events import add_event
from .reloader import Loaded, Reloader
from .responder import Responder
from .sidecar import Sidecar
from .sign_outs import SignOuts
from .targets import Targets

TICK = 1
STEP_DELAY_PER_TARGET = 0.0005  # a step between two ticks waits so long, so that a storm takes few steps
_NOT_RELOADED = ("listen", "tls", "state_dir", "pod", "log_format", "log_level")
LONGEST_PAUSE = 15
LONGEST_FAREWELL = 120  # the kubelet, Docker or systemd may end it sooner
RESTARTS_KEPT = 30 * 86400
NO_RECEIVERS = (
    "The watchdog has no receiver, so nobody will be paged unless Prometheus alerts on its metrics. Add one, for"
    " example with VLLM_WATCHDOG_SLACK_URL."
)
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
        self.ledger = Ledger(store)
        self.book = book = self.ledger.book
        self.silences = Silences(store, clock.wall)
        self.sign_outs = SignOuts(store)
        self.bundles = Bundles(self.config.state_dir)
        self.chart_store = ChartStore(store, clock)
        self.memory = TargetMemory(store, clock)
        self._trusted_time = TrustedTime(store, clock)
        self._briefing = Briefing(Rollouts(store))

        self.fleet = Fleet(store, book)
        if self.memory.has_rebooted:
            self.fleet.roster.expect_loading(self.fleet.roster.records.keys() - book.open.keys())
        self.dispatcher = Dispatcher(store, Context(book, self, clock), self._poster)
        self.heartbeat = Heartbeat(self._poster, self._can_page)
        self.restarter = Restarter(book, self.silences, store, self, clock)
        self.responder = Responder(
            self.fleet,
            book,
            self.ledger,
            self.memory,
            EvidenceCollector(book, self.bundles, self.chart_store, self._background, clock),
            clock,
            may_open=lambda runner: not self.targets.may_be_deleted(runner),
            consider_restart=lambda runner, incident: self._auto_restart.consider(runner, incident),
            on_hung=self._mark_pod_as_hung,
            step_soon=self._step_soon,
        )
        self.targets: Targets = Targets(clock, self._connections, self.restarter.share, self.responder)
        self._auto_restart: AutoRestart = AutoRestart(self.targets, self.fleet, self.restarter, self._background, clock)
        self._sidecar = Sidecar(self.config.state_dir, clock) if self.config.pod else None
        self._mistakes: Sequence[str] = ()  # in the settings
        self.certificate_problem = ""
        self._ticked_at = clock.now()
        self._next_step: asyncio.TimerHandle | None = None

    @property
    def view(self) -> FleetView:
        return self.fleet.view

    def apply(self, loaded: Loaded) -> None:
        fixed = {name: getattr(self.config, name) for name in _NOT_RELOADED}
        for name in [name for name, value in fixed.items() if getattr(loaded.config, name) != value]:
            log.warning("The change to %s takes effect at the next start", name)
        self.config = config = loaded.config.model_copy(update=fixed)
        self._mistakes = loaded.problems
        for problem in self._problems_of_settings:
            log.warning(problem)
        self.silences.set_windows(config.maintenance)
        self.heartbeat.settings = config.heartbeat
        self.dispatcher.context.base_url = config.link_base
        self.dispatcher.context.remind_every = config.remind_every
        self.dispatcher.configure(config.receivers)
        self.fleet.groups.rules = config.groups
        self.targets.configure(config, loaded.catalogue)
        self.step()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self.apply(self._first)
        loops = [self.clock.run, self.store.run, self._tick, self.heartbeat.run]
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
            await self.responder.evidence.keep_charts(self.targets.runners)
            self.step()
            for part in (self.targets, self._background, self.dispatcher):
                part.close()
            for task in tasks:
                task.cancel()
            self.memory.stop()
            await asyncio.sleep(0)
            self.store.close()
            await self._connections.close()
            await self._poster.close()

    # The step: compute what should be true now, and have the difference sent and stored.

    def step(self) -> None:
        if self._next_step:
            self._next_step.cancel()
        self._next_step = None
        now, epoch = self.clock.now(), self.clock.to_wall(0)
        view = self.fleet.step(
            now, epoch, complete=self.targets.complete, arriving=self.targets.arriving(), slower=self._briefing.slower
        )
        note_silences(self.book, view.candidates, self.silences.covering, now + epoch)
        self.dispatcher.reconcile(view.candidates, self.silences.covering, now + epoch)
        self.responder.store_revised()

    def _step_soon(self) -> None:
        delay = STEP_DELAY_PER_TARGET * len(self.targets.runners)
        self._next_step = self._next_step or asyncio.get_running_loop().call_later(delay, self.step)

    def _brief_as_a_sidecar(self) -> None:
        if self._sidecar:
            refused = [*self._mistakes, self.reloader.problem if self.reloader else ""]
            self._sidecar.brief(list(self.targets.runners.values()), clean(" ".join(refused), 600))

    def _mark_pod_as_hung(self, runner: Runner, incident: Incident) -> None:
        if pod_log := runner.sources.pod_log:
            event = partial(add_event, pod_log.cluster.source, pod_log.pod, "EngineHung", incident.id)
            self._background.add(f"{incident.id}'s Event", event)

    async def deliver_before_leaving(self) -> None:
        """Go on until the receivers have all, if what is left might be lost: a pod's volume may go with the pod."""
        if self.config.state_dir and not self.config.runs_in_a_pod:
            return
        self._brief_as_a_sidecar()
        self.step()
        await self.dispatcher.hurry(LONGEST_FAREWELL)

    async def settled(self) -> None:
        """Wait until every change is on disk. An incident and its alerts are stored together, by one step."""
        if self.book.has_new_or_closed:
            self.step()
        self.responder.store_revised()
        await self.store.settled()

    async def _tick(self) -> None:
        late_for = 0
        while True:
            await asyncio.sleep(TICK)
            try:
                self.memory.uptime.tick()
                for name in list(self.responder.troubled):  # deadlines pass between observations too
                    self.targets.runners[name].observe(Tick(self.clock.now()))
                self.targets.release_followed()
                self._brief_as_a_sidecar()
                self.step()
                self._briefing.give(self.view, self.targets.runners, self.clock.now(), self.clock.wall())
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

    # The slow rounds.

    async def sweep(self) -> None:
        self.targets.sweep()
        self.ledger.release(self.dispatcher.awaited())
        self._auto_restart.keep_only({incident.id for incident in self.book.open.values()})
        if self.targets.complete:
            self.memory.keep_only(self.fleet.roster.records)
            expected = (workload for group in self.view.groups.values() for workload in group.record.workloads)
            self.fleet.roster.forget_unused_models(expected)

    async def prune(self) -> None:
        now = self._trusted_time.now()
        before = now - self.config.retention
        self.silences.prune(now)
        self.sign_outs.prune(now)
        self._briefing.rollouts.prune(before)
        self.restarter.prune(min(before, now - RESTARTS_KEPT))
        kept = set(self.book.by_id)
        with contextlib.suppress(Unreadable):  # a full disk needs the evidence pruned all the more
            kept = await self.ledger.prune(before)
            await self.memory.uptime.prune(before)
        await in_background(lambda: self.bundles.prune(kept, before))

    # The watchdog's own health.

    @property
    def alive(self) -> bool:
        """Whether the loop turns and probes really run."""
        now, runners = self.clock.now(), self.targets.runners.values()
        probed = (
            now - (runner.observed_at or runner.snapshot.watched_since) < runner.target.interval + 3 * LONGEST_PAUSE
            for runner in runners
        )
        return now - self._ticked_at < LONGEST_PAUSE and (not runners or any(probed))

    def _can_page(self) -> bool:
        runners = self.targets.runners.values()
        watches = any(each.observed_at is not None for each in runners) or (not runners and self.targets.complete)
        return self.alive and watches and not self.dispatcher.undelivered()

    @property
    def _problems_of_settings(self) -> list[str]:
        return [*self._mistakes, *[NO_RECEIVERS] * (not self.config.receivers)]

    def problems(self, *, with_replies: bool = True) -> list[str]:
        """Say what is wrong with the watchdog itself. A receiver's reply may quote the alert that it refused."""
        found = [*self._problems_of_settings, *self.dispatcher.problems(with_replies=with_replies)]
        found += [f"Discovery {key} is failing: {s.error}" for key, s in self.targets.sources.items() if s.error]
        found += [lease.problem for lease in self.targets.leases if lease.problem]
        if twice := sorted(self.targets.found_twice):
            found.append(
                f"Discovery finds {count(len(twice), 'target')} twice with other settings, such as {twice[0]}, and only"
                " the first block's apply. Narrow a selector; to ask one server for several models, set models."
            )
        found += self.store.problems()
        if self.certificate_problem:
            found.append(self.certificate_problem)
        if self.reloader and self.reloader.problem:
            found.append(f"The changed settings were refused: {self.reloader.problem}")
        if self.clock.late:
            found.append("The watchdog is running late, so verdicts may be too. Give it more CPU or fewer targets.")
        return found
