"""Describes each open incident for paging: what has failed, and what its page would name."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Set

from ..detection import Severity, State, reasons
from ..incidents import Incident
from .condition import GroupCondition
from .cover import Candidate, Failure, Name
from .group import Group
from .member import Member, Standing
from .replicas import Replicas
from .routes import Route, Routes

GATHER = 8  # the most that a page waits for suspected members, so that replicas which fail together are one page
BREAKERS_CLOSE_WITHIN = 90  # a gateway's circuit breakers, after its engines have recovered
PROVED_AGAIN_WITHIN = 240  # a covered outage, after a restart of the watchdog


class Candidates:
    """Made anew at each step."""

    def __init__(
        self,
        members: Mapping[str, Member],
        groups: Mapping[str, Group],
        routes: Routes,
        redundant: Set[str],
        models_down_at: Mapping[str, float],
        wall: float,
    ) -> None:
        """`models_down_at` says when each model of a gateway was last unable to serve."""
        self._routes = routes
        self._redundant = redundant
        self._models_down_at = models_down_at
        self._wall = wall
        self._last_replicas = _last_replicas(members.values())
        self._groups_of: defaultdict[str, list[Group]] = defaultdict(list)  # of the members with an incident
        for group in groups.values():
            for member in (member for member in group.members if member.incident):
                self._groups_of[member.name].append(group)

    def of_target(self, member: Member, incident: Incident) -> Candidate:
        unproved = member.snapshot.verdict.remembered and member.lasted < PROVED_AGAIN_WITHIN
        waits = incident.recovered_at is not None or (unproved and incident.paged_at is None)
        waits |= self._gathers([member], member.name)
        failures = [failure._replace(waits=waits or failure.waits) for failure in self._failures(member, incident)]
        adapters = (name for model in incident.broken_models for name in self._adapter_names(member, model))
        return Candidate(incident, failures, frozenset([*_names(member), *adapters]))

    def of_group(self, condition: GroupCondition, incident: Incident) -> Candidate:
        group, out = condition.group, condition.out
        none_serves = incident.state == State.DEAD
        names: set[Name] = {("group", group.name), *(name for member in out for name in _names(member))}
        if "model" in group.record.labels:
            names.add(("model", group.record.labels["model"]))
        failures = [each for member in out if member.incident for each in self._failures(member, member.incident)]
        if not failures or any(not group.roles[role].out for role in group.faults):
            # Replicas are missing, so the page is for all whom the group's members would have paged.
            known_as = tuple(
                sorted(name for name in names if name[0] == "group" or (name[0] == "model" and none_serves))
            )
            failures += [Failure(labels, known_as) for labels in group.record.alert_labels or [group.subject.labels]]
        waits = condition.verdict.severity is not Severity.CRITICAL or self._gathers(out, group.name)
        lost_at = (incident.last_replica_lost_at if none_serves else None) or -math.inf
        failures = [
            failure._replace(
                redundant=False,
                waits=waits or failure.waits,
                lost_at=failure.lost_at if _follows_engines(failure) else max(failure.lost_at, lost_at),
            )
            for failure in failures
        ]
        fewest = 1 if group.configured and group.faults else 2
        return Candidate(incident, failures, frozenset(names), fewest)

    def _gathers(self, out: list[Member], subject: str) -> bool:
        """Whether a page for these members should wait, since a larger group may be proved out in a moment."""
        if not any(member.standing is Standing.OUT and member.lasted < GATHER for member in out):
            return False
        others = {
            group.name: group for member in out for group in self._groups_of[member.name] if group.name != subject
        }
        return any(group.may_soon_name() > len(out) for group in others.values())

    def _failures(self, member: Member, incident: Incident) -> list[Failure]:
        labels = incident.whereabouts | member.labels | {"target": member.name}
        whole = Failure(
            labels,
            (("target", member.name),),
            redundant=member.name in self._redundant,
            lost_at=member.failed_at if member.name in self._last_replicas else -math.inf,
        )
        routes = {route.listed_as: route for route in self._routes.get(member.name, ())}
        if incident.partial and incident.broken_models:
            parts = {
                model: whole._replace(known_as=(*whole.known_as, *self._adapter_names(member, model)))
                for model in incident.broken_models
            }
        else:
            # A gateway that refuses everything fails each model. One that only errs or stalls may fail just those
            # whose engines are out.
            is_general = incident.reason == reasons.NO_BACKEND.name or _is_gateways_own(incident)
            suspects = [name for name, route in routes.items() if not is_general and self._may_explain(route, incident)]
            parts = dict.fromkeys(suspects or routes, whole)
            if member.snapshot.record.is_gateway and _is_gateways_own(incident):
                parts |= dict.fromkeys(member.snapshot.record.models, whole)  # also those without a watched engine
        return [self._of_model(model, routes.get(model), each, incident) for model, each in parts.items()] or [whole]

    def _of_model(self, model: str, route: Route | None, failure: Failure, incident: Incident) -> Failure:
        """Describe the failure to serve one model. At a gateway, the engines on the model's route may be to blame."""
        failure = failure._replace(labels={"model": route.model if route else model} | dict(failure.labels))
        if route is None or _is_gateways_own(incident) or not self._may_explain(route, incident):
            return failure
        if route.can_serve():
            return failure._replace(waits=True)
        return failure._replace(known_as=(*failure.known_as, ("model", route.model)), lost_at=-math.inf)

    def _may_explain(self, route: Route, incident: Incident) -> bool:
        """Whether the route's engines are down, or came back too lately for the gateway to have noticed."""
        down_at = self._models_down_at[route.model]
        return not route.can_serve() or (incident.began_at <= down_at and self._wall - down_at < BREAKERS_CLOSE_WITHIN)

    def _adapter_names(self, member: Member, model: str) -> list[Name]:
        """Name a model's failure so that the same model failing on several members of a group is one failure."""
        return [("adapter", group.name, model) for group in self._groups_of[member.name] if group.configured]


