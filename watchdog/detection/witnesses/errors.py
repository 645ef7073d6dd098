"""The share of requests that end in a server error: users' from the metrics, and our canaries' apart from them."""

from collections import deque
from dataclasses import dataclass, field
from operator import sub

from ... import observations as seen
from ...config import Thresholds
from ...observations import Outcome
from ...servers import Quirk, quirks_of
from ..meter import NEVER, Break, NewProcess, Reconnected

WINDOW = 90
OVER = 0.01  # it is over when the requests since the last error had so small a chance of all passing


@dataclass(slots=True)
class Tally:
    """From the first error on, for at most WINDOW seconds back."""

    rows: deque[tuple[float, float, float]] | None = None  # time, requests, errors
    requests: float = 0
    errors: float = 0
    since: float = NEVER
    last_at: float = NEVER
    lasted: float = 0  # at the least, since a late reading does not say when its errors came
    _clean: float = 0

    @property
    def share(self) -> float:
        return min(1, max(0, self.errors) / max(1, self.requests))

    def add(self, at: float, requests: float, errors: float, unseen: float = 0) -> None:
        if self.rows is None:
            if errors <= 0:
                return
            self.rows, self.since = deque(), at
        self.rows.append((at, requests, errors))
        self.requests, self.errors = self.requests + requests, self.errors + errors
        self.last_at, self._clean = (at, 0) if errors > 0 else (self.last_at, self._clean + requests)
        self.lasted = at - unseen - self.since if errors > 0 else self.lasted
        while self.rows[0][0] < at - WINDOW:
            _, requests, errors = self.rows.popleft()
            self.requests, self.errors = self.requests - requests, self.errors - errors
        before = min(0.99, self.errors / max(1, self.requests - self._clean + 1))
        if self.errors <= 0 or (
            (1 - before) ** max(0, self._clean) < OVER and (before > 0.9 or at - self.last_at >= 30)
        ):
            self.rows, self.requests, self.errors = None, 0, 0


@dataclass(slots=True)
class Errors:
    users: Tally = field(default_factory=Tally)
    canaries: Tally = field(default_factory=Tally)
    detail: str = ""
    _totals: tuple[float, ...] | None = None
    _own_requests: float = 0
    _own_errors: float = 0
    _version: str = ""
    _read_at: float = NEVER

    @property
    def ever(self) -> bool:
        """Whether the server has counted an error since it started."""
        return self._totals is not None and max(self._totals[1::2]) > 0

    def observe(self, event: seen.Scrape | seen.CanaryEnded | seen.Version | Break, limits: Thresholds) -> None:
        match event:
            case seen.Scrape() if event.engines or event.responses is not None:
                self._read(event, limits)
            case seen.CanaryEnded(outcome=Outcome.PASSED | Outcome.ODD | Outcome.FAILED) if event.replied:
                failed = event.outcome is Outcome.FAILED
                self.canaries.add(event.at, 1, failed)
                self._own_requests, self._own_errors = self._own_requests + 1, self._own_errors + failed
                self.detail = event.detail if failed else self.detail
            case seen.Version():
                self._version = event.version
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED) | seen.Rest(reason="asleep" | "paused"):
                self.users, self.canaries, self._totals = Tally(), Tally(), None

    def _read(self, scrape: seen.Scrape, limits: Thresholds) -> None:
        readings, refused = scrape.engines.values(), scrape.rejections or 0
        finished = failed = 0.0
        for reading in readings:
            finished, failed = finished + (reading.finished or 0), failed + (reading.failed or 0)
        totals = ((scrape.responses or 0) - refused, (scrape.server_errors or 0) - refused, finished, failed)
        before, self._totals = self._totals or totals, totals
        responses, server_errors, finished, failed = map(sub, totals, before)
        if Quirk.UNCOUNTED_REFUSALS in quirks_of(self._version) and any(reading.waiting for reading in readings):
            responses, server_errors = responses - server_errors, 0
        # A stream that fails midway is a 200, and only the engine counts it. One that is not streamed is in both.
        requests, errors = max(responses, finished), max(server_errors, failed) if failed else server_errors
        own, own_errors = min(self._own_requests, max(0, requests)), min(self._own_errors, max(0, errors))
        unseen, self._read_at = max(0, scrape.at - self._read_at - limits.interval), scrape.at
        self.users.add(scrape.at, requests - own, errors - own_errors, unseen)
        self._own_requests = self._own_errors = 0
