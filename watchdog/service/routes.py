"""Which engines stand behind which gateway, as their models' names show, and so whose fault an outage is."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from .. import policy
from ..clock import Clock
from ..detection import Severity, State, reasons
from ..incidents import Incident, Silences
from ..observations import Backends
from ..target import Watch
from .labels import TargetLabels

EVERY = 2
RECENTLY = 20
BREAKERS_CLOSE_WITHIN = 90  # of their engines' recovery
READY_IS_READ = 60
_STUCK = (State.STALLED, State.HUNG)


def serves(watch: Watch) -> bool:
    verdict = watch.verdict
    works = verdict.ready() and verdict.state is not State.STALLED
    return works and (verdict.severity is not Severity.CRITICAL or verdict.meaning.partial)


class Routes:
    def __init__(
        self,
        watches: Mapping[str, Watch],
        labels: TargetLabels,
        open_incidents: Mapping[str, Incident],
        silences: Silences,
        clock: Clock,
    ) -> None:
        self._watches = watches
        self._labels = labels
        self._open = open_incidents
        self._silences = silences
        self._clock = clock
        self._at = -math.inf
        self.behind: dict[Watch, dict[str, list[Watch]]] = {}  # each gateway's engines, by model
        self._ever_listed: WeakKeyDictionary[Watch, set[str]] = WeakKeyDictionary()
        self._told: WeakKeyDictionary[Watch, Backends] = WeakKeyDictionary()
        self._covered_at: WeakKeyDictionary[Watch, float] = WeakKeyDictionary()

    def update(self) -> None:
        now = self._clock.now()
        if now - self._at < EVERY:
            return
        self._at = now
        gateways = [watch for watch in self._watches.values() if watch.assessment.server.gateway]
        by_model = self._engines_by_model() if gateways else {}
        self.behind = {gateway: self._engines_of(gateway, by_model) for gateway in gateways}
        for gateway, engines in self.behind.items():
            news = _backends(engines, now)
            if self._told.get(gateway, Backends(0)) != news:
                self._told[gateway] = news
                gateway.observe(replace(news, at=now))

    def _engines_by_model(self) -> dict[str, list[Watch]]:
        found: dict[str, list[Watch]] = {}
        for watch in self._watches.values():
            if not watch.assessment.server.gateway:
                aliases = (name for name in watch.listed if name not in watch.adapters)
                for model in {self._labels.model_of(watch), *aliases} - {""}:
                    found.setdefault(model, []).append(watch)
        return found

    def _engines_of(self, gateway: Watch, by_model: Mapping[str, list[Watch]]) -> dict[str, list[Watch]]:
        """Some gateways drop a model from their list when its last engine goes, so the list is remembered."""
        listed = self._ever_listed.setdefault(gateway, set())
        listed.update(gateway.listed, filter(None, [gateway.target.model]))
        if listed == {policy.NO_NAME} and len(by_model) == 1:  # a router that cannot name its model
            return {policy.NO_NAME: next(iter(by_model.values()))}
        listed &= {*by_model, *gateway.listed}
        return {model: engines for model, engines in by_model.items() if model in listed}

    def gateways_of(self, engine: Watch) -> dict[Watch, list[Watch]]:
        """Each with all of its engines for that model."""
        return {
            gateway: engines
            for gateway, by_model in self.behind.items()
            for engines in by_model.values()
            if engine in engines
        }

    def engines_page_for(self, gateway: Watch, incident: Incident) -> bool:
        """Whether a gateway's outage is one that on-call is woken for already, as its engines'."""
        by_model = self.behind.get(gateway, {})
        if incident.reason == reasons.MODEL_FAILING.name and (asked := gateway.assessment.models):
            failing = [by_model.get(model, []) for model in asked.broken]
        else:
            failing = list(by_model.values()) if incident.reason == reasons.NO_BACKEND.name else []
        now = self._clock.now()
        if failing and all(map(self._paged_as_out, failing)):
            self._covered_at[gateway] = now
        is_over = gateway.recovering and incident.grouped
        stays_covered = now - self._covered_at.get(gateway, -math.inf) < BREAKERS_CLOSE_WITHIN
        return is_over or (bool(failing) and stays_covered)

    def _paged_as_out(self, engines: list[Watch]) -> bool:
        incidents = (self._open.get(engine.target.name) for engine in engines)
        outages = [each for each in incidents if each and each.is_outage and not each.partial]
        heard = any(not self._silences.covering(each.labels(Severity.CRITICAL)) for each in outages)
        return heard and not self._can_serve(engines)

    def _can_serve(self, engines: list[Watch]) -> bool:
        roles: dict[str, bool] = {}
        for engine in engines:
            role = self._labels.of(engine).get("role", "")
            roles[role] = roles.get(role, False) or serves(engine)
        return roles.get("", False) or all(roles.values())

    def impact(self, engine: Watch) -> str:
        """What an engine's outage means for the users of its gateways."""
        if serves(engine):
            return ""
        for gateway, engines in self.gateways_of(engine).items():
            name = gateway.target.name
            if not self._can_serve(engines):
                return f"Users are affected: the gateway {name} has no engine left for this model."
            if engine.verdict.state is State.HUNG and self._clock.now() - engine.unready_at > READY_IS_READ:
                return (
                    f"The gateway {name} is likely still sending users to it, since a hung engine passes /health."
                    f" Take it out of the gateway's workers, or have the gateway follow /ready/{engine.target.name}."
                )
        return ""


def _backends(by_model: Mapping[str, list[Watch]], now: float) -> Backends:
    engines = {engine for each in by_model.values() for engine in each}
    return Backends(
        at=0,
        models=tuple(sorted(by_model)),
        engines=len(engines),
        serving=sum(map(serves, engines)),
        used=any(now - engine.assessment.used_at < RECENTLY for engine in engines),
        held_up=tuple(model for model, each in sorted(by_model.items()) if _holds_requests_up(each)),
    )


def _holds_requests_up(engines: Iterable[Watch]) -> bool:
    states = [(engine.verdict.state, serves(engine)) for engine in engines]
    waits = any(state is State.SATURATED or state in _STUCK for state, _ in states)
    return waits and any(serving for _, serving in states)
