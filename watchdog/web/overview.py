"""What the status page says first: its headline, and a card for each group and for each model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from ..detection import State
from ..fleet import FleetView, Group, Member, Standing
from ..incidents import Incident
from ..service import Service
from ..storage.label_query import LabelQuery, lowered
from ..target import Runner
from ..text import count


class Part(NamedTuple):
    """The replicas of one role, or the gateways."""

    title: str
    serving: int
    total: int
    broken: list[Member]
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
        return State.STARTING if any(part.short or not part.serving for part in self.parts) else State.HEALTHY

    @property
    def troubled(self) -> bool:
        return self.look is not State.HEALTHY


def _part(title: str, members: list[Member], needed: int) -> Part:
    broken = [each for each in members if each.standing is Standing.OUT or each.snapshot.verdict.state.failing]
    return Part(title, sum(each.standing is Standing.SERVING for each in members), len(members), broken, needed)


def _gateways(view: FleetView) -> dict[str, list[Member]]:
    """Return the gateways by the model that they pass requests for."""
    found = defaultdict(list)
    for gateway, routes in view.routes.items():
        for model in {route.model for route in routes}:
            found[model].append(view.members[gateway])
    return found


def _parts_of(group: Group) -> Iterator[Part]:
    for role, replicas in sorted(group.roles.items(), reverse=True):
        yield _part(role, replicas.members, group.rule.least)


def _roles_by_model(view: FleetView) -> dict[str, dict[str, list[Member]]]:
    found: defaultdict[str, defaultdict[str, list[Member]]] = defaultdict(lambda: defaultdict(list))
    for member in view.members.values():
        labels = member.labels
        if "model" in labels and not member.snapshot.record.is_gateway:
            found[labels["model"]][labels.get("role", "")].append(member)
    return dict(found)


def cards(service: Service) -> list[Card]:
    """Return a card for each group and each model, worst first."""
    gateways = _gateways(service.view)

    def in_front_of(model: str | None) -> list[Part]:
        return [_part("gateway", gateways[model], 0)] if model in gateways else []

    found = []
    shown = set()
    for name, group in service.view.groups.items():
        model = None if "node" in group.key else group.record.labels.get("model")
        shown.add(model)
        parts = [*in_front_of(model), *_parts_of(group)]
        found.append(Card(name, group.key, parts, service.book.open.get(name)))
    for model, roles in _roles_by_model(service.view).items():
        if model not in shown and len(service.view.members) > 1:
            parts = in_front_of(model) + [_part(role, each, 0) for role, each in sorted(roles.items(), reverse=True)]
            found.append(Card(f"model={model}", {"model": model}, parts, None))
    return sorted(found, key=lambda card: (card.incident is None, -card.look.badness, card.name))


def headline(runners: Iterable[Runner], incidents: Collection[Incident]) -> tuple[int, str]:
    """Return how many of these targets and open incidents need somebody, and the words."""
    states = Counter(runner.snapshot.verdict.state for runner in runners)
    failing = sum(number for state, number in states.items() if state.failing)
    groups = sum(incident.of_group and incident.paged_at is not None for incident in incidents)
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


def matching(service: Service, text: str) -> list[Runner]:
    if not text.strip():
        return list(service.targets.runners.values())
    if group := service.view.groups.get(text.strip()):  # even if it has no members left
        return [
            service.targets.runners[member.name] for member in group.members if member.name in service.targets.runners
        ]
    known = {runner: _searched(runner) for runner in service.targets.runners.values()}
    query = LabelQuery.read(text, known.values)
    return [runner for runner, labels in known.items() if query.takes(labels)]


def groups_of(service: Service, name: str) -> list[str]:
    return [group.name for group in service.view.groups.values() if any(each.name == name for each in group.members)]


def hint_for(service: Service, text: str) -> str:
    """Say which label in a filter that matches nothing is unknown."""
    known = {"target", "url", "state", "reason", "severity", "model", "node", "role"}
    known.update(name.lower() for each in service.fleet.roster.records.values() for name in each.labels)
    for label in LabelQuery.labels_in(text):
        if label not in known:
            likely = get_close_matches(label, known, n=1)
            choices = f"Did you mean {likely[0]}?" if likely else f"The labels are {', '.join(sorted(known)[:20])}."
            return f"No target has a label named {label}. {choices}"
    return ""


def _searched(runner: Runner) -> dict[str, str]:
    own = {"target": runner.target.name, "url": runner.target.url or ""}
    return lowered(
        own
        | {"state": runner.snapshot.verdict.state, "reason": runner.snapshot.verdict.reason}
        | runner.snapshot.labels
    )
