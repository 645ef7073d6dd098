"""What the status page says first: its headline, and a card for each group and for each model with several parts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..detection import State
from ..groups import Group
from ..incidents import Incident, LabelQuery
from ..incidents.label_query import lowered
from ..service import Service
from ..service.routes import serves
from ..target import Watch
from ..text import count


class Part(NamedTuple):
    """The replicas of one role, or the gateways."""

    title: str
    serving: int
    total: int
    broken: list[Watch]
    needed: int

    @property
    def short(self) -> bool:
        return self.serving < self.needed

    @property
    def words(self) -> str:
        verb = "serves" if self.serving == 1 else "serve"
        if self.short:
            return f"{self.serving:,} {verb}, {self.needed:,} {'is' if self.needed == 1 else 'are'} needed"
        return f"{self.serving:,} of {self.total:,} {verb}"


class Card(NamedTuple):
    name: str
    key: dict[str, str]
    parts: list[Part]
    incident: Incident | None

    @property
    def look(self) -> State:
        if self.incident:
            return State(self.incident.state)
        broken = [part for part in self.parts if part.broken]
        if any(not part.serving for part in broken):
            return State.DEAD
        if broken:
            return State.STALLED
        return State.STARTING if any(part.short for part in self.parts) else State.HEALTHY

    @property
    def troubled(self) -> bool:
        return self.look not in (State.HEALTHY, State.STARTING)


def _part(title: str, watches: list[Watch], needed: int) -> Part:
    broken = [watch for watch in watches if watch.verdict.state.failing]
    return Part(title, sum(map(serves, watches)), len(watches), broken, needed)


def _gateways(service: Service) -> dict[str, list[Watch]]:
    """By the model that they pass requests for."""
    found = defaultdict(list)
    for gateway, by_model in service.routes.behind.items():
        for model in {service.labels.of(engine).get("model", "") for each in by_model.values() for engine in each}:
            found[model].append(gateway)
    return found


def _parts_of(service: Service, group: Group) -> Iterator[Part]:
    for role, replicas in sorted(group.roles.items(), reverse=True):
        watches = [service.watches[member.name] for member in replicas.members if member.name in service.watches]
        yield _part(role, watches, group.rule.least)


def _roles_by_model(service: Service) -> dict[str, dict[str, list[Watch]]]:
    found: defaultdict[str, defaultdict[str, list[Watch]]] = defaultdict(lambda: defaultdict(list))
    for watch in service.watches.values():
        labels = service.labels.of(watch)
        if "model" in labels and not watch.assessment.server.gateway:
            found[labels["model"]][labels.get("role", "")].append(watch)
    return dict(found)


def cards(service: Service) -> list[Card]:
    """Worst first."""
    gateways = _gateways(service)

    def in_front_of(model: str | None) -> list[Part]:
        return [_part("gateway", gateways[model], 0)] if model in gateways else []

    found = []
    shown = set()
    for name, group in service.monitor.groups.items():
        model = group.labels.get("model") if group.is_a_service else None
        shown.add(model)
        parts = [*in_front_of(model), *_parts_of(service, group)]
        found.append(Card(name, group.key, parts, service.ledger.open.get(name)))
    for model, roles in _roles_by_model(service).items():
        if model not in shown and (model in gateways or any(roles)):
            parts = in_front_of(model) + [_part(role, each, 0) for role, each in sorted(roles.items(), reverse=True)]
            found.append(Card(f"model={model}", {"model": model}, parts, None))
    return sorted(found, key=lambda card: (card.incident is None, -card.look.badness, card.name))


def headline(service: Service) -> tuple[int, str]:
    """The number that need somebody, and the words."""
    states = Counter(watch.verdict.state for watch in service.watches.values())
    incidents = service.ledger.open.values()
    failing = sum(number for state, number in states.items() if state.failing)
    groups = sum(incident.of_group and incident.is_outage for incident in incidents)
    if failing or groups:
        who = [f"{failing:,} of {states.total():,}{' targets' if groups else ''}"] if failing else []
        who += [count(groups, "group")] if groups else []
        return failing + groups, f"{' and '.join(who)} {'needs' if failing + groups == 1 else 'need'} you"
    warnings = sum(not incident.is_outage for incident in incidents)
    doubts = {
        f"{states[State.MISCONFIGURED]:,} cannot be tested": states[State.MISCONFIGURED],
        f"{states[State.STALLED]:,} stalled": states[State.STALLED],
        count(len(incidents) - warnings, "open outage"): len(incidents) - warnings,
        count(warnings, "open warning"): warnings,
    }
    calm = "Nothing is hung, dead or degraded" if states else "No targets yet"
    return 0, ", ".join(text for text, number in doubts.items() if number) or calm


def matching(service: Service, text: str) -> list[Watch]:
    if not text.strip():
        return list(service.watches.values())
    if group := service.monitor.groups.get(text.strip()):  # even if it has no members left
        return [service.watches[member.name] for member in group.members if member.name in service.watches]
    known = {watch: _searched(service, watch) for watch in service.watches.values()}
    query = LabelQuery.read(text, known.values)
    return [watch for watch, labels in known.items() if query.takes(labels)]


def _searched(service: Service, watch: Watch) -> dict[str, str]:
    own = {"target": watch.target.name, "url": watch.target.url or ""}
    return lowered(own | {"state": watch.verdict.state, "reason": watch.verdict.reason} | service.labels.of(watch))
