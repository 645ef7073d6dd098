"""Compares the alerts that a receiver should hold with what it has accepted. The difference is the work to do.

A refusal, a reload, a new receiver and a restart need no code here: the difference is still there at the next step.
Nothing here touches a network, a disk or a clock.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple, Self

from ..incidents import Incident
from ..records import Records
from .notice import Kind, Notice
from .wanted import Alert

KIND = "alert"
REFRESH = 30  # for a receiver that forgets
REPEAT_END_FOR = 300  # to such a receiver
END_TRIED_FOR = 86400
MOST_ENDS = 5000  # that wait for one receiver. The alerts that still fire have no limit


class Habits(NamedTuple):
    """What a kind of receiver needs to be told."""

    skips: tuple[Kind, ...] = ()  # kinds of notice that it has no use for
    wakes: bool = False  # it wakes a person, so an alert that ends before it was accepted is not sent
    forgets: bool = False  # it needs alerts repeated


class Entry(NamedTuple):
    """One alert, and how much of it the receiver has accepted."""

    alert: Alert
    notified_at: float | None = None  # None until the receiver has accepted the alert
    revision: int = 0  # of the incident
    acknowledgement: str = ""
    farewell: tuple[Notice, ...] = ()  # once the alert has ended, the notices that the receiver is still owed
    sent_at: float = -math.inf  # any notice at all. It is not stored

    def to_record(self) -> dict[str, Any]:
        record = self._asdict() | {"alert": self.alert._asdict(), "farewell": [asdict(each) for each in self.farewell]}
        return {name: value for name, value in record.items() if name != "sent_at"}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        farewell = tuple(map(Notice.from_record, record["farewell"]))
        entry = cls(Alert(**record["alert"]), record["notified_at"], record["revision"], record["acknowledgement"])
        return entry._replace(farewell=farewell)


class Due(NamedTuple):
    """One notice that is to be sent. The text is written only when the notice's turn comes."""

    key: str
    kind: Kind
    alert: Alert
    incident: Incident | None = None  # for an alert that still fires
    farewell: Notice | None = None  # for one that has ended