def in_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Sort the candidates so that each comes before those that its page should cover."""

    def rank(candidate: Candidate) -> tuple[object, ...]:
        incident = candidate.incident
        return (
            any(map(_follows_engines, candidate.failures)) and not _names_an_engine(candidate),
            -sum(name[0] == "target" for name in candidate.names),
            not incident.of_group,
            "node" in incident.group_key,
            incident.opened_at,
            incident.target,
        )

    return sorted(candidates, key=rank)


def _is_gateways_own(incident: Incident) -> bool:
    """Whether the gateway itself does not answer, which no engine can cause."""
    meaning = reasons.named(incident.state, incident.reason)
    return meaning is not reasons.NO_BACKEND and (incident.state == State.DEAD or meaning is reasons.UNRESPONSIVE)


def _follows_engines(failure: Failure) -> bool:
    return failure.known_as[0][0] == "target" and failure.known_as[-1][0] == "model"


def _names_an_engine(candidate: Candidate) -> bool:
    return any(name[0] == "model" for name in candidate.names)


def _names(member: Member) -> list[Name]:
    """A page for an engine that is out also explains why gateways fail its model."""
    names: list[Name] = [("target", member.name)]
    if member.standing is Standing.OUT and "model" in member.labels and not member.snapshot.record.is_gateway:
        names.append(("model", member.labels["model"]))
    return names


def _last_replicas(members: Iterable[Member]) -> set[str]:
    """Name the last replica to fail of each service that has none left."""
    members = list(members)
    failing = {member.service for member in members if member.standing is Standing.OUT}
    by_service: defaultdict[Hashable, list[Member]] = defaultdict(list)
    for member in members if failing else ():
        if member.service in failing:
            by_service[member.service].append(member)
    lost = (replicas for replicas in map(Replicas.of, by_service.values()) if replicas.lost)
    return {max(replicas.out, key=lambda member: member.failed_at).name for replicas in lost}
