"""The probing loop of one server. It runs on monotonic time, which a step of the wall clock cannot stop."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..clock import Clock
from ..config import Target
from ..detection import Assessment, State
from ..inside import Inspector, local_port
from ..observations import CanaryEnded, CanarySent, Fault, Health, NoAnswer, Observation, Outcome, Rest, Scrape, Server
from ..probes import Canary, Connections, Exhausted, GpuProbe, Prober
from ..probes.scraper import QUICK
from ..probes.wire import KEEPALIVE

PATIENT = 60
CERTAIN_SILENCE = 30
HEALTH_SPACING = 3.9
REST_SPACING = 5
CONFIRM_AFTER = 0.8
FIND_SPACING = 600
SLEEP_MARGIN = 6
GPU_SPACING, GPU_SPACING_IN_TROUBLE = 30, 5
STACK_SPACING, STACK_SPACING_WHEN_HUNG = 3, 30
log = logging.getLogger(__name__)


class Patrol:
    def __init__(
        self,
        target: Target,
        connections: Connections,
        clock: Clock,
        report: Callable[[Observation], None],
        assess: Callable[[], Assessment],
    ) -> None:
        self._name, self._clock, self._report, self._assess = target.name, clock, report, assess
        self.prober = Prober(target, connections, clock)
        self.canary = Canary(self.prober, target, clock, self._canary_said)
        address = local_port(target.url or "") if target.process == "auto" else None
        self.inspector = Inspector(address, clock.now) if address else None
        self.gpus = GpuProbe(target, connections, clock) if target.gpu_metrics_url else None
        self.sweep_at = math.inf
        self.grid = 0.0  # it wakes only at multiples of this
        self._errands: dict[str, asyncio.Task[None]] = {}
        self._flights: dict[tuple[str, bool], asyncio.Task[None]] = {}  # by rank, and whether it is the backup
        self._asked: dict[str, float] = {}
        self._heard_at = self._read_at = -math.inf
        self._silent = self._scaling = False
        self._known_process, self._interval = -1, target.interval
        self._server: Server | None = None
        self._passed_with: Assessment | None = None

    async def run(self, delay: float) -> None:
        try:
            await asyncio.sleep(delay)
            while True:
                await self._guarded(self._look)
                looked_at, latest, self._passed_with = self._clock.now(), self._assess(), None
                period = self._period(latest)
                await self._pause(min(latest.plan.wait, period))
                if passed := self._passed_with:  # the wait was cut short for a canary that might not have come back
                    left = min(looked_at + period, passed.at + passed.plan.wait) - self._clock.now()
                    if left > 0:
                        await self._pause(left)
        finally:
            for task in (*self._errands.values(), *self._flights.values()):
                task.cancel()
            self.prober.close()

    def _period(self, latest: Assessment) -> float:
        """A fleet reads a little early where that saves a new connection. When idle, the canaries set the pace."""
        early = self._interval <= KEEPALIVE and latest.verdict.reason != "idle"
        return min(self._interval, KEEPALIVE - 1.5 * self.grid) if early else self._interval

    def _pause(self, seconds: float) -> Awaitable[None]:
        ends = asyncio.get_running_loop().time() + seconds
        return asyncio.sleep(seconds + (-ends % self.grid if self.grid else 0))

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except Exhausted as lack:
            if self._clock.fall_behind():
                log.error("The watchdog cannot connect: %s. Raise its open-file limit (ulimit -n)", lack)
        except Exception:
            log.exception("%s: a probe failed inside the watchdog", self._name)

    async def _look(self) -> None:
        """Read the metrics. A slow reply is waited for, while quick tries on new connections run beside it."""
        loop, started = asyncio.get_running_loop(), self._clock.now()
        patience, limit = asyncio.timeout(None), loop.time() + PATIENT

        def overdue() -> None:
            patience.reschedule(limit)
            beside.append(loop.create_task(self._guarded(lambda: self._try_beside(started, patience))))

        beside: list[asyncio.Handle | asyncio.Task[None]] = [loop.call_later(1 if self._silent else QUICK, overdue)]
        try:
            async with patience:
                self._take(await self.prober.scrape())
        except TimeoutError:
            if self._silent:  # else a quick try was answered
                self._report_silence(started)
        finally:
            for pending in beside:
                pending.cancel()
        self._follow_up()

    async def _try_beside(self, started: float, patience: asyncio.Timeout) -> None:
        attempt = None
        try:
            while not (attempt and attempt.done() and (answer := attempt.result())):
                self._report_silence(started)
                self._ask("health", HEALTH_SPACING, self._health)
                self._follow_up()
                attempt = asyncio.create_task(self._try()) if attempt is None or attempt.done() else attempt
                await asyncio.wait([attempt], timeout=1)
            self._take(answer)
            patience.reschedule(0)
        finally:
            if attempt:
                attempt.cancel()

    async def _try(self) -> Scrape | NoAnswer | Rest | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(QUICK):
                return await self.prober.scrape()
        return None

    def _take(self, answer: Scrape | NoAnswer | Rest) -> None:
        if not isinstance(answer, NoAnswer):
            self._read_at = answer.at
        elif answer.fault is Fault.CONNECT_TIMEOUT and self._doubts(self._read_at):
            return
        if (server := self.prober.server()) is not self._server:
            self._server = server
            self._report(replace(server, at=answer.at))
        if self._scaling and isinstance(answer, Scrape):
            self._report(Rest(answer.at, ""))
        self._scaling, self._silent = isinstance(answer, Rest), False
        self._report(answer)

    def _doubts(self, since: float) -> bool:
        """A watchdog that is running late causes timeouts itself, though no long ones."""
        return self._clock.late and self._clock.now() - since < CERTAIN_SILENCE and self._assess().answers

    def _report_silence(self, started: float) -> None:
        since = max(started, self._heard_at + 2)
        lasts = self._silent and not self._assess().answers
        if lasts or (self._clock.now() - since >= QUICK - 0.1 and not self._doubts(since)):
            self._silent = True
            self._report(self.prober.silence(since))

    def _follow_up(self) -> None:
        latest = self._assess()
        flying = {rank.name for rank in latest.ranks if rank.canary_since is not None}
        for key in [key for key, task in self._flights.items() if task.done() or key[0] not in flying]:
            self._flights.pop(key).cancel()
        if latest.plan.processes and self.inspector and self.inspector.family:
            self._ask("inside", 0, self._look_inside)
        if self.gpus:
            self._ask("gpus", GPU_SPACING_IN_TROUBLE if latest.plan.processes else GPU_SPACING, self._read_gpus)
        if not latest.answers or self._scaling:
            return
        if self._known_process != latest.restarts:
            self._known_process = latest.restarts
            self.prober.forget_routes()
            self._ask("version", 0, self._version)
            if self.inspector:
                self.inspector.family = None
                self._ask("find", 0, self._find)
        if latest.at >= self.sweep_at:
            self.sweep_at = math.inf
            self._ask("sweep", 0, self._sweep)
        if latest.plan.health:
            self._ask("health", HEALTH_SPACING, self._health)
        if (latest.plan.pause or latest.plan.canaries) and (routes := self.prober.rest_routes(latest.has_sleep_gauge)):
            self._ask("rest", 0 if latest.plan.canaries else REST_SPACING, lambda: self._rest(routes))
        for sent in latest.plan.canaries:
            for key in {(sent.engine, True), (sent.engine, sent.backup)} & self._flights.keys():
                self._flights.pop(key).cancel()  # which closes its connection
            self._report(sent)
            self._flights[sent.engine, sent.backup] = asyncio.create_task(self._fly(sent))

    def _ask(self, what: str, spacing: float, errand: Callable[[], Coroutine[Any, Any, None]]) -> None:
        now = self._clock.now()
        if what not in self._errands and now - self._asked.get(what, -math.inf) >= spacing:
            self._asked[what] = now
            self._errands[what] = asyncio.create_task(self._guarded(errand))
            self._errands[what].add_done_callback(lambda _: self._errands.pop(what))

    async def _health(self, *, confirm: bool = True) -> None:
        for said in await self.prober.health():
            self._heard_at = said.at
            was_answering = self._assess().answers
            self._report(said)
            if not was_answering:
                self._follow_up()
            if confirm and isinstance(said, Health) and not said.ok and not self._assess().verdict.state.critical:
                await asyncio.sleep(CONFIRM_AFTER)
                await self._health(confirm=False)

    async def _look_inside(self) -> None:
        """Stacks are taken beside this loop, so that a py-spy which hangs holds up nothing."""
        inspector, began = self.inspector, self._clock.now()
        while inspector and (latest := self._assess()).plan.processes and (look := await inspector.look()):
            self._report(look)
            settled = latest.verdict.state.critical and look.at - began > STACK_SPACING_WHEN_HUNG
            if look.at - began >= 0.9:  # most doubts are over by then
                self._ask("stacks", STACK_SPACING_WHEN_HUNG if settled else STACK_SPACING, inspector.take_stacks)
            await asyncio.sleep(5 if settled else 1)

    async def _find(self) -> None:
        if self.inspector:
            await self.inspector.find()
            if seconds := self.inspector.sleeps_after:
                self.prober.leave_idle = seconds + SLEEP_MARGIN

    async def _read_gpus(self) -> None:
        if self.gpus and (reading := await self.gpus.read()):
            self._report(reading)

    async def _version(self) -> None:
        if version := await self.prober.version():
            self._report(version)

    async def _rest(self, routes: list[str]) -> None:
        if rest := await self.prober.rest(routes):
            self._report(rest)

    async def _sweep(self) -> None:
        await self.prober.sweep_models()
        await self._health()
        latest = self._assess()
        if self.inspector and latest.verdict.state is State.HEALTHY and not latest.plan.processes:
            self._ask("find", FIND_SPACING if self.inspector.whole else 0, self._find)
        if not self._assess().version:
            await self._version()

    async def _fly(self, sent: CanarySent) -> None:
        if asking := self._errands.get("rest"):  # a request can crash an old engine that sleeps
            await asyncio.wait([asking])
            if not any(rank.name == sent.engine and rank.canary_since is not None for rank in self._assess().ranks):
                return
        ended = False

        async def fly() -> None:
            nonlocal ended
            await self.canary.fly(sent)
            ended = True

        await self._guarded(fly)
        if not ended:
            self._report(CanaryEnded(self._clock.now(), sent.engine, Outcome.WITHDRAWN))

    def _canary_said(self, observation: Observation) -> None:
        self._report(observation)
        if isinstance(observation, CanaryEnded):
            if other := self._flights.pop((observation.engine, not observation.backup), None):
                other.cancel()
            if observation.outcome is Outcome.PASSED:
                self._passed_with = self._assess()
            elif observation.outcome is Outcome.RESTING:
                self._report(Rest(observation.at, "paused"))
            elif observation.outcome in (Outcome.FAILED, Outcome.ENGINE_DEAD):  # from 0.34 only /health tells which
                self._ask("health", HEALTH_SPACING, self._health)
