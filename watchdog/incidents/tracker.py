"""Decides when the incident of one target or group opens, changes and closes.

- An incident opens when a verdict with a severity has held for its delay. Short spells add up.
- A warning can rise to an outage. An outage never falls to a warning.
- An outage recovers only on proof of service, and only once that has lasted. Any other end says what it was.

A tracker keeps only timers. It is given the open incident, and returns the next version.
"""

import math
from dataclasses import dataclass, replace

from ..detection import Reason, Severity, State
from ..text import duration
from .condition import Condition, Subject
from .incident import Incident

FLAPS_BEFORE_HOLDING = 2
_UNDECIDED = (State.STALLED, State.STARTING)  # time in these counts neither as failure nor as recovery


@dataclass
class _Spells:
    """Time spent in one troubled state, with no break as long as `resolve_after`."""

    began: float
    seconds: float = 0
    last_seen: float = 0


class Tracker:
    def __init__(self, now: float, last: Incident | None = None) -> None:
        """`last` is the subject's latest incident, open or closed."""
        self._at = now
        self._epoch = 0.0
        self._meaning: Reason | None = None
        self._spells: dict[State, _Spells] = {}
        self._failed_at = -math.inf
        self._well = False
        self._well_for = 0.0
        self._began_at = now
        self._last_outage = last if last and last.is_outage and last.recovered else None
        self._noted = (last.state, last.reason, "") if last else None

    def skip_to(self, now: float) -> None:
        """Let time pass that was not seen, and so counts for nothing."""
        self._at = self._failed_at = now
        self._meaning = None

    def update(
        self, incident: Incident | None, subject: Subject, condition: Condition, epoch: float, *, may_open: bool = True
    ) -> Incident | None:
        """Return the subject's incident, which may be new or just closed. `epoch` is the wall time of moment 0."""
        self._epoch = epoch
        self._count_time(condition)
        failing = self._is_failing(condition, incident)
        self._follow_recovery(condition, incident, failing=failing)
        earned = self._severity_earned(condition) if may_open else None
        if incident is None:
            incident = self._opened(subject, condition, earned) if earned else None
        elif condition.ended:
            incident = incident.closed(self._wall, condition.ended)
        else:
            incident = self._continued(incident, condition, earned, failing=failing)
            if self._well and self._has_lasted(incident, condition):
                incident = self._recovered(incident, condition)
        return incident

    # Keeping time.

    @property
    def _wall(self) -> float:
        return self._at + self._epoch

    def _count_time(self, condition: Condition) -> None:
        now, meaning = condition.at, condition.verdict.meaning
        elapsed = now - self._at
        if self._well:
            self._well_for += elapsed
        if self._meaning and self._meaning.severity and (spells := self._spells.get(self._meaning.state)):
            spells.seconds += elapsed
            spells.last_seen = now
        if self._spells:
            recent = now - condition.resolve_after
            self._spells = {state: spells for state, spells in self._spells.items() if spells.last_seen >= recent}
        if meaning.severity and meaning.state not in self._spells:
            onset = condition.verdict.onset
            self._spells[meaning.state] = _Spells(now if onset is None else min(onset, now), last_seen=now)
        self._at = now
        self._meaning = meaning

    def _severity_earned(self, condition: Condition) -> Severity | None:
        meaning = condition.verdict.meaning
        if meaning.severity and self._spells[meaning.state].seconds >= condition.alert_after:
            return meaning.severity
        return None

    def _began(self, condition: Condition) -> float:
        """Return the onset on the wall clock. An outage has its own onset, whatever warning came before it."""
        verdict = condition.verdict
        began = self._spells[verdict.state].began
        if verdict.onset is not None:
            onset = min(verdict.onset, condition.at)
            began = onset if verdict.severity is Severity.CRITICAL else min(began, onset)
        return began + self._epoch

    def _is_failing(self, condition: Condition, incident: Incident | None) -> bool:
        verdict = condition.verdict
        if verdict.severity is None or incident is None or not incident.is_outage:
            return verdict.severity is not None
        # Another warning does not keep an outage open, but a milder form of the same fault does.
        return verdict.severity is Severity.CRITICAL or verdict.reason == incident.reason

    def _follow_recovery(self, condition: Condition, incident: Incident | None, *, failing: bool) -> None:
        if failing:
            self._well_for = 0
            if not condition.verdict.remembered:
                self._failed_at = condition.at
        decided = not failing and condition.verdict.state not in _UNDECIDED
        self._well = decided and incident is not None and condition.proves_service(incident, self._failed_at)

    def _has_lasted(self, incident: Incident, condition: Condition) -> bool:
        """Whether the recovery is stable. After flapping, the time that an earlier run saw counts too."""
        if incident.flaps < FLAPS_BEFORE_HOLDING:
            return self._well_for >= condition.resolve_after
        seen_before = max(0, self._began_at + self._epoch - (incident.recovered_at or self._wall))
        needed = max(condition.flapping_resolve_after - seen_before, condition.resolve_after)
        return self._well_for >= min(needed, condition.flapping_resolve_after)

    # Transitions.

    def _opened(self, subject: Subject, condition: Condition, severity: Severity) -> Incident:
        last = self._last_outage
        came_back_soon = last is not None and self._wall - (last.closed_at or 0) < condition.flapping_resolve_after
        self._noted = None
        lost_at = condition.last_replica_lost_at
        incident = Incident(
            subject.name,
            subject.url,
            dict(subject.labels),
            severity.value,
            opened_at=self._wall,
            began_at=self._began(condition),
            of_group=subject.of_group,
            whereabouts=dict(subject.whereabouts),
            news=condition.news,
            flaps=last.flaps + 1 if last and came_back_soon else 0,
            last_replica_lost_at=None if lost_at is None else lost_at + self._epoch,
        )
        return self._with_state_noted(self._described(incident, condition), condition)

    def _recovered(self, incident: Incident, condition: Condition) -> Incident:
        self._spells.clear()
        if outcome := condition.end_without_recovery(incident):
            return incident.closed(self._wall, outcome)
        lasted = duration((incident.recovered_at or self._wall) - incident.began_at)
        closed = incident.closed(self._wall, f"Recovered after {lasted}; {condition.recovery}.", recovered=True)
        if closed.is_outage:
            self._last_outage = closed
        return closed

    def _continued(self, old: Incident, condition: Condition, earned: Severity | None, *, failing: bool) -> Incident:
        verdict = condition.verdict
        escalated = earned is Severity.CRITICAL and not old.is_outage
        incident = self._with_state_noted(old, condition)
        if self._well and incident.recovered_at is None:
            incident = replace(incident, recovered_at=self._wall)
        elif failing and not verdict.remembered and incident.recovered_at is not None:
            incident = replace(incident, recovered_at=None)
        if escalated or verdict.severity == incident.severity:
            incident = self._described(incident, condition)
        if escalated:
            incident = replace(_unacknowledged(incident), severity=Severity.CRITICAL.value)
            incident = replace(incident, began_at=self._began(condition))
        if old.state == State.DEAD and incident.state != State.DEAD:
            incident = replace(incident, dead_until=self._wall)
        if (lost_at := self._new_loss_of_last_replica(old, condition)) is not None:
            incident = replace(_unacknowledged(incident), last_replica_lost_at=lost_at)
        has_news = bool(condition.news) and condition.news != old.news
        worse = incident.worst_state != old.worst_state or bool(incident.cause and not old.cause)
        killed_by_us = incident.restart_unproved and verdict.meaning.exited
        if escalated or has_news or (worse and not killed_by_us):
            incident = replace(incident, news=condition.news or old.news, revision=old.revision + 1)
        return incident

    def _new_loss_of_last_replica(self, incident: Incident, condition: Condition) -> float | None:
        """Return when the last replica went, if on-call was told that some serve and must now be woken again."""
        if condition.last_replica_lost_at is None or incident.state == State.DEAD:
            return None
        lost_at = condition.last_replica_lost_at + self._epoch
        flapping = self._wall - (incident.dead_until or -math.inf) < condition.flapping_resolve_after
        if flapping and incident.acknowledged_at is None:
            return None
        # Replicas that fail together are proved a few seconds apart. That is one outage.
        return lost_at if lost_at > incident.opened_at else None

    # The record.

    def _with_state_noted(self, incident: Incident, condition: Condition) -> Incident:
        verdict = condition.verdict
        healthy = verdict.state is State.HEALTHY
        if healthy and not self._well and verdict.severity is None:
            return incident  # the line would read as an all-clear, and there is no proof yet
        line = (verdict.state.value, "" if healthy else verdict.reason, condition.detail)
        if line == self._noted:
            return incident
        self._noted = line
        return incident.with_event(self._wall, "state", f"{verdict.state} ({verdict.reason}): {verdict.summary}")

    def _described(self, incident: Incident, condition: Condition) -> Incident:
        state = condition.verdict.state
        if not incident.worst_state or state.badness > State(incident.worst_state).badness:
            incident = replace(incident, worst_state=state.value)
        if condition.cause and condition.cause.text != incident.cause:
            incident = incident.with_event(self._wall, "cause", condition.cause.text)
        return condition.described(incident)


def _unacknowledged(incident: Incident) -> Incident:
    return replace(incident, acknowledged_at=None, acknowledgement="", acknowledged_by="")
