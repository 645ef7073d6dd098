"""Follows one rank's requests through their steps: they wait, are admitted, and end. Canaries are left out."""

from collections import deque
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import CANARY_EVENTS, NEVER, Delta, Event, Reconnected

PREFILL_BOUND = 4  # prompt tokens for each generated one, from which prompts and not slots limit admission
DEFERRAL_WINDOW = 60
LONG_DEFERRAL = 12  # seconds, on average over all requests


class RequestsView(NamedTuple):
    admitted_at: float  # or when this witness began to see the rank work
    ended_at: float
    waiting_since: float | None  # for room, without a break
    least_kv_usage: float  # since requests began to wait, or since the last admission if that came later
    most_running: float
    limit_is_known: bool  # slots were refilled from a queue at `most_running`, so that is the rank's limit
    prefill_bound: bool  # at the last admission
    usual_seconds: float | None  # that a request has decoded for, on average. None until a user's has ended
    deferred_since: float | None  # from when so many stayed deferred that they cannot all be passing through
    deferred: float  # that have stayed throughout the last DEFERRAL_WINDOW


@dataclass(slots=True)
class Requests:
    hears: ClassVar[tuple[type, ...]] = (Delta, *CANARY_EVENTS, seen.Rest, Reconnected)
    LOOKS_BACK: ClassVar[float] = 0

    _admitted_at: float = NEVER
    _ended_at: float = NEVER
    _waiting_since: float | None = None
    _least_kv_usage: float = 1
    _most_running: float = 0
    _limit_is_known: bool = False
    _prefill_bound: bool = False
    _usual_seconds: float | None = None
    _deferred_since: float | None = None
    _deferred: float = 0
    _deferrals: deque[tuple[float, float, float]] | None = None  # time, deferred, admitted
    _own_queued: int = 0  # canaries
    _own_ended: int = 0  # since the last read
    _own_began: int = 0

    def view(self, now: float) -> RequestsView:
        return RequestsView(
            self._admitted_at,
            self._ended_at,
            self._waiting_since,
            self._least_kv_usage,
            self._most_running,
            self._limit_is_known,
            self._prefill_bound,
            self._usual_seconds,
            self._deferred_since,
            self._deferred,
        )

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Delta():
                self._read(event)
            case seen.CanarySent():
                self._own_queued = 2 if event.backup else 1
            case seen.CanaryToken() if self._own_queued:
                self._own_queued = 0
                self._own_began += 1
            case seen.CanaryEnded():
                self._own_queued = 0
                self._own_ended += event.outcome in (seen.Outcome.PASSED, seen.Outcome.ODD)
            case seen.Rest(reason="asleep" | "paused"):
                self._begin_anew(event.at)
            case Reconnected() if event.long:
                self._begin_anew(event.at)

    def _begin_anew(self, at: float) -> None:
        self._admitted_at = self._ended_at = at
        self._waiting_since = self._deferred_since = self._deferrals = None

    def _read(self, delta: Delta) -> None:
        at, old, new = delta.at, delta.old, delta.new
        admitted = 0 if delta.own else delta.rise("first_tokens") - self._own_began
        ended = 0 if delta.own else delta.rise("finished") - self._own_ended
        self._own_began = self._own_ended = 0
        if admitted > 0 or self._admitted_at == NEVER or delta.prefilled:
            self._admitted_at = at
            self._prefill_bound = delta.prompts > PREFILL_BOUND * delta.tokens or delta.prefilled
        # A request that is given up is in no counter. It shows as more admitted than the slots have gained.
        has_left = old.running - 1 + max(0, admitted) > new.running or (admitted > 0 and new.running <= old.running)
        if ended > 0 or has_left or not new.running or self._ended_at == NEVER:
            self._ended_at = at
        if (ended > 0 or (self._usual_seconds is None and old is new)) and new.finished and new.gap_seconds:
            self._usual_seconds = new.gap_seconds / new.finished
        if new.running > self._most_running:
            self._most_running, self._limit_is_known = new.running, False
        if new.waiting - (new.deferred or 0) <= self._own_queued or new.awake == 0:
            self._waiting_since = None
        elif self._waiting_since is None:
            self._waiting_since = at
        else:
            self._limit_is_known |= admitted > 0 and old.running == new.running == self._most_running
        goes_on = self._waiting_since not in (None, at) and self._admitted_at < at
        self._least_kv_usage = min(self._least_kv_usage if goes_on else 1, new.kv_usage or 0)
        self._follow_deferred(delta, max(0, admitted))

    def _follow_deferred(self, delta: Delta, admitted: float) -> None:
        """Find requests that stay deferred. By Little's law, the mean wait is their number over the admission rate."""
        if not delta.new.deferred:
            self._deferrals = self._deferred_since = None
            return
        rows = self._deferrals = self._deferrals or deque()
        rows.append((delta.at, delta.new.deferred, admitted))
        while len(rows) > 2 and rows[1][0] <= delta.at - DEFERRAL_WINDOW:
            rows.popleft()
        seconds = delta.at - rows[0][0]
        self._deferred = min(row[1] for row in rows)
        passed = sum(row[2] for row in rows) - rows[0][2]
        patience = LONG_DEFERRAL if self._deferred_since is None else LONG_DEFERRAL / 2
        if seconds < DEFERRAL_WINDOW or self._deferred < 2 or self._deferred * seconds < patience * passed:
            self._deferred_since = None
        elif self._deferred_since is None:
            self._deferred_since = rows[0][0]
