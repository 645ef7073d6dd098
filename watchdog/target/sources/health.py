"""Asks the health routes and the sleep routes, when something is amiss that they might explain."""

import asyncio
from collections.abc import Callable

from ...detection import Assessment, State
from ...observations import Health
from ...probes import Prober
from .base import Job, Link, Source

HEALTH_SPACING = 3.9
PAUSE_SPACING = 5
CONFIRM_AFTER = 0.8
UNREADY_BY_HANG = 15  # a hung SGLang fails /ready too, but only once its /health has timed out, after 20 s


class HealthSource(Source):
    def __init__(self, link: Link, prober: Prober, on_heard: Callable[[float, bool], None]) -> None:
        """`on_heard` gets the time of each reply, and whether it ended a silence."""
        self._link = link
        self._prober = prober
        self._on_heard = on_heard
        self._health = Job(link)
        self.pause = Job(link)

    def run(self, latest: Assessment) -> None:
        plan = latest.plan
        if plan.health:
            self.ask_soon()
        if not plan.pause and not plan.canaries:
            return
        if routes := self._prober.pause.routes(in_doubt=plan.health):
            self.pause.start(lambda: self._ask_pause(routes, latest), 0 if plan.canaries else PAUSE_SPACING)

    def close(self) -> None:
        self._health.cancel()
        self.pause.cancel()

    def ask_soon(self) -> None:
        self._health.start(self.ask, HEALTH_SPACING)

    async def ask(self, *, confirm: bool = True) -> None:
        for said in await self._prober.health.ask():
            was_silent = not self._link.assess().answers
            self._link.report(said)
            self._on_heard(said.at, was_silent)
            failed = isinstance(said, Health) and not said.ok
            if confirm and failed and not self._link.assess().verdict.state.failing:
                await asyncio.sleep(CONFIRM_AFTER)
                await self.ask(confirm=False)

    async def ask_version(self) -> None:
        if version := await self._prober.health.version():
            self._link.report(version)

    async def _ask_pause(self, routes: list[str], latest: Assessment) -> None:
        resting = latest.verdict.state is State.SLEEPING
        just_stopped = all(not rank.tokens_per_second and rank.quiet < UNREADY_BY_HANG for rank in latest.ranks)
        if rest := await self._prober.pause.ask(routes, resting=resting, just_stopped=just_stopped):
            self._link.report(rest)
