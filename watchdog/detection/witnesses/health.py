"""What /health and /health_generate say."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import BREAKS, NEVER, Event, NewProcess, Reconnected


class HealthView(NamedTuple):
    last: seen.Health | None = None
    failing_since: float | None = None
    loading_since: float | None = None
    stuck_since: Mapping[str, float] = {}  # by rank
    passed_at: float = NEVER  # every rank answered /health_generate, and the idle ones ran the model for it
    recovering_since: float | None = None


def _first(since: float | None, now: float) -> float:
    return now if since is None else since


_NOTHING_YET = HealthView()


@dataclass(slots=True)
class Health:
    hears: ClassVar[tuple[type, ...]] = (seen.Health, *BREAKS)
    LOOKS_BACK: ClassVar[float] = 0

    _state: HealthView = _NOTHING_YET

    def view(self, now: float) -> HealthView:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        old = self._state
        match event:
            case seen.Health(at=at):
                self._state = HealthView(
                    last=event,
                    failing_since=None if event.ok else _first(old.failing_since, at),
                    loading_since=_first(old.loading_since, at) if event.loading else None,
                    stuck_since={rank: old.stuck_since.get(rank, at - event.waited) for rank in event.stuck or ()},
                    passed_at=at if event.ok and event.stuck == () else old.passed_at,
                    recovering_since=_first(old.recovering_since, at) if event.recovering else None,
                )
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED) | seen.Rest(reason="asleep" | "paused"):
                self._state = HealthView(passed_at=old.passed_at)
