"""What one rank's counters and gauges show: when it last moved, and since when it has had work."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER, CanaryEvent, Delta

UNDONE = 20  # the most seconds of progress taken back when a rise in the KV cache proves to be no prefill


@dataclass(slots=True)
class Progress:
    reading: seen.Reading | None = None
    read_at: float = NEVER
    moved_at: float = NEVER  # any progress, our canaries' too
    used_at: float = NEVER  # progress on users' requests
    woke_at: float = NEVER
    flowing: bool = False
    tokens_per_second: float = 0
    loaded_since: float | None = None
    queued_since: float | None = None
    unreached: bool = False  # the last canary aimed here was answered by another rank
    corrupted_at: float = NEVER
    rejected_at: float = NEVER
    _rejections: float | None = None
    _counted_at: float = NEVER
    _stale_load: float = 0
    _canaries_queued: int = 0
    _canary_sent_at: float = NEVER
    _canary_passed_at: float | None = None  # until a reading has followed it

    def observe(self, event: Delta | CanaryEvent | seen.Rest, limits: Thresholds) -> None:
        match event:
            case Delta():
                self._read_counters(event)
                self._read_gauges(event.new, event.scrape)
            case seen.CanarySent():
                self._canaries_queued = max(self._canaries_queued, 1 + event.backup)
                self._canary_sent_at = self._canary_sent_at if self._canary_passed_at else event.at
            case seen.CanaryToken():
                self._canaries_queued = 0
            case seen.CanaryEnded():
                self._canaries_queued = 0
                if event.outcome in (seen.Outcome.PASSED, seen.Outcome.ODD):
                    self._canary_passed_at = event.at
            case seen.Rest(reason="asleep" | "paused"):
                self.loaded_since = self.queued_since = None

    def _read_counters(self, delta: Delta) -> None:
        at, new, rejections = delta.scrape.at, delta.new, delta.scrape.rejections or 0
        self.reading, self.read_at = new, at
        if delta.seconds > 0:
            self.tokens_per_second = delta.tokens / delta.seconds if new.throughput is None else new.throughput
        self.flowing = (delta.counted and not delta.own) or delta.prefilled
        if delta.counted or delta.prefilled:
            self.moved_at, self.unreached = at, False
            self._counted_at = at if delta.counted else self._counted_at
        elif delta.undone:
            self.moved_at = min(self.moved_at, max(self._counted_at, at - UNDONE))
        if self.flowing:
            self.used_at, self._stale_load = at, 0
        self.woke_at = at if delta.old.awake == 0 else self.woke_at
        self.corrupted_at = at if delta.rise("corrupted") else self.corrupted_at
        self.rejected_at = at if self._rejections is not None and rejections > self._rejections else self.rejected_at
        self._rejections = rejections

    def _read_gauges(self, new: seen.Reading, scrape: seen.Scrape) -> None:
        if self._canary_passed_at is not None and self._canary_passed_at <= scrape.started:
            self.unreached = len(scrape.engines) > 1 and self.moved_at < self._canary_sent_at
            if not self.unreached and not self.flowing:
                self._stale_load = new.load  # a canary got past these, so they prove no hang
            self._canary_passed_at = None
        self._stale_load = min(self._stale_load, new.load)
        if new.load <= self._stale_load or new.awake == 0:
            self.loaded_since = None
        elif self.loaded_since is None:
            self.loaded_since = scrape.at
        if new.waiting <= (0 if self.queued_since else self._canaries_queued) or new.awake == 0:
            self.queued_since = None
        elif self.queued_since is None:
            self.queued_since = scrape.at
