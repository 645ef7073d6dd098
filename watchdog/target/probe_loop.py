"""The probing loop of one server: read the metrics, then start whatever the judge's plan asks of the other sources.

It runs on monotonic time, which a step of the wall clock cannot stop.
"""

import asyncio
import math
from collections.abc import Awaitable

from .. import policy
from ..config import Target
from ..detection import Assessment, reasons
from ..observations import CanaryEnded, Outcome
from ..probes import Connections, GpuProbe, Prober
from ..probes.connections import KEEPALIVE
from ..processes import local_port
from .scale import KEPT_OPEN, Scale
from .sources.base import Job, Link, Source
from .sources.canary import CanarySource
from .sources.gpu import GpuSource
from .sources.health import HealthSource
from .sources.metrics import MetricsSource
from .sources.process import ProcessSource
from .sources.sleep_trial import SleepTrial

LONGEST_INTRODUCTION = 5


class ProbeLoop:
    def __init__(self, target: Target, connections: Connections, link: Link) -> None:
        self._link = link
        self.prober = prober = Prober(target, connections, link.clock)
        self._metrics = MetricsSource(link, prober, self._while_silent)
        self._health = HealthSource(link, prober, self._health_heard)
        self.canary = CanarySource(link, prober, target, self._health.pause, self._canary_ended)
        address = local_port(target.url or "") if target.process == "auto" else None
        self.process = ProcessSource(link, prober, address) if address else None
        gpu = GpuSource(link, GpuProbe(target, connections, link.clock)) if target.gpu_metrics_url else None
        self._sleep_trial = SleepTrial(prober.identity)
        # These need no reply.
        self._beside: list[Source] = [source for source in (self.process, gpu, self._sleep_trial) if source]
        self.sources: list[Source] = [self._metrics, self._health, self.canary, *self._beside]

        self.scale = Scale()
        self.sweep_at = math.inf
        self._introduction = Job(link)
        self._introduced = False
        self._known_process = (-1, -1)
        self._sweeping = Job(link)
        self._extra_look = Job(link)
        self._after_pass: Assessment | None = None  # as of a canary that passed during the wait

    async def run(self, delay: float) -> None:
        try:
            await asyncio.sleep(delay)
            while True:
                await self._link.guarded(self._look)
                await self._wait()
        finally:
            for job in (self._introduction, self._sweeping, self._extra_look):
                job.cancel()
            for source in self.sources:
                source.close()

    async def _look(self) -> None:
        await self._metrics.look()
        self._follow_up()

    async def _wait(self) -> None:
        looked_at = self._link.clock.now()
        latest = self._link.assess()
        self._after_pass = None
        await self._sleep(min(latest.plan.wait, self._period(latest)))
        if passed := self._after_pass:  # the wait was cut short for a canary that might not have come back
            left = min(looked_at + self._period(passed), passed.at + passed.plan.wait) - self._link.clock.now()
            if left > 0:
                await self._sleep(left)

    def _period(self, latest: Assessment) -> float:
        """A fleet reads a little early where that saves a new connection. When idle, the canaries set the pace."""
        period = latest.plan.period
        if period > KEEPALIVE or latest.verdict.meaning in (reasons.IDLE, reasons.UNUSED) or self.scale.small:
            return period
        return min(period, KEPT_OPEN - 0.75 * self.scale.wake_grid)  # the sleep is rounded up to the grid

    def _sleep(self, seconds: float) -> Awaitable[None]:
        if grid := self.scale.wake_grid:
            seconds += -(asyncio.get_running_loop().time() + seconds) % grid
        return asyncio.sleep(seconds)

    def _follow_up(self) -> None:
        latest = self._link.assess()
        self.canary.drop_needless(latest)
        for source in self._beside:
            source.run(latest)
        if not latest.answers or self._metrics.resting:
            return
        process = (latest.restarts, self.prober.identity.servers_seen)
        if process != self._known_process:
            self._known_process = process
            self._begin_process()
        if latest.at >= self.sweep_at:
            self.sweep_at = math.inf
            self._sweeping.start(self._sweep)
        if self._introduced:
            self._health.run(latest)
            self.canary.run(latest)

    def _begin_process(self) -> None:
        self._introduced = False
        self.prober.health.begin_process()
        self.prober.pause.begin_process()
        self.canary.probe.begin_process()
        if self.process:
            self.process.begin_process()
        self._introduction.start(self._introduce)

    async def _introduce(self) -> None:
        """Look at the server's command line and role before the first canary, since they may rule canaries out."""
        questions = asyncio.create_task(self._link.guarded(self._ask_about_it))
        search = self.process.search.task if self.process else None
        try:
            await asyncio.wait([questions, search] if search else [questions], timeout=LONGEST_INTRODUCTION)
            self._metrics.report_server(self._link.clock.now())
            self._introduced = True
            self._follow_up()
            await questions
        finally:
            questions.cancel()

    async def _ask_about_it(self) -> None:
        await self.prober.identity.ask_role()
        # Two requests at once take two connections, which shows whether the server's open files count those.
        await asyncio.gather(self._list_models(), self._health.ask_version())

    async def _list_models(self) -> None:
        if self.prober.identity.profile.reader != "loaded":
            await self.prober.destinations.refresh()  # first, so that no name is tied to an engine by chance
            await self.prober.models.sweep()

    async def _sweep(self) -> None:
        """Once a minute, ask what no verdict has called for."""
        self.prober.identity.ask_again()
        await self._list_models()
        await self.prober.identity.follow_role()
        if self._introduced:
            await self._health.ask()
        if self.process:
            self.process.sweep(self._link.assess())
        if not self._link.assess().version:
            await self._health.ask_version()

    def _while_silent(self) -> None:
        self._health.ask_soon()
        self._follow_up()

    def _health_heard(self, at: float, was_silent: bool) -> None:
        self._metrics.heard_at = at
        if was_silent:
            self._follow_up()

    def _canary_ended(self, end: CanaryEnded) -> None:
        if end.outcome is Outcome.PASSED:
            self._sleep_trial.stayed_awake(end.at)
            self._after_pass = self._link.assess()
        elif end.outcome in policy.FAILURES:
            self._health.ask_soon()  # from vLLM 0.34 only /health tells a dead engine from any other error
            if not end.replied:
                self._extra_look.start(self._metrics.look_for_death)
