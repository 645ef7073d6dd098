"""The life of one subject's incidents, be it a target or a group. It sends and stores nothing, so replay uses it too.

- An incident opens when a verdict with a severity has held for its delay. Short spells add up.
- A warning can rise to an outage. An outage never falls to a warning.
- An outage recovers only on proof of progress, and only once that has lasted. Any other end says what it was.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from ..detection import Reason, Severity, State
from ..observations import OpenIncident
from ..text import duration
from .condition import Condition, Subject
from .incident import Incident

FLAPS_BEFORE_HOLDING = 2
_UNDECIDED = (State.STALLED, State.STARTING)  # time in these counts neither as failure nor as recovery


class Change(Enum):
    OPENED = auto()
    RAISED = auto()  # to critical, or to the loss of a group's last replica
    NEWS = auto()  # a worse state, or a first cause
    NOTED = auto()
    CLOSED = auto()


@dataclass
class _Spells:
    """Time spent in one troubled state, with no break as long as `resolve_after`."""

    began: float
    seconds: float = 0
    last_seen: float = 0


class Tracker:
    def __init__(self, now: float, to_wall: Callable[[float], float], incident: Incident | None = None) -> None:
        self.incident = incident  # the open one, or else the last
        self.well = False  # it works now, as far as its incident goes
        self._to_wall = to_wall
        self._at = now
        self._meaning: Reason | None = None
        self._spells: dict[State, _Spells] = {}
        self._failed_at = now
        self._well_for = 0.0
        self._closed_at = -math.inf  # the last outage
        self._dead_at = now if incident and incident.worst_state == State.DEAD else -math.inf
        self._flaps = 0
        self._noted = (incident.state, incident.reason, "") if incident else None
        self._told = ""  # the last of a condition's `news`

    @property
    def open(self) -> Incident | None:
        return self.incident if self.incident and self.incident.closed_at is None else None

    def reminder(self, now: float) -> OpenIncident | None:
        """What a new judge must be told of an outage that was open before it."""
        incident = self.open
        if incident is None or not incident.is_outage:
            return None
        onset = incident.began_at - self._to_wall(0)
        return OpenIncident(now, incident.state, incident.reason, incident.summary, onset, tuple(incident.engines))

    def skip_to(self, now: float) -> None:
        """Time that was not seen counts for nothing."""
        self._at = now
        self._meaning = None

    def end(self, now: float, outcome: str) -> Change | None:
        """Close the open incident, though nothing has recovered."""
        if (incident := self.open) is None:
            return None
        incident.close(self._to_wall(now), outcome)
        return Change.CLOSED

    def update(self, subject: Subject, condition: Condition, *, may_open: bool = True) -> Change | None:
        incident = self.open
        self._count_time(condition)
        self._weigh_recovery(condition, incident)
        earned = self._severity_earned(condition) if may_open else None
        if incident is None:
            change = self._open(subject, condition, earned) if earned else None
        elif condition.ended:
            change = self.end(condition.at, condition.ended)
        elif self.well and self._well_for >= self._recovery_needed(condition):
            change = self._recover(incident, condition)
        else:
            change = self._continue(incident, condition, earned)
        if condition.verdict.state is State.DEAD:
            self._dead_at = condition.at
        return change

    # Keeping time.

    def _count_time(self, condition: Condition) -> None:
        now, meaning = condition.at, condition.verdict.meaning
        elapsed = now - self._at
        if self.well:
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
        """On the wall clock. An outage begins at its own onset, whatever warning came before it."""
        verdict = condition.verdict
        began = self._spells[verdict.state].began
        if verdict.onset is not None:
            onset = min(verdict.onset, condition.at)
            began = onset if verdict.severity is Severity.CRITICAL else min(began, onset)
        return self._to_wall(began)

    def _weigh_recovery(self, condition: Condition, incident: Incident | None) -> None:
        verdict = condition.verdict
        outage = incident if incident and incident.is_outage else None
        if outage:
            # Another warning does not keep an outage open, but a milder form of the same fault does.
            same_fault = verdict.severity is not None and verdict.reason == outage.reason
            failing = verdict.severity is Severity.CRITICAL or same_fault
        else:
            failing = verdict.severity is not None
        if failing:
            self.well = False
            self._well_for = 0
            self._failed_at = condition.at
        elif verdict.state in _UNDECIDED:
            self.well = False
        else:
            self.well = outage is None or condition.has_worked_since(self._failed_at, outage)

    def _recovery_needed(self, condition: Condition) -> float:
        flapping = self._flaps >= FLAPS_BEFORE_HOLDING
        return condition.flapping_resolve_after if flapping else condition.resolve_after

    # Transitions.

    def _open(self, subject: Subject, condition: Condition, severity: Severity) -> Change:
        came_back_soon = condition.at - self._closed_at < condition.flapping_resolve_after
        self._flaps = self._flaps + 1 if came_back_soon else 0
        self._noted = None
        self._told = condition.news
        self.incident = Incident(
            subject.name,
            subject.url,
            dict(subject.labels),
            severity.value,
            opened_at=self._to_wall(condition.at),
            began_at=self._began(condition),
            of_group=subject.of_group,
        )
        self._describe(self.incident, condition)
        self._note_state(self.incident, condition)
        return Change.OPENED

    def _recover(self, incident: Incident, condition: Condition) -> Change:
        now = self._to_wall(condition.at)
        recovered_at = now - self._well_for
        lasted = duration(recovered_at - incident.began_at)
        incident.close(now, f"Recovered after {lasted}; {condition.recovery}.", recovered_at)
        if incident.is_outage:
            self._closed_at = condition.at
        self._spells.clear()
        return Change.CLOSED

    def _continue(self, incident: Incident, condition: Condition, earned: Severity | None) -> Change | None:
        verdict = condition.verdict
        worst_before, cause_before = incident.worst_state, incident.cause
        escalated = earned is Severity.CRITICAL and not incident.is_outage
        lost_the_last = self._lost_the_last_replica(incident, condition)
        noted = self._note_state(incident, condition) | self._note_service(incident, condition)
        if escalated or verdict.severity == incident.severity:
            self._describe(incident, condition)
        if escalated:
            incident.severity = Severity.CRITICAL.value
            incident.began_at = self._began(condition)
        if lost_the_last:
            incident.owes_new_page = True
        if escalated or lost_the_last:
            incident.withdraw_acknowledgement()
            return Change.RAISED
        if condition.news and condition.news != self._told:
            self._told = condition.news
            return Change.NEWS
        if incident.worst_state != worst_before or (incident.cause and not cause_before):
            killed_by_us = incident.restart_unproved and verdict.meaning.exited
            return Change.NOTED if killed_by_us else Change.NEWS
        return Change.NOTED if noted else None

    def _lost_the_last_replica(self, incident: Incident, condition: Condition) -> bool:
        """Whether on-call, told that some replicas serve, must be woken again now that none does."""
        lost_at = condition.last_replica_lost_at
        if lost_at is None or incident.state == State.DEAD or not incident.is_outage:
            return False
        if incident.acknowledged_at is not None:
            return True
        # Replicas that fail together are proved a few seconds apart. That is one outage.
        after_the_page = self._to_wall(lost_at) > incident.opened_at
        flapping = condition.at - self._dead_at < condition.flapping_resolve_after
        return after_the_page and not flapping

    # The record.

    def _note_state(self, incident: Incident, condition: Condition) -> bool:
        verdict = condition.verdict
        healthy = verdict.state is State.HEALTHY
        if healthy and not self.well and verdict.severity is None:
            return False  # it would read as an all-clear, and there is no proof yet
        line = (verdict.state.value, "" if healthy else verdict.reason, condition.detail)
        if line == self._noted:
            return False
        self._noted = line
        incident.note(self._to_wall(condition.at), "state", f"{verdict.state} ({verdict.reason}): {verdict.summary}")
        return True

    def _note_service(self, incident: Incident, condition: Condition) -> bool:
        """Keep `serves_again`. It is stored, so that a restart of the watchdog does not count the target out."""
        before = incident.serves_again
        if self.well:
            incident.serves_again = True
        elif condition.verdict.severity is Severity.CRITICAL and not condition.verdict.remembered:
            incident.serves_again = False
        return incident.serves_again != before

    def _describe(self, incident: Incident, condition: Condition) -> None:
        state = condition.verdict.state
        if not incident.worst_state or state.badness > State(incident.worst_state).badness:
            incident.worst_state = state.value
        if condition.cause and condition.cause.text != incident.cause:
            incident.note(self._to_wall(condition.at), "cause", condition.cause.text)
        condition.describe(incident)
