"""How each model or adapter fares that is asked in turn, and whose turn is next."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Literal, NamedTuple

from ... import observations as seen
from ... import policy
from ...config import Thresholds
from ...observations import Outcome
from ..events import FOREVER, NEVER, Delta, Event, Turn

FAILURES_PROVE = 3
UNANSWERED_COUNTS_AS = 1.5  # failures
MISSING_FOR = 20  # from the list, before it is gone
MOST_IN_FLIGHT = 2
BREAKERS_CLOSE_WITHIN = 90  # of an engine's return, during which a gateway's broken models are asked again soon
SOON = 15
MOST_REMEMBERED = 4000


class ModelState(StrEnum):
    UNTESTED = "untested"
    HEALTHY = "healthy"
    FAILING = "failing"
    HUNG = "hung"
    GONE = "gone"


class Model(NamedTuple):
    state: ModelState = ModelState.UNTESTED
    asked_at: float = NEVER
    failures: float = 0  # in a row
    since: float = NEVER  # the first of them, or when it left the list
    ended_at: float = NEVER  # its last turn
    detail: str = ""
    listed: bool = True


class ModelsView(NamedTuple):
    models: Mapping[str, Model]
    broken: tuple[str, ...]
    next: str  # whose turn it is
    next_at: float  # not before
    sent_at: float  # the last turn
    passed_at: float
    passed: str  # the model that passed last


@dataclass(slots=True)
class Models:
    hears: ClassVar[tuple[type, ...]] = (
        Turn,
        Delta,
        seen.CanaryEnded,
        seen.Listed,
        seen.Backends,
        seen.Configured,
        seen.Server,
    )
    LOOKS_BACK: ClassVar[float] = 900

    _setting: tuple[str, ...] | Literal["all"] = ()
    _gateway: bool = False
    _listed: tuple[str, ...] | None = None
    _backends: seen.Backends | None = None
    _models: dict[str, Model] = field(default_factory=dict)
    _flying: frozenset[str] = frozenset()
    _queue_moved_at: float = NEVER
    _worked_at: float = NEVER
    _engine_returned_at: float = NEVER
    _sent_at: float = NEVER
    _passed_at: float = NEVER
    _passed: str = ""
    _view: ModelsView | None = None  # kept, since there may be hundreds to go through
    _view_holds_until: float = NEVER

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Delta():
                self._read(event)
                return
            case Turn(seen.CanarySent() as sent):
                self._send(sent)
            case Turn(seen.CanaryEnded() as end):
                self._end(end)
            case seen.CanaryEnded(outcome=Outcome.PASSED):
                self._worked_at = event.at
            case seen.Listed() | seen.Backends() | seen.Configured() | seen.Server():
                self._told(event)
                self._choose(event.at)
        self._view_holds_until = NEVER

    def _read(self, delta: Delta) -> None:
        if delta.counted and not delta.own:
            self._worked_at = delta.at
            if delta.new.waiting:
                self._queue_moved_at = delta.at

    def _told(self, event: seen.Listed | seen.Backends | seen.Configured | seen.Server) -> None:
        match event:
            case seen.Listed():
                self._listed = event.models
                if event.anew:
                    self._models = {}
            case seen.Backends():
                if self._backends and event.serving > self._backends.serving:
                    self._engine_returned_at = event.at
                self._backends = event
            case seen.Configured():
                self._setting = event.models
                self._flying = frozenset()
            case _:
                self._gateway = event.gateway

    def _wanted(self, listed: tuple[str, ...]) -> tuple[str, ...]:
        if self._setting == "all":
            return tuple(dict.fromkeys((*listed, *self._models)))[:MOST_REMEMBERED]
        if self._setting:
            return self._setting
        if self._backends is None:
            return ()
        # A gateway's other models may cost money. One that fails has not recovered by losing its engines.
        failing = (name for name, model in self._models.items() if model.failures)
        return tuple(dict.fromkeys((*self._backends.models, *failing)))

    def _choose(self, now: float) -> None:
        if self._listed is None:
            return
        listed = set(self._listed)
        models = {}
        for name in filter(None, self._wanted(self._listed)):
            model = self._models.get(name, Model())
            # An engine may load an adapter that it does not list, so it is not asked. A gateway may serve by pattern.
            present = name in listed or (self._gateway and self._setting != "all")
            if present != model.listed:
                model = Model() if present else Model(model.state, since=now, listed=False)
            models[name] = model
        self._models = models

    def _send(self, sent: seen.CanarySent) -> None:
        self._sent_at = sent.at
        self._flying |= {sent.model}
        if sent.model in self._models:
            self._models[sent.model] = self._models[sent.model]._replace(asked_at=sent.at)

    def _end(self, end: seen.CanaryEnded) -> None:
        self._flying -= {end.model}
        old = self._models.get(end.model)
        if old is None or not old.listed:
            return
        if end.outcome in (Outcome.PASSED, Outcome.ODD):
            self._worked_at = end.at
            self._models[end.model] = Model(ModelState.HEALTHY, old.asked_at)
            self._passed_at = end.at
            self._passed = end.model
        elif not self._is_excused(old, end):
            failures = old.failures + (UNANSWERED_COUNTS_AS if end.outcome is Outcome.LOST else 1)
            # Unless something else has worked since its last failure, it may only be failing with its server.
            proved = failures >= FAILURES_PROVE and self._worked_at > old.ended_at
            self._models[end.model] = old._replace(
                state=_FAULTS.get(end.outcome, ModelState.FAILING) if proved else old.state,
                failures=failures,
                since=old.since if old.failures else old.asked_at,
                ended_at=end.at,
                detail=end.detail,
            )

    def _is_excused(self, model: Model, end: seen.CanaryEnded) -> bool:
        if end.outcome in (Outcome.LOST, Outcome.BUSY):
            # An adapter also waits for as long as others fill the engine's --max-loras.
            held_up = self._backends is not None and end.model in self._backends.held_up
            return (
                held_up or self._queue_moved_at > model.asked_at or (end.outcome is Outcome.BUSY and not self._gateway)
            )
        if end.outcome is Outcome.BAD_ENDPOINT:  # it may take a kind of request that no canary has
            return model.state is ModelState.UNTESTED
        return end.outcome in (Outcome.WITHDRAWN, Outcome.RESTING) or policy.is_limit(end)

    def view(self, now: float) -> ModelsView | None:
        if now >= self._view_holds_until:
            self._view_holds_until = self._find_gone(now)
            self._view = self._build() if self._models else None
        return self._view

    def _find_gone(self, now: float) -> float:
        """Returns when the next that is missing will be."""
        next_at = FOREVER
        for name, model in self._models.items():
            if not model.listed and now - model.since >= MISSING_FOR:
                self._models[name] = model._replace(state=ModelState.GONE, detail="the server does not list it")
            elif not model.listed:
                next_at = min(next_at, model.since + MISSING_FOR)
        return next_at

    def _build(self) -> ModelsView:
        askable = {name: model for name, model in self._models.items() if model.listed and name not in self._flying}
        name, next_at = self._next(askable) if len(self._flying) < MOST_IN_FLIGHT else ("", FOREVER)
        broken = tuple(name for name, model in self._models.items() if model.state in _BROKEN)
        return ModelsView(dict(self._models), broken, name, next_at, self._sent_at, self._passed_at, self._passed)

    def _next(self, askable: Mapping[str, Model]) -> tuple[str, float]:
        """First one in doubt, once another has worked; then a broken one that is due; then the longest unasked."""
        for name, model in askable.items():
            if model.failures and model.state not in _BROKEN and self._worked_at > model.ended_at:
                return name, NEVER
        broken = [(self._again_at(model), name) for name, model in askable.items() if model.state in _BROKEN]
        others = [(model.asked_at, name) for name, model in askable.items() if model.state not in _BROKEN]
        again_at, name = min(broken, default=(FOREVER, ""))
        if others and again_at > self._sent_at:
            return min(others)[1], NEVER
        return name, again_at

    def _again_at(self, broken: Model) -> float:
        may_be_back = broken.ended_at < self._engine_returned_at + BREAKERS_CLOSE_WITHIN
        return broken.ended_at + (SOON if may_be_back else policy.RARELY)


_FAULTS = {Outcome.LOST: ModelState.HUNG, Outcome.UNKNOWN_MODEL: ModelState.GONE}
_BROKEN = (ModelState.FAILING, ModelState.HUNG, ModelState.GONE)
