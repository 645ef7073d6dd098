"""The time by which history is pruned. A clock that jumps ahead must not erase it."""

from ..clock import Clock
from .store import Store

SMALL_STEP = 86400  # a jump of up to this is believed at once
PROBATION = 86400  # a longer one must hold for this long


class TrustedTime:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        stored = store.restore("trusted", float)
        self._trusted = stored.get("at", clock.wall())
        self._doubted_for = stored.get("doubted_for", 0)
        self._asked_at = clock.now()
        self._save()

    def now(self) -> float:
        elapsed = self._clock.now() - self._asked_at
        self._asked_at = self._clock.now()
        self._trusted += elapsed
        jumped = self._clock.wall() - self._trusted > SMALL_STEP
        if jumped and self._doubted_for < PROBATION:
            self._doubted_for += elapsed
        else:
            self._trusted = self._clock.wall()
            self._doubted_for = 0
        self._save()
        return self._trusted

    def _save(self) -> None:
        self._store.put("trusted", "at", self._trusted)
        self._store.put("trusted", "doubted_for", self._doubted_for)
