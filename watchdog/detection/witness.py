"""The contract of a witness."""

from typing import ClassVar, Protocol

from ..config import Thresholds
from .events import Event


class Witness(Protocol):
    hears: ClassVar[tuple[type, ...]]  # the kinds of event that `observe` is given
    # The seconds of past observations that its view rests on. A recording keeps so many while it has a view.
    LOOKS_BACK: ClassVar[float]

    def observe(self, event: Event, limits: Thresholds) -> Event | None:
        """Take in one event. A witness may return news for the other witnesses."""

    def view(self, now: float) -> tuple[object, ...] | None:
        """What it has to say, frozen. None if that is nothing, or stale."""
