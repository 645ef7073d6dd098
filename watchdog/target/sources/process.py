"""Looks at the processes of a server on this host, while a stall is suspected."""

import asyncio
from contextlib import suppress

from ...detection import Assessment, State
from ...probes import Prober
from ...processes import Inspector
from .base import Job, Link, Source, Status

FIND_SPACING = 600
SLEEP_MARGIN = 6
FIRST_STACKS_AFTER = 0.9  # most doubts are over by then
STACK_SPACING = 3
STACK_SPACING_WHEN_HUNG = 30
FRESH_STACKS = 5
STACKS_KEPT_FOR = 60


class ProcessSource(Source):
    def __init__(self, link: Link, prober: Prober, address: tuple[str, int]) -> None:
        self._link = link
        self._identity = prober.identity
        self.inspector = Inspector(address, link.clock.now)
        self.search = Job(link)
        self._looks = Job(link)
        self._stacks = Job(link)  # apart from the looks, so that a py-spy which hangs holds up nothing

    def run(self, latest: Assessment) -> None:
        if latest.plan.processes and self.inspector.family:
            self._looks.start(self._look)

    def status(self, latest: Assessment) -> Status:
        inspector = self.inspector
        witnesses = []
        if inspector.family:
            witnesses.append("process")
        if inspector.has_stacks and not inspector.stack_problem:
            witnesses.append("stacks")
        return Status(tuple(witnesses), hint=inspector.hint if self._identity.profile.processes else "")

    def close(self) -> None:
        for job in (self.search, self._looks, self._stacks):
            job.cancel()

    def begin_process(self) -> None:
        self.inspector.family = None
        self.search.start(self._find)

    def sweep(self, latest: Assessment) -> None:
        """Ranks can come and go."""
        if latest.verdict.state is State.HEALTHY and not latest.plan.processes:
            self.search.start(self._find, FIND_SPACING if self.inspector.whole else 0)

    @property
    def stacks(self) -> str:
        return self.inspector.stacks_text if self._stacks_age < STACKS_KEPT_FOR else ""

    async def refresh_stacks(self) -> None:
        if self._stacks_age > FRESH_STACKS:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.inspector.take_stacks(), 10)

    @property
    def _stacks_age(self) -> float:
        return self._link.clock.now() - self.inspector.stacks_at

    async def _find(self) -> None:
        await self.inspector.find()
        self._identity.command_is_read = self.inspector.family is not None
        if family := self.inspector.family:
            self._identity.setup.connector = family.connector
            if family.sleeps_after:
                self._identity.leave_idle = family.sleeps_after + SLEEP_MARGIN

    async def _look(self) -> None:
        began = self._link.clock.now()
        while (latest := self._link.assess()).plan.processes and (look := await self.inspector.look()):
            self._link.report(look)
            lasted = look.at - began
            settled = latest.verdict.state.failing and lasted > STACK_SPACING_WHEN_HUNG
            if lasted >= FIRST_STACKS_AFTER:
                self._stacks.start(self.inspector.take_stacks, STACK_SPACING_WHEN_HUNG if settled else STACK_SPACING)
            await asyncio.sleep(5 if settled else 1)
