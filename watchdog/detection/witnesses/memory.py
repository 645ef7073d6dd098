"""The outage that was open when the watchdog restarted."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import Event, NewProcess


@dataclass(slots=True)
class Memory:
    incident: seen.OpenIncident | None = None

    def observe(self, event: Event, limits: Thresholds) -> None:
        if isinstance(event, seen.OpenIncident):
            self.incident = event
        elif isinstance(event, NewProcess):
            self.incident = None
