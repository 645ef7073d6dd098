"""A group's verdict, in the form that the tracker takes."""

from collections.abc import Iterable

from ..config import Thresholds
from ..detection import State, Verdict, reasons
from ..incidents import Audience, Condition, Incident
from ..text import count, one_line
from .group import Group
from .member import Member, Standing
from .replicas import Replicas

LISTED = 10
_KEPT_OF_THE_WORST = ("state", "reason", "summary", "numbers", "members", "remedy")
_DEFAULTS = Thresholds()


class GroupCondition(Condition):
    def __init__(self, group: Group, now: float, epoch: float, *, complete: bool, ended: str = "") -> None:
        """`epoch` is the wall time of moment 0. Until discovery is `complete`, members may be missing."""
        self.group = group
        self.at = now
        self._epoch = epoch
        self._complete = complete
        self._out = [member for replicas in group.roles.values() for member in replicas.out]
        self.resolve_after = group.rule.resolve_after
        limits = group.members[0].assessment.limits if group.members else _DEFAULTS
        self.flapping_resolve_after = limits.flapping_resolve_after
        self.ended = ended
        excepted = bool(ended) or group.stands_aside or group.twin_pages
        failing = [] if excepted else [(role, each) for role, each in sorted(group.roles.items()) if each.fault]
        if failing:
            self.verdict = self._fault(*min(failing, key=lambda pair: pair[1].serving))
            self.detail = self.verdict.summary
        elif group.slower and not excepted and not group.paging:
            self.verdict = Verdict(reasons.SLOWER_VERSION, group.slower)
        else:
            self.verdict = self._no_fault()

    def _fault(self, role: str, replicas: Replicas) -> Verdict:
        assert replicas.fault
        onsets = [member.outage.began_at - self._epoch for member in replicas.out if member.outage]
        if not replicas.serving:
            # The last to serve has either failed or left.
            left_at = self.at if replicas.last_served_at is None else replicas.last_served_at
            proved_at = [member.outage.opened_at - self._epoch for member in replicas.out if member.outage]
            failed = bool(onsets) and max(proved_at) >= left_at - 1
            self.last_replica_lost_at = max(onsets) if failed else left_at
        sentences = [_who_is_out(role, replicas), self._who_serves(role, replicas), _what_they_share(replicas.out)]
        sentences += [member.impact for member in replicas.out if member.impact][:1]
        numbers = {standing.value: self.group.count(standing) for standing in Standing}
        return Verdict(replicas.fault, " ".join(filter(None, sentences)), min(onsets, default=None), numbers)

    def _no_fault(self) -> Verdict:
        summary = f"{self.recovery}."
        if any(self._working()):
            return Verdict(reasons.SERVING, summary)
        if self.group.count(Standing.SERVING):
            return Verdict(reasons.STALLED, "No replica is seen to work.")
        if self._complete and not self.group.count(Standing.STARTING):
            self.ended = self.ended or "The replicas that were out are no longer watched, and the rest are asleep."
        return Verdict(reasons.LOADING, summary)

    def _working(self) -> Iterable[Member]:
        return (
            member
            for member in self.group.members
            if member.standing(paging=True) is Standing.SERVING
            and member.assessment.verdict.state not in (State.STALLED, State.HUNG)
        )

    def _who_serves(self, role: str, replicas: Replicas) -> str:
        if not replicas.members:
            return f"It has no {role} replicas left." if role else "It has no replicas left."
        text = f"{replicas.serving:,} serving"
        if replicas.serving < self.group.rule.least:
            text += f" ({self.group.rule.least:,} needed)"
        if starting := replicas.tally[Standing.STARTING] + self.group.arriving:
            text += f" and {starting:,} starting"
        return f"{text}."

    @property
    def recovery(self) -> str:
        return f"{self.group.count(Standing.SERVING):,} of {len(self.group.members):,} serve"

    def has_worked_since(self, moment: float, incident: Incident) -> bool:
        return self._complete and any(
            rank.moved_at > moment - member.assessment.limits.interval
            for member in self._working()
            for rank in member.assessment.ranks
        )

    def describe(self, incident: Incident) -> None:
        self._copy_verdict(incident)
        incident.remedy = self.verdict.meaning.remedy.format(name=self.group.name)
        incident.members = [member.name for member in self._out]
        worst = incident.worst
        how_bad = (self.verdict.state.badness, len(self._out))
        if not worst or how_bad >= (State(worst["state"]).badness, len(worst["members"])):
            incident.worst = {name: getattr(incident, name) for name in _KEPT_OF_THE_WORST}

    @property
    def audience(self) -> Audience:
        """Whoever a member would have paged hears the group's page. With none out, that is all who were in it."""
        if not self._out:
            return Audience(tuple(self.group.alert_labels) if self.verdict.severity else ())
        unsilenced = [member.alert_labels for member in self._out if not member.silence]
        return Audience(tuple(unsilenced), "" if unsilenced else self._out[0].silence)


def _who_is_out(role: str, replicas: Replicas) -> str:
    out = replicas.out
    if not out:
        return ""
    names = ", ".join(f"{member.name} ({member.outage.state})" for member in out[:LISTED] if member.outage)
    if len(out) > LISTED:
        names += f" and {len(out) - LISTED:,} more"
    return f"{len(out):,} of {count(len(replicas.members), f'{role} replica'.strip())} out: {names}."


def _what_they_share(out: list[Member]) -> str:
    def common(values: Iterable[str]) -> str:
        distinct = set(values)
        return distinct.pop() if len(distinct) == 1 else ""

    causes = (member.outage.cause.partition(": ")[0] for member in out if member.outage)
    found = {
        "the node": common(member.labels.get("node", "") for member in out),
        "the cause": one_line(common(causes), 150),
        "the version": common(member.assessment.version for member in out),
    }
    text = "; ".join(f"{what} {value}" for what, value in found.items() if value)
    return f"{'They share' if len(out) > 1 else 'It has'} {text}." if text else ""
