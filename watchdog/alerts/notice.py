"""One thing to tell a receiver about one alert."""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

from ..incidents import Incident
from ..text import duration


@dataclass(frozen=True)
class Notice:
    kind: str  # firing, update, reminder, refresh, acknowledged, superseded or resolved
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: float
    at: float
    link: str
    repeated: bool = False  # a resolve that was already sent once

    @classmethod
    def about(cls, incident: Incident, kind: str, severity: str, now: float, base_url: str) -> Self:
        link = f"{base_url}/incidents/{incident.id}"
        annotations = {
            "state": incident.state,
            "reason": incident.reason,
            "summary": incident.summary,
            "cause": incident.cause,
            "remedy": incident.remedy,
            "restart": incident.last("restart"),
            "acknowledged": incident.last("acknowledged") if incident.acknowledged_at is not None else "",
            "log": "\n".join(incident.log_lines[-5:]),
            "url": incident.url or "",
            "incident": incident.id,
            "group": incident.target if incident.of_group else "",
        }
        if kind == "resolved":
            annotations |= {"summary": incident.outcome, "duration": duration(now - incident.began_at)}
        if kind == "superseded":
            annotations["summary"] = f"Replaced by a critical alert. {incident.summary}"
        annotations = {name: text for name, text in annotations.items() if text}
        return cls(kind, incident.labels(severity), annotations, min(now, incident.began_at), now, link)

    @property
    def firing(self) -> bool:
        return self.kind not in ("resolved", "superseded")

    @property
    def subject(self) -> str:
        """The target or the group."""
        return self.annotations.get("group") or self.labels["target"]

    @property
    def incident(self) -> str:
        return self.annotations.get("incident", "")

    @property
    def fingerprint(self) -> str:
        """Made of the labels alone, so that replicas agree on it."""
        return hashlib.sha256(json.dumps(self.labels, sort_keys=True).encode()).hexdigest()[:16]
