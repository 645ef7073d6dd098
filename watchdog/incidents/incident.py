"""One outage of one target, or of a group. Times are on the wall clock, since they outlive the process."""

import re
import secrets
import zlib
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from ..detection import Severity, State, reasons
from ..text import rfc3339

ALERT_NAME = "VllmUnhealthy"
GROUP_ALERT_NAME = "VllmGroupUnhealthy"
MOST_EVENTS = 100
EventKind = Literal[
    "state", "cause", "delivery", "silence", "restart", "evidence", "acknowledged", "note", "cut", "closed"
]
_BY_PEOPLE = ("acknowledged", "note")
_NOT_STORED = ("unknown", "audience")


@dataclass
class Event:
    at: float
    kind: EventKind
    text: str
    by: str = ""  # the person, if it was one who gave a name

    @property
    def signed(self) -> str:
        return f"{self.text} ({self.by})" if self.by else self.text

    def to_record(self) -> dict[str, Any]:
        return {"at": self.at, "kind": self.kind, "text": self.text} | ({"by": self.by} if self.by else {})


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


class Audience(NamedTuple):
    """Whom a group's page is for, beyond what its own labels say."""

    labels: tuple[dict[str, str], ...] = ()  # of the alerts that its members would have sent without groups
    silence: str = ""  # what silences every member that is out, if anything does


@dataclass
class Incident:
    target: str
    url: str | None
    target_labels: dict[str, str]
    severity: str
    opened_at: float
    began_at: float
    id: str = ""
    state: str = ""
    reason: str = ""
    summary: str = ""
    numbers: dict[str, float] = field(default_factory=dict)
    worst_state: str = ""
    cause: str = ""
    remedy: str = ""
    log_lines: list[str] = field(default_factory=list)
    timeline: list[Event] = field(default_factory=list)
    closed_at: float | None = None
    outcome: str = ""
    has_evidence: bool = False
    paged: dict[str, str] = field(default_factory=dict)  # the severity that each channel was told
    refused_by: list[str] = field(default_factory=list)  # the channels that would not take its page
    notified_at: float = 0
    restart_ran: bool = False  # for this hang; a new process or a recovery clears it
    restart_unproved: bool = False  # a command ran, and the engine has not served since
    engines: list[str] = field(default_factory=list)  # the ranks at fault, unless all are
    grouped: bool = False  # another incident pages in its place: its group's, or its engines'
    of_group: bool = False  # `target` is a group's name
    members: list[str] = field(default_factory=list)  # of that group, those that are out
    # Its model and node, which need not be labels of its alert.
    whereabouts: dict[str, str] = field(default_factory=dict)
    recovered_at: float | None = None  # before the wait for a stable recovery
    recovered: bool = False  # it was closed by proof of progress, and not by a removal
    serves_again: bool = False  # it has worked since it last failed, and waits for that to last
    acknowledged_at: float | None = None
    acknowledgement: str = ""
    acknowledged_by: str = ""
    silenced: bool = False
    owes_new_page: bool = False  # a group has lost its last replica since it was paged
    last_replica_lost: bool = False  # and that was paged, under a label of its own
    worst: dict[str, Any] = field(default_factory=dict)  # a group's fields when the most were out
    events_cut: int = 0
    audience: Audience = field(default_factory=Audience)
    unknown: dict[str, Any] = field(default_factory=dict)  # what a later release stored, kept for it

    def __post_init__(self) -> None:
        self.id = self.id or IncidentId.new(self.target, self.opened_at)

    @property
    def is_outage(self) -> bool:
        return self.severity == Severity.CRITICAL

    @property
    def partial(self) -> bool:
        """Whether its server still serves, though not every model."""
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
        return Severity.WARNING.value if self.grouped else self.severity

    @property
    def look(self) -> str:
        """Its state, unless that would read as an all-clear."""
        return "unused" if self.state == State.HEALTHY else self.state

    def labels(self, severity: str | None = None) -> dict[str, str]:
        own = {"alertname": GROUP_ALERT_NAME} if self.of_group else {"alertname": ALERT_NAME, "target": self.target}
        if self.last_replica_lost:  # Alertmanager notifies again only for other labels
            own["last_replica"] = "lost"
        return {**self.target_labels, **own, "severity": severity or self.alert_severity}

    def note(self, at: float, kind: EventKind, text: str, by: str = "") -> None:
        self.timeline.append(Event(at, kind, text, by))
        while len(self.timeline) > MOST_EVENTS and self._cut_one():
            pass

    def _cut_one(self) -> bool:
        """A long timeline keeps its beginning, its end and what people wrote. One line says what is missing."""
        middle = range(MOST_EVENTS // 4, len(self.timeline) - MOST_EVENTS // 4)
        spare = [place for place in middle if self.timeline[place].kind not in (*_BY_PEOPLE, "cut")]
        if not spare:
            return False
        place = min(spare, key=lambda place: self.timeline[place].kind == "restart")
        removed = self.timeline.pop(place)
        mark = next((event for event in self.timeline if event.kind == "cut"), None)
        if mark is None:
            mark = Event(removed.at, "cut", "")
            self.timeline.insert(place, mark)
        self.events_cut += 1
        mark.text = f"{self.events_cut:,} events from here on are left out."
        return True

    def acknowledge(self, at: float, note: str, by: str = "") -> None:
        self.acknowledged_at = at
        self.acknowledgement = note
        self.acknowledged_by = by
        self.note(at, "acknowledged", note or "Somebody is on it.", by)

    def withdraw_acknowledgement(self) -> None:
        self.acknowledged_at = None
        self.acknowledgement = ""
        self.acknowledged_by = ""

    @property
    def notes_by_people(self) -> int:
        return sum(event.kind in _BY_PEOPLE for event in self.timeline)

    def close(self, at: float, outcome: str, recovered_at: float | None = None) -> None:
        self.closed_at = at
        self.outcome = outcome
        self.recovered = recovered_at is not None
        self.recovered_at = at if recovered_at is None else recovered_at
        for name, value in self.worst.items():
            setattr(self, name, value)
        self.note(at, "closed", outcome)

    def last(self, kind: EventKind) -> str:
        return next((event.signed for event in reversed(self.timeline) if event.kind == kind), "")

    def to_record(self) -> dict[str, Any]:
        record = {name: value for name, value in vars(self).items() if name not in _NOT_STORED}
        return self.unknown | record | {"timeline": [event.to_record() for event in self.timeline]}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        known = {name: value for name, value in record.items() if name in cls.__dataclass_fields__}
        known["timeline"] = [Event(e["at"], e["kind"], e["text"], e.get("by", "")) for e in record["timeline"]]
        # If one of the two times is damaged, the other stands in for it.
        times = [at for at in map(known.get, ("opened_at", "began_at")) if isinstance(at, int | float)]
        known["opened_at"] = times[0]
        known["began_at"] = times[-1]
        # Formats 1 and 2 say it only in words.
        known.setdefault("recovered", record.get("outcome", "").startswith("Recovered"))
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
