"""Whether the server was stopped on purpose. A pause stands until the server says that it has ended, or works."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import BREAKS, NEVER, Delta, Event, NewProcess, Reconnected

DRAIN_LIMIT = 900


class PauseView(NamedTuple):
    rest: seen.Rest | None = None  # the last answer, while that says that it rests
    since: float = NEVER
    ended_at: float = NEVER
    draining_until: float = NEVER


_NOTHING_YET = PauseView()


@dataclass(slots=True)
class Pause:
    hears: ClassVar[tuple[type, ...]] = (seen.Drain, Delta, *BREAKS)
    LOOKS_BACK: ClassVar[float] = 0

    _state: PauseView = _NOTHING_YET

    def view(self, now: float) -> PauseView:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        old = self._state
        match event:
            case seen.Rest() if event.reason:
                self._state = old._replace(rest=event, since=old.since if old.rest else event.at)
            case seen.Rest() | Reconnected(fault=seen.Fault.REFUSED) if old.rest:
                self._state = old._replace(rest=None, ended_at=event.at)
            # Requests that it had begun may run on in a pause, but it begins none.
            case Delta() if old.rest and event.prompts > 0 and event.at - event.seconds > old.rest.at:
                self._state = old._replace(rest=None, ended_at=event.at)
            case seen.Drain():
                self._state = old._replace(draining_until=event.at + DRAIN_LIMIT)
            case NewProcess():
                self._state = PauseView(ended_at=old.ended_at)
