"""Whether one rank's KV cache fills with blocks that no request accounts for."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from ...config import Thresholds
from ..events import Delta, Event
from ..meter import ASSUMED_KV_TOKENS
from ..trend import Growth, Trend

LEAST_LOST = 0.1  # of the cache
HELD_FOR = 30  # a prefill worker keeps a prompt's blocks until its peer has fetched them
REQUEST_LIVES = 1800
ASSUMED_BLOCK = 16


@dataclass(slots=True)
class KvLeak:
    hears: ClassVar[tuple[type, ...]] = (Delta,)
    LOOKS_BACK: ClassVar[float] = 300

    _trend: Trend = field(default_factory=lambda: Trend(LEAST_LOST / 2))
    _leak: Growth | None = None
    _largest_prompt: float = 0  # these three fade with time
    _longest_reply: float = 0
    _held: float = 0

    def view(self, now: float) -> Growth | None:
        return self._leak

    def observe(self, event: Event, limits: Thresholds) -> None:
        assert isinstance(event, Delta)
        new = event.new
        if new.kv_usage is None:
            return
        fading = math.exp(-event.seconds / REQUEST_LIVES)
        self._largest_prompt = max(self._largest_prompt * fading, event.prompts)
        replied = event.tokens / max(1, new.running)
        self._longest_reply = self._longest_reply * fading + replied if new.running > 1 or not event.own else 0
        self._held = self._held * math.exp(-event.seconds / HELD_FOR) + event.prompts
        if self._leak and new.kv_usage < self._leak.start + LEAST_LOST / 2:
            self._leak, self._trend = None, Trend(LEAST_LOST / 2)
        # A prompt that is being read is not counted yet. While one is, no other request gets a first token.
        if new.waiting or (new.running and not event.prompts):
            return
        self._trend.add(event.at, new.kv_usage)
        each = self._largest_prompt + self._longest_reply + (new.block_size or ASSUMED_BLOCK)
        needed = (new.running * each + 2 * self._held) / (new.kv_tokens or ASSUMED_KV_TOKENS)
        if (growth := self._trend.growth) and (self._leak or min(growth.now, new.kv_usage) - needed >= LEAST_LOST):
            self._leak = growth
