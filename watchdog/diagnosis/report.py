"""What a diagnosis holds."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from ..detection import State
from ..logs import Cause


class Unknown(StrEnum):
    """The state of a log that shows neither work nor a fault."""

    UNKNOWN = "unknown"

    @property
    def exit_code(self) -> int:
        return 1


@dataclass(frozen=True, slots=True)
class Evidence:
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class Moment:
    line: int
    time: str  # as the log has it; empty if it has none
    state: str
    text: str


@dataclass(slots=True)
class Report:
    state: State | Unknown
    reason: str
    summary: str
    recovered: bool = False
    cause: Cause | None = None
    remedies: tuple[str, ...] = ()
    evidence: list[Evidence] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    timeline: list[Moment] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        cause = self.cause
        return {
            "state": self.state.value,
            "reason": self.reason,
            "recovered": self.recovered,
            "summary": self.summary,
            "cause": f"{cause.title}: {cause.quote}" if cause else None,
            "cause_id": cause.id if cause else None,
            "explanation": (cause.explanation or None) if cause else None,
            "source": (cause.source or None) if cause else None,
            "remedy": " ".join(self.remedies) or None,
            "evidence": [asdict(line) for line in self.evidence],
            "findings": self.findings,
            "timeline": [asdict(moment) for moment in self.timeline],
        }
