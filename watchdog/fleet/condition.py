"""A group's verdict, in the form that the tracker takes."""

import math
from collections.abc import Container, Iterable
from dataclasses import replace

from ..detection import Reason, State, Verdict, reasons
from ..incidents import Condition, Incident
from ..snapshot import NOT_PROBED
from ..text import count, one_line
from .group import Group
from .member import Member, Standing
from .replicas import Replicas
from .routes import Routes, impact

LISTED = 10
JUST_NOW = 5
_KEPT_OF_THE_WORST = ("state", "reason", "summary", "numbers", "members", "cause", "remedy")


class GroupCondition(Condition):
    def __init__(
        self,
        group: Group,
        incident: Incident | None,
        redundant: Container[str],
        routes: Routes,
        slower: str,
        now: float,
        epoch: float,
    ) -> None:
        """`slower` says that a new version is slower than the last. `epoch` is the wall time of moment 0."""
        self.group = group
        self.at = now
        self.ended = group.ended
        self.resolve_after = group.rule.resolve_after
        limits = (group.members[0].snapshot.assessment if group.members else NOT_PROBED).limits
        self.flapping_resolve_after = limits.flapping_resolve_after
        self._epoch = epoch
        self._routes = routes
        self.out = group.out  # the members that the incident names
        outage = incident if incident and incident.is_outage else None
        if outage and not group.faults:
            # The page has stood in for these members' own, so it lasts until they serve or have other cover.
            self.out = [each for each in group.out if each.name in outage.members and each.name not in redundant]
        self.verdict = self._verdict(outage, slower)

    def _verdict(self, outage: Incident | None, slower: str) -> Verdict:
        group = self.group
        if group.faults:
            role = min(sorted(group.faults), key=lambda role: (not group.roles[role].lost, group.roles[role].serving))
            replicas = group.roles[role]
            if outage and outage.state == State.DEAD and replicas.trusted and not replicas.serving:
                return Verdict(reasons.STALLED, "No replica is seen to serve.")
            return self._fault(group.faults[role], role, replicas)
        if outage and self.out:
            return self._fault(reasons.REPLICAS_OUT, "", Replicas.of(group.members)._replace(out=self.out))
        if outage and not all(each.have_recovered(group.rule, group.arriving) for each in group.roles.values()):
            return Verdict(reasons.LOADING, f"{self.recovery}.")
        if slower and not outage and not group.ended:
            return Verdict(reasons.SLOWER_VERSION, slower)
        return Verdict(reasons.SERVING, f"{self.recovery}.")

    def _fault(self, meaning: Reason, role: str, replicas: Replicas) -> Verdict:
        if meaning.state is State.DEAD:
            self.last_replica_lost_at = self._lost_at(role, replicas)
        impacts = (impact(member.name, member.snapshot.verdict.state, self._routes) for member in replicas.out[:LISTED])
        sentences = [
            _who_is_out(role, replicas),
            self._who_serves(role, replicas),
            _what_they_share(replicas.out),
            next(filter(None, impacts), ""),
        ]
        self.detail = " ".join(filter(None, sentences))
        example = _most_telling(replicas.out)
        summary = f"{self.detail} {example.target}: {example.summary}" if example else self.detail
        onsets = [member.incident.began_at - self._epoch for member in replicas.out if member.incident]
        numbers = {standing.value: self.group.count(standing) for standing in Standing}
        return Verdict(meaning, summary, min(onsets, default=None), numbers)

    def _lost_at(self, role: str, replicas: Replicas) -> float:
        """Return the onset of the last replica's outage, or its last service if that replica left or failed again."""
        proved_at = max((member.incident.opened_at for member in replicas.out if member.incident), default=-math.inf)
        if not replicas.out or (role in self.group.served_at and proved_at - self._epoch < self.at - JUST_NOW):
            return self.group.served_at.get(role, self.at)
        return min(self.at, max(member.failed_at for member in replicas.out) - self._epoch)

    def _who_serves(self, role: str, replicas: Replicas) -> str:
        if not replicas.members:
            return f"The group has no {role} replicas left." if role else "The group has no replicas left."
        parts = [f"{replicas.serving:,} serving"]
        if replicas.serving < self.group.rule.least:
            parts[0] += f" ({self.group.rule.least:,} needed)"
        if starting := replicas.starting + self.group.arriving:
            parts.append(f"{starting:,} starting")
        if unknown := replicas.trusted + replicas.unseen:
            parts.append(f"{unknown:,} unknown")
        return f"{' and '.join(parts)}."

    @property
    def recovery(self) -> str:
        return f"{self.group.count(Standing.SERVING):,} of {len(self.group.members):,} serve"

    def proves_service(self, incident: Incident, failed_at: float) -> bool:
        return True  # the members' standings are that proof

    def end_without_recovery(self, incident: Incident) -> str:
        served_before = sum(incident.numbers.get(each, 0) for each in (Standing.SERVING, Standing.UNKNOWN))
        came_back = any(m.name in incident.members and m.standing is Standing.SERVING for m in self.group.members)
        if not incident.is_outage or came_back or self.group.count(Standing.SERVING) > served_before:
            return ""
        return f"No replica has recovered, but the group is within its limits again; {self.recovery}."

    def described(self, incident: Incident) -> Incident:
        incident = replace(self._with_verdict(incident), members=[member.name for member in self.out])
        example = _most_telling(self.out)
        if example and _fail_alike(self.out):
            incident = replace(incident, cause=example.cause, remedy=example.remedy)
        else:
            remedy = self.verdict.meaning.remedy.format(name=self.group.name)
            cause = f"{example.target}: {example.cause}" if example and example.cause else ""
            incident = replace(incident, cause=cause, remedy=remedy)
        worst = incident.worst
        if worst and (self.verdict.state.badness, len(self.out)) < (
            State(worst["state"]).badness,
            len(worst["members"]),
        ):
            return incident
        return replace(incident, worst={name: getattr(incident, name) for name in _KEPT_OF_THE_WORST})


def _who_is_out(role: str, replicas: Replicas) -> str:
    out = replicas.out
    if not out:
        return ""
    names = ", ".join(f"{member.name} ({member.incident.state})" for member in out[:LISTED] if member.incident)
    if len(out) > LISTED:
        names += f" and {len(out) - LISTED:,} more"
    return f"{len(out):,} of {count(len(replicas.members), f'{role} replica'.strip())} out: {names}."


def _most_telling(out: list[Member]) -> Incident | None:
    """A group's page stands in for its members' own, so it quotes one of them. One with a known cause comes first."""
    incidents = (member.incident for member in out if member.incident)
    return min(incidents, key=lambda incident: not incident.cause, default=None)


def _fail_alike(out: list[Member]) -> bool:
    """Whether one member's cause and remedy hold for all. Members without a known cause may share a hidden one."""
    causes = {member.incident.cause.partition(": ")[0] for member in out if member.incident}
    return len(out) == 1 or (len(causes) == 1 and "" not in causes)


def _what_they_share(out: list[Member]) -> str:
    def common(values: Iterable[str]) -> str:
        distinct = set(values)
        return distinct.pop() if len(distinct) == 1 else ""

    node = common(member.labels.get("node", "") for member in out)
    version = common(member.snapshot.assessment.version for member in out)
    found = " ".join(filter(None, [version and f"version {version}", node and f"on the node {node}"]))
    models = sorted({member.labels.get("model", "") for member in out} - {""})
    shared = f"{'All of them run' if len(out) > 1 else 'The replica runs'} {found}." if found else ""
    several = f" Their models are {one_line(', '.join(models), 200)}." if len(models) > 1 else ""
    return (shared + several).strip()
