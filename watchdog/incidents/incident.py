"""One outage or warning of one target, or of a group. Times are on the wall clock, since they outlive the process.

An incident is a frozen value. The `IncidentBook` holds the current version of each.
"""

import hashlib
import json
import re
import secrets
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from ..detection import Severity, State, reasons
from ..text import rfc3339
from .timeline import BY_PEOPLE, Event, EventKind, shortened

ALERT_NAME = "VllmUnhealthy"
GROUP_ALERT_NAME = "VllmGroupUnhealthy"
LAST_REPLICA = {"last_replica": "lost"}  # Alertmanager notifies again only for an alert with other labels


def fingerprint(labels: dict[str, str]) -> str:
    """Return an alert's identity. It is made of the labels alone, so that replicas of the watchdog agree on it."""
    return hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:16]


def alert_key(labels: dict[str, str], since: float) -> str:
    """Return what tells an alert from an earlier one with the same labels."""
    return f"{since:.3f} {fingerprint(labels)}"


class IncidentId(NamedTuple):
    """An id says whose incident it is and when it opened, so that another replica can find its own for that fault."""

    subject: int  # a checksum of its name
    opened_at: int

    @classmethod
    def new(cls, target: str, opened_at: float) -> str:
        return f"{_checksum(target):08x}{int(opened_at) % 2**32:08x}{secrets.token_hex(2)}"

    @classmethod
    def read(cls, text: str) -> "IncidentId | None":
        return cls(int(text[:8], 16), int(text[8:16], 16)) if re.fullmatch("[0-9a-f]{20}", text) else None

    def is_of(self, target: str) -> bool:
        return self.subject == _checksum(target)


