"""Time as the watchdog experienced it."""

import asyncio
import time
from collections.abc import Callable

PULSE = 0.5
LONGEST_PULSE = 1.0
LATE = 0.25
LATE_MEMORY = 10


def _ticks() -> float:
    """Return the time, rounded to 1/1,024 s. More digits would be noise that recordings have to keep."""
    return time.monotonic() * 1024 // 1 / 1024


class Clock:
    """Monotonic seconds that stand still while the watchdog is frozen or overloaded.

    Every deadline is measured on `now`, so time in which the watchdog did not run counts against no engine.
    `wall` is only for showing and storing moments.
    """

    def __init__(self, monotonic: Callable[[], float] = _ticks, wall: Callable[[], float] = time.time) -> None:
        self._monotonic = monotonic
        self.wall = wall
        self._pulsed_at = monotonic()
        self._elapsed = 0.0
        self.lag = 0.0
        self._late_until = 0.0

    def now(self) -> float:
        gap = self._monotonic() - self._pulsed_at
        return self._elapsed + (gap if gap < LONGEST_PULSE else LONGEST_PULSE)

    def to_wall(self, moment: float) -> float:
        return self.wall() - (self.now() - moment)

    def pulse(self) -> None:
        real = self._monotonic()
        gap = real - self._pulsed_at
        self._pulsed_at = real
        self._elapsed += min(gap, LONGEST_PULSE)
        self.lag = max(0.0, gap - PULSE)
        if self.lag > LATE:
            self.fall_behind()

    def fall_behind(self) -> bool:
        """Note that the watchdog cannot keep up. Returns whether that is news."""
        news, self._late_until = self._elapsed >= self._late_until, self._elapsed + LATE_MEMORY
        return news

    @property
    def late(self) -> bool:
        """Whether the watchdog has lately been too slow to trust its own timeouts."""
        return self._elapsed < self._late_until or self._monotonic() - self._pulsed_at > PULSE + LATE

    async def run(self) -> None:
        while True:
            await asyncio.sleep(PULSE)
            self.pulse()
