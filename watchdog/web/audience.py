"""What a caller may read. Every page and every JSON reply passes its values through `Audience.shown`.

Beyond loopback, a caller without the token gets states and metrics, and none of the text that may quote a log, a
stack or a person. That goes by the listening address, since a proxy makes every caller look local.
"""

from dataclasses import replace
from typing import Any, TypeVar, cast

from fastapi import HTTPException, Request

from ..detection import State, Verdict, reasons
from ..incidents import Incident, Silence
from ..redact import scrub
from ..service import Service
from ..snapshot import TargetSnapshot
from ..target import TargetDetails
from .access import Access

T = TypeVar("T")
_OWN_WORDS_ONLY = (State.HEALTHY, State.SATURATED, State.SLEEPING, State.STARTING)


class Audience:
    def __init__(self, service: Service, request: Request) -> None:
        self._service = service
        self.trusted = not service.config.listens_beyond_loopback or Access(service, request).may_read
        self._withheld = (
            "The details need the API token."
            if service.config.api_token
            else "The details are withheld, since the watchdog listens beyond loopback. Set api_token to see them."
        )

    def require_trust(self) -> None:
        if not self.trusted:
            raise HTTPException(401, self._withheld, {"WWW-Authenticate": "Bearer"})

    def problems(self) -> list[str]:
        return [scrub(problem) for problem in self._service.problems(with_replies=self.trusted)]

    def shown(self, value: T) -> T:
        """Return the value as this caller may see it. Lists and dicts are gone through."""
        seen: Any = value
        match value:
            case Incident():
                seen = self._incident(value)
            case TargetDetails():
                seen = self._details(value)
            case TargetSnapshot():
                seen = self._snapshot(value)
            case Silence():
                seen = replace(value, comment=self.text(value.comment), created_by=self.text(value.created_by))
            case list():
                seen = [self.shown(each) for each in value]
            case dict():
                seen = {name: self.shown(each) for name, each in value.items()}
        return cast(T, seen)

    def text(self, text: str) -> str:
        return scrub(text) if self.trusted else ""

    def _incident(self, incident: Incident) -> Incident:
        meaning = reasons.named(incident.state, incident.reason)
        return replace(
            incident,
            url=incident.url and scrub(incident.url),
            summary=scrub(incident.summary) if self.trusted else self._withheld,
            cause=self.text(incident.cause),
            remedy=self.text(incident.remedy) or (meaning.remedy if meaning else ""),
            log_lines=[scrub(line) for line in incident.log_lines if self.trusted],
            timeline=[
                event._replace(text=self.text(event.text), by=self.text(event.by)) for event in incident.timeline
            ],
            acknowledgement=self.text(incident.acknowledgement),
            acknowledged_by=self.text(incident.acknowledged_by),
        )

    def _details(self, details: TargetDetails) -> TargetDetails:
        return details._replace(
            snapshot=self._snapshot(details.snapshot),
            warnings=[scrub(warning) for warning in details.warnings],
            said={probe: last._replace(text=self.text(last.text)) for probe, last in details.said.items()},
            last_log_line=scrub(details.last_log_line) if self.trusted and details.last_log_line is not None else None,
        )

    def _snapshot(self, snapshot: TargetSnapshot) -> TargetSnapshot:
        latest = snapshot.assessment
        ranks = tuple(rank._replace(verdict=self._verdict(rank.verdict)) for rank in latest.ranks)
        latest = latest._replace(verdict=self._verdict(latest.verdict), ranks=ranks, cause=None)
        return snapshot._replace(assessment=latest, log_lines=())

    def _verdict(self, verdict: Verdict) -> Verdict:
        may_read = self.trusted or (verdict.state in _OWN_WORDS_ONLY and not verdict.remembered)
        return verdict._replace(summary=scrub(verdict.summary) if may_read else self._withheld)
