"""One outage of one target, or of a group. Times are on the wall clock, since they outlive the process."""

import secrets
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from ..text import rfc3339

ALERT_NAME = "VllmUnhealthy"
GROUP_ALERT_NAME = "VllmGroupUnhealthy"
MOST_EVENTS = 100


@dataclass
class Event:
    at: float
    kind: str  # state, cause, delivery, silence, restart, evidence, acknowledged or closed
    text: str


@dataclass
class Incident:
    target: str
    url: str | None
    target_labels: dict[str, str]
    severity: str
    opened_at: float
    began_at: float
    id: str = field(default_factory=lambda: secrets.token_hex(6))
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
    grouped: bool = False  # its group pages in its place
    of_group: bool = False  # `target` is a group's name
    members: list[str] = field(default_factory=list)  # of that group, those that are out
    whereabouts: dict[str, str] = field(
        default_factory=dict
    )  # its model and node, which need be no labels of its alert
    recovered_at: float | None = None  # before the wait for a stable recovery
    acknowledged_at: float | None = None
    acknowledgement: str = ""
    unknown: dict[str, Any] = field(default_factory=dict)  # what a later release stored, kept for it

    @property
    def alert_severity(self) -> str:
        return "warning" if self.grouped else self.severity

    @property
    def look(self) -> str:
        """Its state, unless that would read as an all-clear."""
        return "unused" if self.state == "healthy" else self.state

    def labels(self, severity: str | None = None) -> dict[str, str]:
        own = {"alertname": GROUP_ALERT_NAME} if self.of_group else {"alertname": ALERT_NAME, "target": self.target}
        return {**self.target_labels, **own, "severity": severity or self.alert_severity}

    def note(self, at: float, kind: str, text: str) -> None:
        """Add to the timeline. A long one keeps its beginning and its end."""
        self.timeline.append(Event(at, kind, text))
        if len(self.timeline) > MOST_EVENTS:
            middle = self.timeline[MOST_EVENTS // 4 : -MOST_EVENTS // 4]
            self.timeline.remove(next((event for event in middle if event.kind != "restart"), middle[0]))

    def acknowledge(self, at: float, note: str) -> None:
        self.acknowledged_at, self.acknowledgement = at, note
        self.note(at, "acknowledged", note or "Somebody is on it.")

    def close(self, at: float, outcome: str, well_for: float = 0) -> None:
        self.closed_at, self.recovered_at, self.outcome = at, at - well_for, outcome
        self.note(at, "closed", outcome)

    def last(self, kind: str) -> str:
        return next((event.text for event in reversed(self.timeline) if event.kind == kind), "")

    def to_record(self) -> dict[str, Any]:
        return self.unknown | {name: value for name, value in asdict(self).items() if name != "unknown"}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        known = {name: value for name, value in record.items() if name in cls.__dataclass_fields__}
        known["timeline"] = [Event(event["at"], event["kind"], event["text"]) for event in record["timeline"]]
        times = [at for at in map(known.get, ("opened_at", "began_at")) if isinstance(at, int | float)]
        known["opened_at"], known["began_at"] = times[0], times[-1]  # one stands in for the other
        incident = cls(**known, unknown={name: value for name, value in record.items() if name not in known})
        incident.to_json()  # which fails now, and not in a page, on a value of the wrong kind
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
            "timeline": [{"at": rfc3339(event.at), "kind": event.kind, "text": event.text} for event in self.timeline],
        }
