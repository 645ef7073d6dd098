"""What the server's log says."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER, NewProcess, Reconnected

LogEvent = seen.LogStart | seen.LogReady | seen.LogStop | seen.LogFatal | seen.LogCause | seen.LogEnd | seen.LogRefusals


@dataclass(slots=True)
class Log:
    loading_since: float | None = None
    ready_at: float = NEVER
    stopped_at: float | None = None
    fatal: seen.LogFatal | None = None
    cause: seen.LogCause | None = None
    ending: seen.LogEnd | seen.LogRefusals | None = None

    def observe(self, event: LogEvent | NewProcess | Reconnected, limits: Thresholds) -> None:
        match event:
            case seen.LogStart():
                self.loading_since, self.fatal, self.stopped_at, self.ending = event.at, None, None, None
            case seen.LogReady():
                self.ready_at, self.fatal, self.stopped_at = event.at, None, None
            case seen.LogStop():
                self.stopped_at = event.at
            case seen.LogFatal():
                self.fatal, self.stopped_at = event, None
            case seen.LogCause():
                self.cause = event if event.text else None
            case seen.LogEnd() | seen.LogRefusals():
                self.ending = event
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED):
                self.fatal = self.cause = None
