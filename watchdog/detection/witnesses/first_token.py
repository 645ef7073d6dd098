"""Whether requests wait long for their first token though nothing queues, and the engine's steps do not explain it.

The time is then lost in the API server. That is a fault if its CPU is starved, and none if the requests have images to
fetch. So a canary, which has nothing to fetch, must be late too, or else the wait must keep growing.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import NEVER, Delta, Event, UsualCost
from ..speed.cost import SLOWEST_PREFILL, CostModel

QUICKEST = 0.25  # seconds that any first token is allowed
LATE = 2
FORGET_AFTER = 150


class FirstTokenView(NamedTuple):
    since: float
    until: float
    reads: int
    seconds: float  # for users' requests, lately
    usual: float
    canary_seconds: float | None  # the wait of the last canary since then that got a token
    first_seconds: float = 0  # `seconds` when the wait began


@dataclass(slots=True)
class FirstToken:
    hears: ClassVar[tuple[type, ...]] = (Delta, UsualCost, seen.CanaryToken, seen.CanaryEnded, seen.Rest)
    LOOKS_BACK: ClassVar[float] = FORGET_AFTER

    _late: FirstTokenView | None = None
    _usual: CostModel | None = None
    _queued_at: float = NEVER
    _unqueued_at: float = NEVER
    _canary_token_at: float = NEVER

    def view(self, now: float) -> FirstTokenView | None:
        return self._late if self._late and now - self._late.until < FORGET_AFTER else None

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Delta():
                self._read(event)
            case UsualCost():
                self._usual = event.model
            case seen.CanaryToken():
                self._canary_token_at = event.at
            case seen.CanaryEnded() if self._late and event.first_token_after is not None:
                self._late = self._late._replace(canary_seconds=event.first_token_after)
            case seen.Rest(reason="asleep" | "paused"):
                self._late = None

    def _read(self, delta: Delta) -> None:
        # The gauges change only when a step ends, so a request may have waited unseen behind a long one.
        long_step = delta.new.running and (delta.prefilled or not delta.counted)
        if not delta.new.waiting and not long_step:
            self._unqueued_at = delta.at
        elif not self._late or delta.at - self._unqueued_at > self._late.seconds / 4:  # a brief queue explains little
            self._queued_at = delta.at
        requests = delta.rise("first_tokens")
        if not requests or delta.own:
            return
        seconds = delta.rise("first_token_seconds") / requests
        usual = self._allowed(delta) if seconds >= LATE else seconds
        if seconds < 4 * usual or not seconds:
            is_a_canary = requests == 1 and delta.at - self._canary_token_at <= 2 * delta.seconds
            if not is_a_canary:  # a canary has nothing to fetch, so its speed says nothing of users' requests
                self._late = None
        elif self._queued_at < delta.at - delta.seconds - seconds:
            late = self.view(delta.at) or FirstTokenView(delta.at - seconds, delta.at, 0, 0, 0, None, seconds)
            self._late = late._replace(until=delta.at, reads=late.reads + 1, seconds=seconds, usual=usual)

    def _allowed(self, delta: Delta) -> float:
        step = delta.rise("gap_seconds") / max(1, delta.rise("gaps"))
        rate = self._usual.prefill_rate(context=delta.prompts) if self._usual else 0
        return max(QUICKEST, 2 * step + delta.prompts / max(rate, SLOWEST_PREFILL))
