"""Sends the canaries that the plan asks for, and withdraws those that are no longer needed."""

import asyncio
from collections.abc import Callable

from ... import policy
from ...config import Target
from ...detection import Assessment, State
from ...observations import CanaryEnded, CanarySent, Listed, Observation, Outcome, Rest
from ...probes import Canary, Prober
from .base import Job, Link, Source, Status


class CanarySource(Source):
    def __init__(
        self, link: Link, prober: Prober, target: Target, pause: Job, on_ended: Callable[[CanaryEnded], None]
    ) -> None:
        """A canary waits for the job `pause`, since a request can crash an old engine that sleeps."""
        self._link = link
        self._identity = prober.identity
        self._pause = pause
        self._on_ended = on_ended
        self._flights: dict[tuple[str, bool], asyncio.Task[None]] = {}  # by rank, and whether it is the backup
        self._turns: dict[str, asyncio.Task[None]] = {}  # by model
        self._models = prober.models
        self._asks_in_turn = bool(target.models)
        self._has_a_model = bool(target.model)
        self._unused = target.unused_without_canaries
        self._listed: list[str] | None = None
        self.probe = Canary(prober, target, self._heard)

    def status(self, latest: Assessment) -> Status:
        if not latest.passive:
            return Status(warnings=(f"The setting {self._unused}" if self._unused else "",))
        return Status(warnings=(policy.passive_notice(latest.passive, has_metrics="metrics" in latest.witnesses),))

    def drop_needless(self, latest: Assessment) -> None:
        if self._flights:
            awaited = {rank.name for rank in latest.ranks if rank.canary_since is not None}
            for key in [key for key, task in self._flights.items() if task.done() or key[0] not in awaited]:
                self._drop(key)

    def run(self, latest: Assessment) -> None:
        self.report_models()
        for sent in latest.plan.canaries:
            if self._identity.hazard:  # the judge hears of a new one only with the next read
                return
            if self._identity.profile.is_gateway and not self._may_ask_gateway(sent):
                continue
            if sent.turn:
                self._link.report(sent)
                self._turns[sent.model] = asyncio.create_task(self._take_turn(sent))
                continue
            self._drop((sent.engine, True))
            self._drop((sent.engine, sent.backup))
            self._link.report(sent)
            self._flights[sent.engine, sent.backup] = asyncio.create_task(self._fly(sent))

    def _may_ask_gateway(self, sent: CanarySent) -> bool:
        """A canary that names no model would go to the first that the gateway lists."""
        ways = self._identity.ways
        if ways is None:
            return False
        return bool(sent.model) or self._has_a_model or self._identity.fronts_own_engines or policy.NO_NAME in ways

    def report_models(self, *, anew: bool = False) -> None:
        names = self._models.names
        if names and (anew or names != self._listed) and (self._asks_in_turn or self._identity.profile.is_gateway):
            self._listed = names
            self._link.report(Listed(self._link.clock.now(), tuple(names), anew))

    def close(self) -> None:
        for turn in self._turns.values():
            turn.cancel()
        for key in list(self._flights):
            self._drop(key)

    def _drop(self, key: tuple[str, bool]) -> None:
        """This closes its connection, and so the server aborts it."""
        if flight := self._flights.pop(key, None):
            flight.cancel()

    async def _fly(self, sent: CanarySent) -> None:
        if self._pause.task:
            await asyncio.wait([self._pause.task])
            ranks = self._link.assess().ranks
            if not any(rank.name == sent.engine and rank.canary_since is not None for rank in ranks):
                return
        if not await self._link.guarded(lambda: self.probe.fly(sent)):
            self._link.report(CanaryEnded(self._link.clock.now(), sent.engine, Outcome.WITHDRAWN))

    async def _take_turn(self, sent: CanarySent) -> None:
        if self._pause.task:
            await asyncio.wait([self._pause.task])
        rests = self._link.assess().verdict.state is State.SLEEPING
        if rests or not await self._link.guarded(lambda: self.probe.fly(sent)):
            now = self._link.clock.now()
            self._link.report(CanaryEnded(now, sent.engine, Outcome.WITHDRAWN, model=sent.model, turn=True))
        del self._turns[sent.model]

    def _heard(self, observation: Observation) -> None:
        self._link.report(observation)
        if isinstance(observation, CanaryEnded) and not observation.turn:
            self._drop((observation.engine, not observation.backup))
            if observation.outcome is Outcome.RESTING:
                self._link.report(Rest(observation.at, "paused", by_refusal=True))
            self._on_ended(observation)
