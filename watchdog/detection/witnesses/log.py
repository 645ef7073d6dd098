"""What the server's log says."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import NEVER, Event, NewProcess, Reconnected


class LogView(NamedTuple):
    loading_since: float | None = None
    ready_at: float = NEVER
    stopped_at: float | None = None
    fatal: seen.LogFatal | None = None
    cause: seen.LogCause | None = None
    ending: seen.LogEnd | seen.LogRefusals | None = None


_NOTHING_YET = LogView()


@dataclass(slots=True)
class Log:
    hears: ClassVar[tuple[type, ...]] = (
        seen.LogStart,
        seen.LogReady,
        seen.LogStop,
        seen.LogFatal,
        seen.LogCause,
        seen.LogEnd,
        seen.LogRefusals,
        NewProcess,
        Reconnected,
    )
    LOOKS_BACK: ClassVar[float] = 0

    _state: LogView = _NOTHING_YET

    def view(self, now: float) -> LogView:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        old = self._state
        match event:
            case seen.LogStart():
                self._state = old._replace(loading_since=event.at, fatal=None, stopped_at=None, ending=None)
            case seen.LogReady():
                self._state = old._replace(ready_at=event.at, fatal=None, stopped_at=None)
            case seen.LogStop():
                self._state = old._replace(stopped_at=event.at)
            case seen.LogFatal():
                self._state = old._replace(fatal=event, stopped_at=None)
            case seen.LogCause():
                self._state = old._replace(cause=event if event.text else None)
            case seen.LogEnd() | seen.LogRefusals():
                self._state = old._replace(ending=event)
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED):
                self._state = old._replace(fatal=None, cause=None, stopped_at=None)
