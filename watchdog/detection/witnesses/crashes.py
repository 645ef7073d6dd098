"""The restarts that were over too soon to be paged as a death."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Balanced, Event, NewProcess, Reply

WINDOW = 900
CALM = 300  # without a restart, after which a series of them is over
SERIES = 3
MOST_KEPT = 100


class CrashesView(NamedTuple):
    times: tuple[float, ...]


@dataclass(slots=True)
class Crashes:
    hears: ClassVar[tuple[type, ...]] = (NewProcess, Balanced, seen.Drain, Reply)
    LOOKS_BACK: ClassVar[float] = WINDOW + CALM

    _times: tuple[float, ...] = ()
    _drained: bool = False

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Reply() if len(self._times) >= SERIES and event.at - self._times[-1] > CALM:
                self._times = ()
            case NewProcess():
                paged_as_death = event.away >= limits.dead_after + limits.dead_alert_after + limits.interval
                if not self._drained and not paged_as_death:
                    recent = [at for at in self._times if event.at - at < WINDOW]
                    self._times = (*recent, event.at)[-MOST_KEPT:]
                self._drained = False
            case Balanced():  # what looked like new processes were other servers
                self._times = ()
            case seen.Drain():
                self._drained = True

    def view(self, now: float) -> CrashesView | None:
        if self._times and (len(self._times) >= SERIES or now - self._times[-1] < WINDOW):
            return CrashesView(self._times)
        return None
