"""What a tracker needs to know of its subject at one moment. A target and a group each supply it."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from .. import policy
from ..detection import Assessment, State, Verdict, reasons
from ..observations import LogCause
from .incident import Incident

_EXITED = " Since then its engine has exited or been killed."


class Subject(NamedTuple):
    name: str
    url: str | None
    labels: dict[str, str]
    of_group: bool = False


class Condition(ABC):
    """Its times are on the monotonic clock."""

    at: float
    verdict: Verdict
    resolve_after: float
    flapping_resolve_after: float
    alert_after: float = 0  # how long this verdict must have held
    cause: LogCause | None = None
    ended: str = ""  # why an incident would be over without a recovery, if it would
    news: str = ""  # something that those who were paged must hear once
    detail: str = ""  # a change of this earns a line in the timeline, like a change of reason
    last_replica_lost_at: float | None = None

    @property
    @abstractmethod
    def recovery(self) -> str:
        """How things stand, to follow "Recovered after 5 min; "."""

    @abstractmethod
    def has_worked_since(self, moment: float, incident: Incident) -> bool:
        """Whether there is proof of progress by what had failed."""

    @abstractmethod
    def describe(self, incident: Incident) -> None:
        """Bring the incident's account of the fault up to date."""

    def _copy_verdict(self, incident: Incident) -> None:
        incident.state = self.verdict.state.value
        incident.reason = self.verdict.reason
        incident.summary = self.verdict.summary
        incident.numbers = dict(self.verdict.numbers)


class TargetCondition(Condition):
    def __init__(self, latest: Assessment, impact: str = "") -> None:
        """`impact` says what its fault means for the users of a gateway."""
        self._latest = latest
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
        if meaning.state is State.DEAD and latest.canary_deaths >= policy.MOST_DEATHS:
            self.news = "canaries have stopped"
        elif meaning.partial and latest.models:
            self.news = ",".join(latest.models.broken)
        else:
            self.news = impact

    @property
    def recovery(self) -> str:
        return f"now {self.verdict.state} ({self.verdict.reason})"

    def has_worked_since(self, moment: float, incident: Incident) -> bool:
        latest = self._latest
        answers_are_its_only_proof = bool(latest.passive) and "metrics" not in latest.witnesses
        if self.verdict.state is State.SLEEPING and not answers_are_its_only_proof:
            return False
        failed = [rank for rank in latest.ranks if rank.name in incident.engines]
        return any(rank.moved_at > moment - latest.limits.interval for rank in failed or latest.ranks)

    def describe(self, incident: Incident) -> None:
        latest, verdict = self._latest, self.verdict
        was_running = incident.is_outage and incident.state in (State.HUNG, State.DEGRADED)
        if was_running and verdict.meaning.exited:
            # The remedy for a hang is to kill it, and the incident stays the record of that hang.
            incident.summary = incident.summary.removesuffix(_EXITED) + _EXITED
        elif not verdict.remembered:
            self._copy_verdict(incident)
            if self._impact:
                incident.summary += f" {self._impact}"
            at_fault = [rank.name for rank in latest.ranks if rank.verdict.meaning is verdict.meaning]
            incident.engines = at_fault if len(at_fault) < len(latest.ranks) else []
            if not incident.cause:
                incident.remedy = latest.remedy
        if self.cause:
            incident.cause = self.cause.text
            incident.remedy = self.cause.remedy or latest.remedy
