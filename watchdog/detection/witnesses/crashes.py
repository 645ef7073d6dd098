"""The restarts that were over too soon to be paged as a death."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import NewProcess

WINDOW = 900
CALM = 300


@dataclass(slots=True)
class Crashes:
    times: tuple[float, ...] = ()
    _drained: bool = False

    def observe(self, event: NewProcess | seen.Drain | seen.Scrape, limits: Thresholds) -> None:
        match event:
            case NewProcess(at=at):
                if not self._drained and event.away < limits.dead_after + limits.dead_alert_after + limits.interval:
                    self.times = (*(earlier for earlier in self.times[-99:] if at - earlier < WINDOW), at)
                self._drained = False
            case seen.Drain():
                self._drained = True
            case seen.Scrape() if self.times and len(self.times) > 2 and event.at - self.times[-1] > CALM:
                self.times = ()
