"""A target as its groups see it."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, Self

from ..detection import Assessment, Severity, State
from ..incidents import Incident, Silences, Subject
from ..incidents.incident import ALERT_NAME, GROUP_ALERT_NAME


class Standing(StrEnum):
    SERVING = "serving"
    STARTING = "starting"
    EXCUSED = "excused"  # asleep or draining; or out, but no reason to open the group's incident
    OUT = "out"


class Member(NamedTuple):
    subject: Subject
    labels: Mapping[str, str]  # its own, with its model and node
    workload: str
    assessment: Assessment
    outage: Incident | None = None  # if it is out
    silence: str = ""  # what silences that outage, if anything does
    impact: str = ""  # on the users of a gateway

    @classmethod
    def of(
        cls,
        subject: Subject,
        labels: Mapping[str, str],
        workload: str,
        assessment: Assessment,
        incident: Incident | None,
        silences: Silences,
    ) -> Self:
        if incident is None or not incident.is_outage or incident.serves_again or incident.partial:
            return cls(subject, labels, workload, assessment)
        # A member's own alert is only a warning. A silence on warnings must not excuse it from the group's page.
        as_a_page = incident.labels(Severity.CRITICAL) | {"alertname": GROUP_ALERT_NAME}
        return cls(subject, labels, workload, assessment, incident, silences.covering(as_a_page))

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def alert_labels(self) -> dict[str, str]:
        """Those that its page would have without groups."""
        return self.subject.labels | {"alertname": ALERT_NAME, "target": self.name, "severity": Severity.CRITICAL.value}

    def standing(self, *, paging: bool) -> Standing:
        """A silence, or a page of its own, can keep a member from opening the group's incident. Neither closes it."""
        if self.outage:
            accounted_for = bool(self.silence) or not self.outage.grouped
            return Standing.EXCUSED if accounted_for and not paging else Standing.OUT
        match self.assessment.verdict.state:
            case State.SLEEPING:
                return Standing.EXCUSED
            case State.STARTING | State.DEAD:  # dead without an incident is a few seconds old, and may be a blip
                return Standing.STARTING
            case _:
                return Standing.SERVING
