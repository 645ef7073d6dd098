"""What the watchdog itself knows: the outage that was open when it restarted, and whether it has a question to ask."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import NewProcess


@dataclass(slots=True)
class Memory:
    incident: seen.OpenIncident | None = None
    answer_tokens: int = 0

    def observe(self, event: seen.OpenIncident | NewProcess | seen.Configured, limits: Thresholds) -> None:
        if isinstance(event, seen.OpenIncident):
            self.incident = event
        elif isinstance(event, NewProcess):
            self.incident = None
        else:
            self.answer_tokens = event.answer_tokens
