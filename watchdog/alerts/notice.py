"""One thing to tell a receiver about one alert."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from ..detection import reasons
from ..incidents import Incident, fingerprint
from ..redact import scrub
from ..text import duration
from .quotes import without_quoted_text


class Kind(StrEnum):
    FIRING = "firing"
    UPDATE = "update"
    REMINDER = "reminder"
    REFRESH = "refresh"  # for a receiver that forgets
    ACKNOWLEDGED = "acknowledged"
    SUPERSEDED = "superseded"  # this alert ends, though the incident goes on
    RESOLVED = "resolved"


@dataclass(frozen=True)
class Notice:
    kind: Kind
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: float
    at: float
    link: str
    repeated: bool = False  # a resolve that was already sent once

    @classmethod
    def about(
        cls, incident: Incident, kind: Kind, labels: dict[str, str], now: float, base_url: str, why: str = ""
    ) -> Self:
        """`why` says what has superseded it."""
        link = base_url and f"{base_url}/incidents/{incident.id}"
        # These two quote only the answer to a canary, which is their proof.
        quotes_canary = incident.reason in (reasons.BAD_OUTPUT.name, reasons.WRONG_ANSWER.name)
        summary = incident.summary if quotes_canary else without_quoted_text(incident.summary)
        annotations = {
            "state": incident.state,
            "reason": incident.reason,
            "summary": summary,
            "cause": without_quoted_text(incident.cause),
            "remedy": incident.remedy,
            "restart": incident.last("restart"),
            "acknowledged": incident.last("acknowledged") if incident.acknowledged_at is not None else "",
            "log": without_quoted_text("\n".join(incident.log_lines[-5:])),
            "url": incident.url or "",
            "incident": incident.id,
            "group": incident.target if incident.of_group else "",
        }
        if kind is Kind.RESOLVED:
            annotations |= {"summary": incident.outcome, "duration": duration(now - incident.began_at)}
        if kind is Kind.SUPERSEDED:
            annotations["summary"] = f"{why} {summary}"
        annotations = {name: scrub(text) for name, text in annotations.items() if text}
        return cls(kind, labels, annotations, min(now, incident.began_at), now, link)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return replace(cls(**record), kind=Kind(record["kind"]))

    @property
    def firing(self) -> bool:
        return self.kind not in (Kind.RESOLVED, Kind.SUPERSEDED)

    @property
    def subject(self) -> str:
        """The target or the group."""
        return self.annotations.get("group") or self.labels["target"]

    @property
    def incident(self) -> str:
        return self.annotations.get("incident", "")

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.labels)
