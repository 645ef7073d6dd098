"""The share of requests that end in a server error: users' from the metrics, and our canaries' apart from them."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ...observations import Outcome
from ...servers import Quirk, quirks_of
from ..events import BREAKS, NEVER, Balanced, Event, NewProcess, Reconnected, ServerDelta, Turn

WINDOW = 90
OVER = 0.01  # it is over when the requests since the last error had so small a chance of all passing
SHORTEST_CALM = 30  # unless nearly all failed before


class Share(NamedTuple):
    """The share of errors among the requests since the first error, within the last WINDOW seconds."""

    requests: float = 0
    errors: float = 0
    since: float = NEVER
    last_at: float = NEVER
    lasted: float = 0  # at the least, since a late reading does not say when its errors came

    @property
    def share(self) -> float:
        return min(1, max(0, self.errors) / max(1, self.requests))


class ErrorsView(NamedTuple):
    users: Share
    canaries: Share
    detail: str  # of the last canary that failed
    ever: bool  # the server has counted an error since it started


class _Tally:
    __slots__ = ("_clean", "_rows", "total")

    def __init__(self) -> None:
        self.total = Share()
        self._rows: list[tuple[float, float, float]] = []  # time, requests, errors
        self._clean = 0.0  # requests since the last error

    def add(self, at: float, requests: float, errors: float, unseen: float = 0) -> None:
        if not self._rows and errors <= 0:
            return
        total = self.total if self._rows else Share(since=at)
        self._rows = [row for row in self._rows if row[0] >= at - WINDOW]
        self._rows.append((at, requests, errors))
        if errors > 0:
            self._clean = 0
            total = total._replace(last_at=at, lasted=at - unseen - total.since)
        else:
            self._clean += requests
        self.total = total._replace(requests=sum(r[1] for r in self._rows), errors=sum(r[2] for r in self._rows))
        if self._is_over(at):
            self._rows = []
            self.total = total._replace(requests=0, errors=0)

    def _is_over(self, at: float) -> bool:
        total = self.total
        if total.errors <= 0:
            return True
        share_before = min(0.99, total.errors / max(1, total.requests - self._clean + 1))
        chance = (1 - share_before) ** max(0, self._clean)
        return bool(chance < OVER and (share_before > 0.9 or at - total.last_at >= SHORTEST_CALM))


@dataclass(slots=True)
class Errors:
    hears: ClassVar[tuple[type, ...]] = (ServerDelta, Balanced, Turn, seen.CanaryEnded, seen.Version, *BREAKS)
    LOOKS_BACK: ClassVar[float] = WINDOW

    _users: _Tally = field(default_factory=_Tally)
    _canaries: _Tally = field(default_factory=_Tally)
    _detail: str = ""
    _ever: bool = False
    _own_requests: float = 0  # canaries since the last read
    _own_errors: float = 0
    _refusals_look_like_errors: bool = False
    _read_at: float = NEVER

    def view(self, now: float) -> ErrorsView | None:
        users, canaries = self._users.total, self._canaries.total
        if not self._ever and users.last_at == NEVER and canaries.last_at == NEVER:
            return None
        return ErrorsView(users, canaries, self._detail, self._ever)

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case ServerDelta():
                self._read(event, limits)
            case seen.CanaryEnded(outcome=Outcome.PASSED | Outcome.ODD | Outcome.FAILED) if event.replied:
                self._count_canary(event)
            case Turn(seen.CanaryEnded(outcome=Outcome.PASSED | Outcome.ODD | Outcome.FAILED) as end) if end.replied:
                self._own_requests += 1
                if end.outcome is Outcome.FAILED:
                    self._own_errors += 1
                else:
                    self._canaries.add(end.at, 1, 0)
            case seen.Version():
                self._refusals_look_like_errors = Quirk.UNCOUNTED_REFUSALS in quirks_of(event.version)
            case Balanced():  # what looked like new errors may have been another server's old ones
                self._users = _Tally()
                self._ever = False
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED) | seen.Rest(reason="asleep" | "paused"):
                self._users = _Tally()
                self._canaries = _Tally()
                self._ever = False

    def _count_canary(self, end: seen.CanaryEnded) -> None:
        failed = end.outcome is Outcome.FAILED
        self._canaries.add(end.at, 1, failed)
        self._own_requests += 1
        if failed:
            self._own_errors += 1
            self._detail = end.detail

    def _read(self, delta: ServerDelta, limits: Thresholds) -> None:
        refusals = delta.server_errors if self._refusals_look_like_errors and delta.queued else 0
        requests = max(delta.responses - refusals, delta.finished)
        errors = delta.server_errors - refusals
        if delta.failed:
            # A stream that fails midway is a 200, and only the engine counts it. One that is not streamed is in both.
            errors = max(errors, delta.failed)
        requests -= min(self._own_requests, max(0, requests))
        errors -= min(self._own_errors, max(0, errors))
        self._users.add(delta.at, requests, errors, unseen=max(0, delta.at - self._read_at - limits.interval))
        self._read_at = delta.at
        self._ever = delta.ever_failed
        self._own_requests = self._own_errors = 0
