"""All that the watchdog does differently in a large fleet. docs/performance.md says what each costs a target."""

import math
import zlib
from dataclasses import dataclass

from ..probes.connections import KEEPALIVE

SMALL = 20  # targets
LARGE = 100
STARTS_PER_SECOND = 100  # a first look at a server costs as much as six later ones
PAGES_KEPT_PER_SECOND = 5
KEPT_OPEN = KEEPALIVE - 0.1  # the longest time between two reads that can use the same connection
BATCHES = 49  # of reads in that time
FEWEST_BATCHES = 14  # in a large fleet
LARGEST_BATCH = 70  # a larger one would hold the loop up for long
SWEEP_SPREAD = 50
SWEEP_TURNS = 5


def _hash(name: str) -> int:
    return zlib.crc32(name.encode())


def _phase(name: str) -> float:
    """Return a number from 0 to 1 that depends only on the name. It spreads the targets' work over time."""
    return _hash(name) / 2**32


@dataclass(frozen=True, slots=True)
class Scale:
    targets: int = 1

    @property
    def small(self) -> bool:
        return self.targets <= SMALL

    @property
    def large(self) -> bool:
        """Each target then keeps less of its past."""
        return self.targets > LARGE

    @property
    def chart_seconds(self) -> float:
        return 900 if self.large else math.inf

    @property
    def recorded_seconds(self) -> float:
        """Return how many seconds of observations are kept from before any trouble."""
        return 300 if self.large else 600

    @property
    def wake_grid(self) -> float:
        """Targets wake only at multiples of this, since a batch of reads takes less CPU than as many single ones."""
        if self.small:
            return 0
        batches = max(FEWEST_BATCHES, self.targets // LARGEST_BATCH) if self.large else BATCHES
        return KEPT_OPEN / batches

    @property
    def page_spacing(self) -> float:
        """Between two metrics pages that a target keeps for its evidence."""
        return self.targets / PAGES_KEPT_PER_SECOND

    def start_delay(self, name: str, interval: float, newcomers: int) -> float:
        spread = max(min(interval, 5), newcomers / STARTS_PER_SECOND)
        return 0 if self.small else _phase(name) * spread

    def sweep_delay(self, name: str, sweep: int, *, well: bool) -> float | None:
        """Return when the target's turn comes in this sweep, or None if a healthy target may skip the sweep."""
        if well and self.large and (sweep + _hash(name)) % SWEEP_TURNS:
            return None
        return _phase(name) * SWEEP_SPREAD
