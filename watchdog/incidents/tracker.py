"""Turns one target's assessments into the life of its incidents. It sends and stores nothing, so replay uses it too."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from .. import policy
from ..detection import Assessment, Reason, State
from ..observations import OpenIncident
from ..text import duration
from .incident import Incident

FLAPS_BEFORE_HOLDING = 2
_GONE = ("unreachable", "engine_dead")


class Subject(NamedTuple):
    name: str
    url: str | None
    labels: dict[str, str]


class Change(Enum):
    OPENED = auto()
    RAISED = auto()  # to critical
    NEWS = auto()  # a worse state, or a first cause
    NOTED = auto()
    CLOSED = auto()


class Tracker:
    def __init__(self, now: float, to_wall: Callable[[float], float], incident: Incident | None = None) -> None:
        self.incident = incident  # the open one, or else the last
        self._to_wall = to_wall
        self._at = self._state_since = self._failed_at = now
        self._meaning: Reason | None = None
        self._spent: dict[State, float] = {}
        self._last_seen: dict[State, float] = {}
        self._shown = (incident.state, incident.reason) if incident else None
        self.well = False
        self._well_for = 0.0
        self._closed_at: float | None = None
        self._flaps = 0
        self._told_of_deaths = False

    def reminder(self, now: float) -> OpenIncident | None:
        """What a new judge must be told of an outage that was open before it."""
        incident = self.incident
        if incident is None or incident.severity != "critical":
            return None
        onset = incident.began_at - self._to_wall(0)
        return OpenIncident(now, incident.state, incident.reason, incident.summary, onset, tuple(incident.engines))

    def skip_to(self, now: float) -> None:
        """Time that was not seen counts for nothing."""
        self._at = self._state_since = now
        self._meaning = None

    def update(self, subject: Subject, latest: Assessment) -> Change | None:
        incident = self.incident if self.incident and self.incident.closed_at is None else None
        severity, verdict, now = self._count_time(latest, incident), latest.verdict, self._to_wall(latest.at)
        if incident is None:
            return self._open(subject, latest, severity) if severity else None
        limits = latest.limits
        needed = limits.flapping_resolve_after if self._flaps >= FLAPS_BEFORE_HOLDING else limits.resolve_after
        if verdict.reason == "draining":
            incident.close(now, "The target is being shut down on purpose.")
        elif self.well and self._well_for >= needed:
            lasted = duration(now - self._well_for - incident.began_at)
            incident.close(now, f"Recovered after {lasted}; now {verdict.state} ({verdict.reason}).", self._well_for)
            self._closed_at = latest.at if incident.severity == "critical" else self._closed_at
            self._spent.clear()
        else:
            return self._continue(incident, latest, severity)
        return Change.CLOSED

    def _count_time(self, latest: Assessment, incident: Incident | None) -> str | None:
        """Returns the severity that the trouble has earned by now, if any."""
        now, before, meaning = latest.at, self._meaning, latest.verdict.meaning
        elapsed, self._at, self._meaning = now - self._at, now, meaning
        if before is None or before.state is not meaning.state:
            self._state_since = now
        if before and before.severity:
            self._spent[before.state] = self._spent.get(before.state, 0) + elapsed
            self._last_seen[before.state] = now
        if self._spent:
            # Short spells add up, so that a crash loop pages, until the trouble has stayed away.
            recent = now - latest.limits.resolve_after
            self._spent = {state: spent for state, spent in self._spent.items() if self._last_seen[state] >= recent}
        self._well_for += elapsed * self.well
        outage = incident is not None and incident.severity == "critical"
        milder = incident is not None and incident.reason == meaning.name
        if meaning.severity == "critical" or (meaning.severity and (milder or not outage)):
            self.well, self._well_for, self._failed_at = False, 0, now
        else:
            waits = meaning.state in (State.STALLED, State.STARTING) or (outage and _asleep(latest))
            self.well = not waits and (not outage or self._has_moved(latest, incident))
        delay = getattr(latest.limits, meaning.alert_after) if meaning.alert_after else 0
        return meaning.severity if self._spent.get(meaning.state, 0) >= delay - latest.head_start else None

    def _has_moved(self, latest: Assessment, incident: Incident | None) -> bool:
        """Only progress ends an outage: a 404, a pause or a lost witness does not."""
        failed = [rank for rank in latest.ranks if incident and rank.name in incident.engines]
        return any(rank.moved_at > self._failed_at - latest.limits.interval for rank in failed or latest.ranks)

    def _began(self, latest: Assessment) -> float:
        onset = latest.verdict.onset
        return self._to_wall(self._state_since if onset is None else min(onset, latest.at))

    def _open(self, subject: Subject, latest: Assessment, severity: str) -> Change:
        soon = self._closed_at is not None and latest.at - self._closed_at < latest.limits.flapping_resolve_after
        self._flaps, self._shown = self._flaps + 1 if soon else 0, None
        opened = self._to_wall(latest.at)
        self.incident = Incident(subject.name, subject.url, dict(subject.labels), severity, opened, self._began(latest))
        self._describe(self.incident, latest)
        self._note_state(self.incident, latest)
        self._deaths_are_news(latest)
        return Change.OPENED

    def _continue(self, incident: Incident, latest: Assessment, severity: str | None) -> Change | None:
        worst, cause, rises = incident.worst_state, incident.cause, severity == "critical" != incident.severity
        noted = (self.well or latest.verdict.state is not State.HEALTHY) and self._note_state(incident, latest)
        if rises or latest.verdict.meaning.severity == incident.severity:
            self._describe(incident, latest)
        if rises:
            incident.severity, incident.began_at = "critical", self._began(latest)
            incident.acknowledged_at, incident.acknowledgement = None, ""
            return Change.RAISED
        if self._deaths_are_news(latest):
            return Change.NEWS
        if incident.worst_state != worst or (incident.cause and not cause):
            our_doing = incident.restart_unproved and latest.verdict.reason in _GONE
            return Change.NOTED if our_doing else Change.NEWS
        return Change.NOTED if noted else None

    def _deaths_are_news(self, latest: Assessment) -> bool:
        """True once, when the verdict first says that canaries have stopped because they kill it."""
        killed = latest.canary_deaths >= policy.MOST_DEATHS
        news = killed and not self._told_of_deaths and latest.verdict.state is State.DEAD
        self._told_of_deaths = killed and (self._told_of_deaths or news)
        return news

    def _note_state(self, incident: Incident, latest: Assessment) -> bool:
        verdict, before = latest.verdict, self._shown
        self._shown = (verdict.state, "" if verdict.state is State.HEALTHY else verdict.reason)
        if self._shown != before:
            incident.note(self._to_wall(latest.at), "state", f"{verdict.state} ({verdict.reason}): {verdict.summary}")
        return self._shown != before

    def _describe(self, incident: Incident, latest: Assessment) -> None:
        verdict = latest.verdict
        if not incident.worst_state or verdict.state.badness > State(incident.worst_state).badness:
            incident.worst_state = verdict.state.value
        # The remedy for a hang is to kill it, and the incident stays the record of that hang.
        if verdict.reason in _GONE and incident.severity == "critical" and incident.state in ("hung", "degraded"):
            incident.summary = incident.summary.removesuffix(_ENDED) + _ENDED
        else:
            incident.state, incident.reason, incident.summary = verdict.state.value, verdict.reason, verdict.summary
            incident.numbers = dict(verdict.numbers)
            incident.engines = [rank.name for rank in latest.ranks if rank.verdict.meaning is verdict.meaning]
            if len(incident.engines) == len(latest.ranks):
                incident.engines = []
            incident.remedy = incident.remedy if incident.cause else latest.remedy
        if latest.cause and verdict.state.critical:
            if latest.cause.text != incident.cause:
                incident.note(self._to_wall(latest.at), "cause", latest.cause.text)
            incident.cause, incident.remedy = latest.cause.text, latest.cause.remedy or latest.remedy


def _asleep(latest: Assessment) -> bool:
    """Sleep ends no outage, unless an answer is the only proof that this server can give."""
    only_answers = bool(latest.passive) and "metrics" not in latest.witnesses
    return latest.verdict.state is State.SLEEPING and not only_answers


_ENDED = " Since then its engine has exited or been killed."
