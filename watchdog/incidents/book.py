"""The one owner of incidents. Every change to an incident is a method here."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from .condition import Condition, Subject
from .incident import Incident
from .timeline import EventKind
from .tracker import Tracker

# A summary changes every second. An incident is worth storing again only when one of these changes.
_WORTH_STORING = attrgetter("timeline", "revision", "recovered_at", "last_replica_lost_at")


class Revised(NamedTuple):
    before: Incident | None  # as of the last call of `take_revised`; None for a new incident
    after: Incident


class IncidentBook:
    """Holds the open incidents, and the closed ones until they are released.

    A method that takes an incident changes the book's current version of it, so a caller may keep an old one.
    """

    def __init__(self, restored: Iterable[Incident] = ()) -> None:
        self.open: dict[str, Incident] = {}  # by the name of the target or group
        self.by_id: dict[str, Incident] = {}  # the longest unchanged first
        self._trackers: dict[str, Tracker] = {}
        self._stored_as: dict[str, Incident | None] = {}  # by id, for each incident that is worth storing again
        for incident in restored:
            self._hold(incident)
        self._last_closed = {each.target: each for each in self.by_id.values() if each.is_outage and each.closed_at}

    def current(self, incident: Incident) -> Incident:
        return self.by_id.get(incident.id, incident)

    def newest_first(self) -> list[Incident]:
        return sorted(self.by_id.values(), key=attrgetter("opened_at"))[::-1]

    # Opening and closing.

    def track(self, subject: Subject, condition: Condition, epoch: float, *, may_open: bool = True) -> Incident | None:
        """Apply a subject's condition. Return its incident, which may be new or just closed."""
        old = self.open.get(subject.name)
        if subject.name not in self._trackers:
            self._trackers[subject.name] = Tracker(condition.at, old or self._last_closed.pop(subject.name, None))
        new = self._trackers[subject.name].update(old, subject, condition, epoch, may_open=may_open)
        if new and old and _WORTH_STORING(new) == _WORTH_STORING(old):
            self._hold(new)
        elif new:
            self.put(new)
        return new

    def skip_to(self, name: str, now: float) -> None:
        """Let time pass in which a subject was not watched."""
        if name in self._trackers:
            self._trackers[name].skip_to(now)

    def end(self, name: str, at: float, outcome: str) -> None:
        """Forget a subject that is gone, and close its incident, though nothing has recovered."""
        self._trackers.pop(name, None)
        if name in self.open:
            self.put(self.open[name].closed(at, outcome))

    # What happens to an incident.

    def note(self, incident: Incident, at: float, kind: EventKind, text: str, by: str = "") -> None:
        self.put(self.current(incident).with_event(at, kind, text, by))

    def announce(self, incident: Incident) -> None:
        """Have those who were alerted hear of the incident again."""
        incident = self.current(incident)
        self.put(replace(incident, revision=incident.revision + 1))

    def acknowledge(self, incident: Incident, at: float, note: str, by: str = "") -> None:
        incident = self.current(incident)
        if incident.acknowledged_at is None or note not in ("", incident.acknowledgement):
            incident = replace(incident, acknowledged_at=at, acknowledgement=note, acknowledged_by=by)
            self.put(incident.with_event(at, "acknowledged", note or "Somebody is on it.", by))

    def mark_paged(self, incident: Incident, at: float) -> None:
        if (incident := self.current(incident)).paged_at != at:
            self.put(replace(incident, paged_at=at))

    def mark_evidence_saved(self, incident: Incident, at: float) -> None:
        self.put(replace(self.current(incident), has_evidence=True).with_event(at, "evidence", "Evidence saved."))

    def mark_restart(self, incident: Incident, *, ran: bool, unproved: bool | None = None) -> None:
        """Set `restart_ran`, and `restart_unproved` if that is given."""
        old = self.current(incident)
        unproved = old.restart_unproved if unproved is None else unproved
        if (ran, unproved) != (old.restart_ran, old.restart_unproved):
            self.put(replace(old, restart_ran=ran, restart_unproved=unproved))

    # Storage.

    def put(self, incident: Incident) -> None:
        """Take a version of an incident as the current one, to be stored."""
        stored = self.by_id.get(incident.id, None if incident.closed_at is None else incident)
        self._stored_as.setdefault(incident.id, stored)
        self._hold(incident)

    def _hold(self, incident: Incident) -> None:
        self.by_id.pop(incident.id, None)
        self.by_id[incident.id] = incident
        if incident.closed_at is None:
            self.open[incident.target] = incident
        elif (held := self.open.get(incident.target)) and held.id == incident.id:
            del self.open[incident.target]

    @property
    def has_new_or_closed(self) -> bool:
        """Whether an incident has opened or closed since the last call of `take_revised`."""
        stored = self._stored_as.items()
        return any(before is None or before.closed_at != self.by_id[key].closed_at for key, before in stored)

    def take_revised(self) -> list[Revised]:
        """Return the incidents that are worth storing again since the last call."""
        stored_as, self._stored_as = self._stored_as, {}
        return [Revised(before, self.by_id[key]) for key, before in stored_as.items()]

    def release(self, ids: Iterable[str]) -> None:
        """Let go of closed incidents, unless they are still to be stored."""
        for key in set(ids) - self._stored_as.keys():
            del self.by_id[key]
