"""Whether a gateway that has served still lets any request through, and what is seen of the engines behind it."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ... import policy
from ...config import Thresholds
from ...observations import Outcome
from ..events import NEVER, Event, Reconnected, Turn


class GatewayView(NamedTuple):
    passed_at: float = NEVER  # a canary for any model
    asked_at: float | None = None  # the first since then
    refusals: int = 0  # since then
    last: seen.CanaryEnded | None = None  # of those
    backends: seen.Backends = seen.Backends(0)


@dataclass(slots=True)
class Gateway:
    hears: ClassVar[tuple[type, ...]] = (
        seen.Server,
        seen.Backends,
        seen.CanarySent,
        seen.CanaryEnded,
        Turn,
        Reconnected,
        seen.Configured,
    )
    LOOKS_BACK: ClassVar[float] = 0

    _state: GatewayView | None = None

    def view(self, now: float) -> GatewayView | None:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        old = self._state
        if isinstance(event, seen.Server):
            kept = GatewayView(backends=old.backends) if old and event.hazard else old
            self._state = (kept or GatewayView()) if event.gateway else None
        elif old:
            self._state = _after(old, event.canary if isinstance(event, Turn) else event)


def _after(old: GatewayView, event: Event) -> GatewayView:
    anew = GatewayView(old.passed_at, backends=old.backends)
    match event:
        case seen.Backends():
            return old._replace(backends=event)
        case seen.CanarySent() if old.asked_at is None:
            return old._replace(asked_at=event.at)
        case seen.CanaryEnded(outcome=Outcome.PASSED | Outcome.ODD):
            return anew._replace(passed_at=event.at)
        case seen.CanaryEnded() if policy.is_limit(event) or event.outcome in (Outcome.WITHDRAWN, Outcome.RESTING):
            return anew
        case seen.CanaryEnded():
            return old._replace(refusals=old.refusals + 1, last=event)
        case Reconnected() if event.long:
            return anew
        case seen.Configured():  # the key or the model may be another, and wrong
            return GatewayView(backends=old.backends) if old.asked_at is None else old
    return old
