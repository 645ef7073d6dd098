"""Whether the server was stopped on purpose."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER, Break, NewProcess, Reconnected

DRAIN_LIMIT = 900


@dataclass(slots=True)
class Pause:
    rest: seen.Rest | None = None
    ended_at: float = NEVER
    draining_until: float = NEVER

    def observe(self, event: seen.Drain | Break, limits: Thresholds) -> None:
        match event:
            case seen.Rest() if event.reason:
                self.rest = event
            case seen.Rest() | Reconnected(fault=seen.Fault.REFUSED) if self.rest:
                self.rest, self.ended_at = None, event.at
            case seen.Drain():
                self.draining_until = event.at + DRAIN_LIMIT
            case NewProcess():
                self.rest, self.draining_until = None, NEVER