class Outbox:
    """The entries of one receiver. Each is stored before its first notice is sent, so no alert is left unresolved."""

    def __init__(self, store: Records, owner: Mapping[str, str], habits: Habits) -> None:
        """`owner` identifies the receiver, and is stored with each entry."""
        self.owner = owner
        self.habits = habits
        self.entries: dict[str, Entry] = {}
        self._store = store

    @property
    def held(self) -> dict[str, Alert]:
        """The alerts that have not ended, by incident id."""
        return {entry.alert.incident: entry.alert for entry in self.entries.values() if not entry.farewell}

    def put(self, entry: Entry) -> None:
        key, old = entry.alert.key, self.entries.get(entry.alert.key)
        self.entries[key] = entry
        if entry.farewell and entry.farewell[0].repeated:
            self._store.delete(KIND, f"{self.owner['id']} {key}")
        elif old is None or old._replace(sent_at=entry.sent_at) != entry:
            self._store.put(KIND, f"{self.owner['id']} {key}", entry.to_record() | {"owner": dict(self.owner)})

    def remove(self, key: str) -> Entry:
        self._store.delete(KIND, f"{self.owner['id']} {key}")
        return self.entries.pop(key)

    def reconcile(
        self, wanted: Mapping[str, Alert], incidents: Mapping[str, Incident], now: float, base_url: str, why: str = ""
    ) -> list[Notice]:
        """Begin the alerts that are newly wanted, and end those that are not. Return the notices that are given up.

        `why` explains an alert that ends while its incident is open and no other alert replaces it.
        """
        new = {alert.key: alert for alert in wanted.values()}
        given_up = []
        for key, entry in [item for item in self.entries.items() if not item[1].farewell]:
            old = entry.alert
            if alert := new.pop(key, None):
                if alert != old:
                    self.put(entry._replace(alert=alert))
            elif heir := next((a for a in new.values() if a.labels == old.labels and a.incident != old.incident), None):
                self.remove(key)
                self.put(entry._replace(alert=new.pop(heir.key), revision=-1))
            else:
                incident = incidents.get(old.incident) or _lost_incident(old, now)
                replaced = _replacement_in_words(old, wanted.get(old.incident)) or why
                end = _end_of(old, incident, now, base_url, replaced)
                missed = [] if entry.notified_at else [Notice.about(incident, Kind.FIRING, old.labels, now, base_url)]
                if self.habits.wakes or old.quiet or end.kind is Kind.SUPERSEDED:
                    given_up += missed
                    missed = []
                self.put(entry._replace(farewell=(*missed, end)))  # the end goes anyway: a failed try may have arrived
        for alert in new.values():
            self.put(Entry(alert))
        return given_up + self._drop_old_ends(now)

    def _drop_old_ends(self, now: float) -> list[Notice]:
        ends = [(key, entry.farewell[-1]) for key, entry in self.entries.items() if entry.farewell]
        given_up = []
        for number, (key, end) in enumerate(ends):
            if (
                abs(now - end.at) > (REPEAT_END_FOR if end.repeated else END_TRIED_FOR)
                or number < len(ends) - MOST_ENDS
            ):
                self.remove(key)
                given_up += [] if end.repeated else [end]
        return given_up

    def due(self, incidents: Mapping[str, Incident], now: float, remind_every: float) -> Iterator[Due]:
        """Yield what the receiver has yet to accept, in the order in which the alerts began."""
        firing = [entry.alert.labels for entry in self.entries.values() if not entry.farewell]
        for key, entry in self.entries.items():
            stale = self.habits.forgets and abs(now - entry.sent_at) >= REFRESH
            for notice in entry.farewell:
                if not notice.repeated or (stale and notice.labels not in firing):
                    yield Due(key, notice.kind, entry.alert, farewell=notice)
            incident = None if entry.farewell else incidents.get(entry.alert.incident)
            if incident and (kind := self._next_kind(entry, incident, now, remind_every, stale=stale)):
                yield Due(key, kind, entry.alert, incident)

    def _next_kind(
        self, entry: Entry, incident: Incident, now: float, remind_every: float, *, stale: bool
    ) -> Kind | None:
        if entry.notified_at is None:
            return None if entry.alert.quiet else Kind.FIRING
        if incident.acknowledgement_mark not in ("", entry.acknowledgement):
            return Kind.ACKNOWLEDGED
        if not entry.alert.quiet:
            if incident.revision != entry.revision and Kind.UPDATE not in self.habits.skips:
                return Kind.UPDATE
            overdue = abs(now - entry.notified_at) >= remind_every  # the clock may have been set back
            if overdue and incident.acknowledged_at is None and Kind.REMINDER not in self.habits.skips:
                return Kind.REMINDER
        return Kind.REFRESH if stale else None

    def accepted(self, due: Due, now: float) -> None:
        """Record that the receiver took a notice. The alert may have changed or ended while the request ran."""
        entry = self.entries.get(due.key)
        if entry is None:
            return
        entry = entry._replace(sent_at=now)
        if due.kind is Kind.FIRING:
            entry = entry._replace(notified_at=now, farewell=entry.farewell[-1:])
            # An earlier alert with these labels is now this one, and its end would end this one.
            earlier = (key for key, old in self.entries.items() if old.farewell and old.alert.since < due.alert.since)
            for key in [key for key in earlier if self.entries[key].alert.labels == due.alert.labels]:
                self.remove(key)
        if due.incident and due.kind in (Kind.FIRING, Kind.UPDATE, Kind.REMINDER):
            entry = entry._replace(notified_at=now, revision=due.incident.revision)
        if due.incident and (due.kind is Kind.ACKNOWLEDGED or (due.kind is Kind.FIRING and not self.habits.wakes)):
            entry = entry._replace(acknowledgement=due.incident.acknowledgement_mark)
        if due.farewell is None or due.farewell.firing:
            self.put(entry)
        elif self.habits.forgets:
            self.put(entry._replace(farewell=(replace(due.farewell, repeated=True),)))
        else:
            self.remove(due.key)


def _replacement_in_words(old: Alert, new: Alert | None) -> str:
    if new is None:
        return ""
    return (
        "Replaced by a new alert, since its last replica is lost." if old.is_page else "Replaced by a critical alert."
    )


def _end_of(alert: Alert, incident: Incident, now: float, base_url: str, why: str) -> Notice:
    kind = Kind.SUPERSEDED if incident.closed_at is None else Kind.RESOLVED
    return Notice.about(incident, kind, alert.labels, now, base_url, why or "Replaced by a critical alert.")


def _lost_incident(alert: Alert, now: float) -> Incident:
    """Stand in for an incident whose record was damaged, so that its alert can still be ended."""
    name = alert.labels.get("target") or alert.labels.get("model") or "a group"
    of_group = "target" not in alert.labels
    incident = Incident(name, None, {}, alert.labels["severity"], alert.since, alert.since, alert.incident, of_group)
    return replace(incident, state="unknown", reason="unknown").closed(now, "The incident was lost with the store.")
