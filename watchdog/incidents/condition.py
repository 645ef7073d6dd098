"""What a tracker needs to know of its subject at one moment. A target and a group each supply it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from .. import policy
from ..detection import Severity, State, Verdict, reasons
from ..observations import LogCause, OpenIncident
from ..snapshot import TargetSnapshot
from .incident import Incident

_EXITED = " Since then its engine has exited or been killed."


class Subject(NamedTuple):
    name: str
    url: str | None
    labels: dict[str, str]  # for its alert
    of_group: bool = False
    whereabouts: Mapping[str, str] = MappingProxyType({})


class Condition(ABC):
    """A subject's condition at one moment. All times are on the monotonic clock."""

    at: float
    verdict: Verdict
    resolve_after: float
    flapping_resolve_after: float
    alert_after: float = 0  # how long this verdict must have held
    cause: LogCause | None = None
    ended: str = ""  # why an incident is over without a recovery, if it is
    news: str = ""  # something that those who were alerted must hear once
    detail: str = ""  # a change of this earns a line in the timeline, like a change of reason
    last_replica_lost_at: float | None = None

    @property
    @abstractmethod
    def recovery(self) -> str:
        """How things stand, to follow "Recovered after 5 min; "."""

    @abstractmethod
    def proves_service(self, incident: Incident, failed_at: float) -> bool:
        """Whether what had failed is seen to work. The tracker asks only while the verdict shows no fault."""

    @abstractmethod
    def described(self, incident: Incident) -> Incident:
        """Return the incident with its account of the fault brought up to date."""

    def end_without_recovery(self, incident: Incident) -> str:
        """Return the outcome to record if the fault is gone though nothing has recovered."""
        return ""

    def _with_verdict(self, incident: Incident) -> Incident:
        verdict = self.verdict
        return replace(
            incident,
            state=verdict.state.value,
            reason=verdict.reason,
            summary=verdict.summary,
            numbers=dict(verdict.numbers),
        )


class TargetCondition(Condition):
    def __init__(self, snapshot: TargetSnapshot, impact: str = "") -> None:
        """`impact` says what the fault means for the users of a gateway."""
        self._snapshot = snapshot
        self._latest = latest = snapshot.assessment
        self._impact = impact
        self.at = latest.at
        self.verdict = latest.verdict
        self.resolve_after = latest.limits.resolve_after
        self.flapping_resolve_after = latest.limits.flapping_resolve_after
        meaning = latest.verdict.meaning
        if meaning.alert_after:
            self.alert_after = getattr(latest.limits, meaning.alert_after) - latest.head_start
        if meaning.state.failing:
            self.cause = latest.cause
        if meaning is reasons.DRAINING:
            self.ended = "The target is being shut down on purpose."
        self._broken_models = list(latest.models.broken) if meaning.partial and latest.models else []
        if meaning.state is State.DEAD and latest.canary_deaths >= policy.MOST_DEATHS:
            self.news = "canaries have stopped"
        elif meaning is reasons.CRASH_LOOP:
            self.news = "it keeps crashing"
        elif not latest.verdict.remembered:
            self.news = ",".join(self._broken_models) or impact

    @property
    def recovery(self) -> str:
        return f"now {self.verdict.state} ({self.verdict.reason})"

    def proves_service(self, incident: Incident, failed_at: float) -> bool:
        if self._may_not_have_found(incident, failed_at):
            return False
        if not incident.is_outage:
            return True
        latest = self._latest
        answers_are_its_only_proof = bool(latest.passive) and "metrics" not in latest.witnesses
        if self.verdict.state is State.SLEEPING and not answers_are_its_only_proof:
            return False
        failed = [rank for rank in latest.ranks if rank.name in incident.engines]
        return any(rank.moved_at > failed_at - latest.limits.interval for rank in failed or latest.ranks)

    def _may_not_have_found(self, incident: Incident, failed_at: float) -> bool:
        """Whether the fault may last, unseen by a judge that began anew when the watchdog or the engine restarted."""
        latest, meaning = self._latest, reasons.named(incident.state, incident.reason)
        if meaning is None or latest.began < failed_at - latest.limits.interval:
            return False
        if meaning is reasons.UNUSED:
            return latest.used_at < latest.began
        if meaning is reasons.PAUSED_TOO_LONG:
            return self.verdict.meaning is reasons.PAUSED
        if meaning in reasons.SLOWDOWNS:
            clearly_slow = (1 + latest.limits.slow_ratio) / 2
            slowdowns = [rank.slowdown for rank in latest.ranks if rank.slowdown is not None]
            if slowdowns and incident.numbers.get("slowdown", 0) >= clearly_slow:
                return max(slowdowns) >= clearly_slow and self.at - latest.began < 3 * meaning.found_within
        elif latest.restarts:  # a new process has none of the old one's queue or errors
            return False
        return self.at - latest.began < meaning.found_within

    def described(self, incident: Incident) -> Incident:
        latest, verdict = self._latest, self.verdict
        was_running = incident.is_outage and incident.state in (State.HUNG, State.DEGRADED)
        if self._snapshot.log_lines and not incident.cause and not incident.restart_unproved:
            # Once the cause is known or the engine was restarted, later lines would only push the telling ones out.
            incident = replace(incident, log_lines=list(self._snapshot.log_lines))
        if was_running and verdict.meaning.exited and not incident.partial:
            # The remedy for a hang is to kill it, and the incident stays the record of that hang.
            incident = replace(incident, summary=incident.summary.removesuffix(_EXITED) + _EXITED)
        elif not verdict.remembered:
            at_fault = [rank.name for rank in latest.ranks if rank.verdict.meaning is verdict.meaning]
            incident = replace(
                self._with_verdict(incident),
                summary=f"{verdict.summary} {self._impact}".rstrip(),
                engines=at_fault if len(at_fault) < len(latest.ranks) else [],
                broken_models=self._broken_models,
                remedy=incident.remedy if incident.cause else latest.remedy,
            )
        if self.cause:
            incident = replace(incident, cause=self.cause.text, remedy=self.cause.remedy or latest.remedy)
        return incident


def reminder_of(incident: Incident | None, now: float, epoch: float) -> OpenIncident | None:
    """Return what a new judge must be told of an outage that was open before the judge began."""
    if incident is None or incident.severity != Severity.CRITICAL:
        return None
    onset = incident.began_at - epoch
    return OpenIncident(now, incident.state, incident.reason, incident.summary, onset, tuple(incident.engines))