def _checksum(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


@dataclass(frozen=True)
class Incident:
    # The subject, as it was when the incident opened.
    target: str
    url: str | None
    target_labels: dict[str, str]  # those of its alert
    severity: str
    opened_at: float
    began_at: float
    id: str = ""
    of_group: bool = False  # `target` is a group's name
    whereabouts: dict[str, str] = field(default_factory=dict)  # model, node and role, which the alert may not carry

    # The fault.
    state: str = ""
    reason: str = ""
    summary: str = ""
    numbers: dict[str, float] = field(default_factory=dict)
    worst_state: str = ""
    cause: str = ""
    remedy: str = ""
    log_lines: list[str] = field(default_factory=list)
    engines: list[str] = field(default_factory=list)  # the ranks at fault, unless all are
    broken_models: list[str] = field(default_factory=list)  # of a server whose other models work
    members: list[str] = field(default_factory=list)  # of a group, those that are out
    last_replica_lost_at: float | None = None
    dead_until: float | None = None  # when it last rose from the state `dead`
    flaps: int = 0  # outages in a row before this incident, each soon after the last
    worst: dict[str, Any] = field(default_factory=dict)  # a group's fields when the most members were out
    news: str = ""  # the last `Condition.news`
    revision: int = 0  # rises with each change that those who were alerted must hear

    # What happened since.
    timeline: list[Event] = field(default_factory=list)
    events_cut: int = 0
    paged_at: float | None = None  # None for a warning, and for an outage that has been covered throughout
    has_evidence: bool = False
    restart_ran: bool = False  # for this hang; a new process or a recovery clears it
    restart_unproved: bool = False  # a command ran, and the engine has not served since
    acknowledged_at: float | None = None
    acknowledgement: str = ""
    acknowledged_by: str = ""
    recovered_at: float | None = None  # the first proof of service after the last failure
    closed_at: float | None = None
    outcome: str = ""
    recovered: bool = False  # proof of service closed it, and not a removal
    unknown: dict[str, Any] = field(default_factory=dict)  # stored fields that this release does not use

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", IncidentId.new(self.target, self.opened_at))

    @property
    def is_outage(self) -> bool:
        return self.severity == Severity.CRITICAL

    @property
    def partial(self) -> bool:
        """Whether the server still serves, though not every model."""
        meaning = reasons.named(self.state, self.reason)
        return meaning is not None and meaning.partial

    @property
    def group_key(self) -> dict[str, str]:
        """The labels that a group's name is made of."""
        return {k: v for k, v in self.target_labels.items() if f",{k}={v}," in f",{self.target},"}

    @property
    def model(self) -> str:
        return (self.whereabouts | self.target_labels).get("model", "")

    @property
    def alert_severity(self) -> str:
        return Severity.WARNING.value if self.paged_at is None else Severity.CRITICAL.value

    @property
    def look(self) -> str:
        """The state, unless that would read as an all-clear."""
        return "unused" if self.state == State.HEALTHY else self.state

    @property
    def acknowledgement_mark(self) -> str:
        """A text that differs for each acknowledgement, and is empty without one."""
        return "" if self.acknowledged_at is None else f"{self.acknowledged_at} {self.acknowledgement}"

    @property
    def notes_by_people(self) -> int:
        return sum(event.kind in BY_PEOPLE for event in self.timeline)

    def labels(self, severity: str | None = None) -> dict[str, str]:
        own = {"alertname": GROUP_ALERT_NAME} if self.of_group else {"alertname": ALERT_NAME, "target": self.target}
        if (self.last_replica_lost_at or 0) > self.opened_at:
            own |= LAST_REPLICA
        return {**self.target_labels, **own, "severity": severity or self.alert_severity}

    def last(self, kind: EventKind) -> str:
        return next((event.signed for event in reversed(self.timeline) if event.kind == kind), "")

    def with_event(self, at: float, kind: EventKind, text: str, by: str = "") -> Self:
        timeline, cut = shortened([*self.timeline, Event(at, kind, text, by)], self.events_cut)
        return replace(self, timeline=timeline, events_cut=cut)

    def closed(self, at: float, outcome: str, *, recovered: bool = False) -> Self:
        """Return the incident as it is kept after its end. A group's then shows its worst moment."""
        recovered_at = self.recovered_at if recovered else at
        ended = replace(self, closed_at=at, outcome=outcome, recovered=recovered, recovered_at=recovered_at)
        return replace(ended, **self.worst).with_event(at, "closed", outcome)

    def to_record(self) -> dict[str, Any]:
        record = {name: value for name, value in vars(self).items() if name != "unknown"}
        return self.unknown | record | {"timeline": [event.to_record() for event in self.timeline]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        known = {name: value for name, value in record.items() if name in cls.__dataclass_fields__}
        known["timeline"] = [Event(e["at"], e["kind"], e["text"], e.get("by", "")) for e in record["timeline"]]
        # If one of the two times is damaged, the other stands in for it.
        times = [at for at in map(known.get, ("opened_at", "began_at")) if isinstance(at, int | float)]
        known["opened_at"] = times[0]
        known["began_at"] = times[-1]
        incident = cls(**known, unknown={name: value for name, value in record.items() if name not in known})
        incident.to_json()  # a value of the wrong kind must fail here, and not later in a page
        return incident

    def to_json(self) -> dict[str, Any]:
        shown = ("id", "target", "url", "members", "state", "reason", "summary", "numbers", "worst_state")
        return {name: getattr(self, name) for name in (*shown, "cause", "remedy", "log_lines", "has_evidence")} | {
            "severity": self.alert_severity,
            "labels": self.labels(),
            "began_at": rfc3339(self.began_at),
            "opened_at": rfc3339(self.opened_at),
            "closed_at": None if self.closed_at is None else rfc3339(self.closed_at),
            "outcome": self.outcome or None,
            "acknowledged_at": None if self.acknowledged_at is None else rfc3339(self.acknowledged_at),
            "acknowledgement": self.acknowledgement or None,
            "acknowledged_by": self.acknowledged_by or None,
            "timeline": [
                {"at": rfc3339(event.at), "kind": event.kind, "text": event.text, "by": event.by or None}
                for event in self.timeline
            ],
        }
