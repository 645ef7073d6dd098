"""What one rank's counters and gauges show: when it last moved, and since when it has had work."""

from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..canary_tokens import ASSUMED_PROMPT, SMALL
from ..events import CANARY_EVENTS, NEVER, Delta, Event

UNDONE = 20  # the most seconds of progress taken back when a rise in the KV cache proves to be no prefill
QUEUE_BREAK = 30  # a queue that is empty for less than this is still the same queue, to a reader


class ProgressView(NamedTuple):
    reading: seen.Reading | None
    read_at: float
    moved_at: float  # any progress, our canaries' too
    used_at: float  # progress on users' requests
    woke_at: float
    flowing: bool  # users' requests moved in the last read
    tokens_per_second: float
    loaded_since: float | None
    queued_since: float | None  # without a break
    queue_began: float  # across short breaks
    unreached: bool  # the last canary aimed here was answered by another rank
    corrupted_at: float
    rejected_at: float
    found_unused: bool  # at its first reading, it had served nothing larger than canaries


@dataclass(slots=True)
class Progress:
    hears: ClassVar[tuple[type, ...]] = (Delta, *CANARY_EVENTS, seen.Rest)
    LOOKS_BACK: ClassVar[float] = 0

    reading: seen.Reading | None = None
    read_at: float = NEVER
    moved_at: float = NEVER
    used_at: float = NEVER
    woke_at: float = NEVER
    flowing: bool = False
    tokens_per_second: float = 0
    loaded_since: float | None = None
    queued_since: float | None = None
    queue_began: float = NEVER
    unreached: bool = False
    corrupted_at: float = NEVER
    rejected_at: float = NEVER
    found_unused: bool = False
    _queued_at: float = NEVER
    _counted_at: float = NEVER
    _stale_load: float = 0  # requests in the gauges that a canary got past, so they prove no hang
    _canaries_queued: int = 0
    _canary_sent_at: float = NEVER
    _canary_passed_at: float | None = None  # until a reading has followed it

    def view(self, now: float) -> ProgressView:
        return ProgressView._make(_FIELDS(self))

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Delta():
                self._read_counters(event)
                self._follow_canary(event)
                self._read_gauges(event.new, event.at)
            case seen.CanarySent():
                self._canaries_queued = max(self._canaries_queued, 2 if event.backup else 1)
                if not self._canary_passed_at:
                    self._canary_sent_at = event.at
            case seen.CanaryToken():
                self._canaries_queued = 0
            case seen.CanaryEnded():
                self._canaries_queued = 0
                if event.outcome in (seen.Outcome.PASSED, seen.Outcome.ODD):
                    self._canary_passed_at = event.at
            case seen.Rest(reason="asleep" | "paused"):
                self.loaded_since = self.queued_since = None

    def _read_counters(self, delta: Delta) -> None:
        at, new = delta.at, delta.new
        if self.reading is None:
            self.found_unused = _only_canaries(new)
        self.reading = new
        self.read_at = at
        if delta.seconds > 0:
            self.tokens_per_second = delta.tokens / delta.seconds if new.throughput is None else new.throughput
        if delta.counted:
            self._counted_at = at
        if delta.counted or delta.prefilled:
            self.moved_at = at
            self.unreached = False
        elif delta.undone:
            self.moved_at = min(self.moved_at, max(self._counted_at, at - UNDONE))
        self.flowing = (delta.counted and not delta.own) or delta.prefilled
        if self.flowing:
            self.used_at = at
            self._stale_load = 0
        if delta.old.awake == 0:
            self.woke_at = at
        if delta.rise("corrupted"):
            self.corrupted_at = at
        if delta.rejected:
            self.rejected_at = at

    def _follow_canary(self, delta: Delta) -> None:
        if self._canary_passed_at is not None and self._canary_passed_at <= delta.started:
            self._canary_passed_at = None
            self.unreached = delta.ranks > 1 and self.moved_at < self._canary_sent_at
            if not self.unreached and not self.flowing:
                self._stale_load = delta.new.load

    def _read_gauges(self, new: seen.Reading, at: float) -> None:
        self._stale_load = min(self._stale_load, new.load)
        if new.load <= self._stale_load or new.awake == 0:
            self.loaded_since = None
        elif self.loaded_since is None:
            self.loaded_since = at

        ours = 0 if self.queued_since else self._canaries_queued  # a canary alone begins no queue
        if new.waiting <= ours or new.awake == 0:
            self.queued_since = None
            return
        if self.queued_since is None:
            self.queued_since = at
            if at - self._queued_at > QUEUE_BREAK:
                self.queue_began = at
        self._queued_at = at


def _only_canaries(reading: seen.Reading) -> bool:
    """Canaries are small, and their prompts all have the same length."""
    requests = reading.first_tokens or 0
    small = reading.prompt_tokens <= ASSUMED_PROMPT * requests and reading.generation_tokens <= SMALL * requests
    alike = not requests or reading.prompt_tokens % requests == 0
    return small and alike and reading.throughput is None


_FIELDS = attrgetter(*ProgressView._fields)
