"""The outage that was open when the watchdog restarted."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Event, NewProcess


class RestoredView(NamedTuple):
    incident: seen.OpenIncident


@dataclass(slots=True)
class RestoredIncident:
    hears: ClassVar[tuple[type, ...]] = (seen.OpenIncident, NewProcess)
    LOOKS_BACK: ClassVar[float] = 0

    _state: RestoredView | None = None

    def observe(self, event: Event, limits: Thresholds) -> None:
        self._state = RestoredView(event) if isinstance(event, seen.OpenIncident) else None

    def view(self, now: float) -> RestoredView | None:
        return self._state
