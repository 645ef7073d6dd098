"""What the canaries aimed at one rank have shown."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from ... import observations as seen
from ... import policy
from ...config import Thresholds
from ...observations import Outcome
from ..canary_tokens import SMALL
from ..events import CANARY_EVENTS, FOREVER, NEVER, OUTAGE, Delta, Event, Reconnected

LARGE = 32  # tokens
FAILURES_PROVE = 3
LOST_KEPT = 8
JITTER = 0.1  # seconds by which any canary may be later than the quickest


class CanaryView(NamedTuple):
    flying: seen.CanarySent | None = None
    streaming: bool = False
    cut_off: bool = False  # the connection or the settings have changed since the last was sent
    last: seen.CanaryEnded | None = None
    sent_at: float = NEVER
    backup_at: float = NEVER
    replaced_at: float = NEVER
    lost: tuple[float, ...] = ()  # when those were sent that never came back
    asked_at: float | None = None  # the oldest that no engine has answered
    answered_at: float = NEVER
    passed_at: float = NEVER
    garbage_since: float | None = None
    failing_since: float | None = None
    failures: int = 0
    refusals: int = 0  # in a row
    beside_users: bool = False  # users were being served when the last one ended
    size: int = SMALL
    lagged: bool = False  # the last that passed took far longer than the quickest

    @property
    def outcome(self) -> Outcome | None:
        return self.last.outcome if self.last else None

    @property
    def needs_confirming(self) -> bool:
        return self.outcome is Outcome.ODD or self.garbage_since is not None

    def keeps_failing(self, limits: Thresholds) -> bool:
        if self.failing_since is None or self.last is None:
            return False
        return self.failures >= FAILURES_PROVE and self.last.at - self.failing_since >= limits.failing_after


_NOTHING_YET = CanaryView()


@dataclass(slots=True)
class Canary:
    hears: ClassVar[tuple[type, ...]] = (Delta, *CANARY_EVENTS, seen.Rest, Reconnected, seen.Configured, seen.Server)
    LOOKS_BACK: ClassVar[float] = 0

    _state: CanaryView = _NOTHING_YET
    _users_served: bool = False
    _quickest: float = FOREVER

    def view(self, now: float) -> CanaryView:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        flying = self._state.flying
        match event:
            case Delta():
                self._read(event, limits)
            case seen.CanarySent():
                self._send(event)
            case seen.CanaryToken() if flying:
                self._set(streaming=True, answered_at=event.at)
            case seen.CanaryEnded(outcome=Outcome.WITHDRAWN) | seen.Rest(reason="asleep" | "paused"):
                self._withdraw()
            case seen.CanaryEnded() if flying:
                self._end(flying, event)
                self._time(flying, event, limits)
            case Reconnected() if event.long:
                cut_off = event.fault is not seen.Fault.TIMEOUT
                self._set(cut_off=cut_off, failures=0, failing_since=None, backup_at=NEVER)
            case seen.Configured():
                self._set(cut_off=True)
                if not limits.canary:
                    self._forget()
            case seen.Server() if event.hazard:
                self._forget()

    def _set(self, **fields: Any) -> None:
        self._state = self._state._replace(**fields)

    def _read(self, delta: Delta, limits: Thresholds) -> None:
        self._users_served = delta.counted and not delta.own
        if delta.new.awake == 0:
            self._withdraw()
        elif (delta.counted or delta.prefilled) and not self._state.flying:
            if self._state.asked_at is not None:
                self._set(asked_at=None)
        elif delta.seconds > limits.interval + OUTAGE:
            self._set(backup_at=NEVER)  # those in flight may still be held by whatever held the readings

    def _send(self, sent: seen.CanarySent) -> None:
        old = self._state
        if sent.backup:
            self._set(backup_at=sent.at)
            return
        if old.flying:
            self._set(replaced_at=sent.at, lost=(*old.lost, old.flying.at)[-LOST_KEPT:])
        asked_at = sent.at if old.asked_at is None else old.asked_at
        self._set(flying=sent, streaming=False, cut_off=False, sent_at=sent.at, asked_at=asked_at)

    def _end(self, sent: seen.CanarySent, end: seen.CanaryEnded) -> None:
        old = self._state
        failed = end.outcome in policy.FAILURES
        still_owed = end.outcome in (Outcome.LOST, Outcome.BUSY)  # a full queue is pending work too
        self._set(
            flying=None,
            streaming=False,
            cut_off=False,
            last=end,
            beside_users=self._users_served,
            refusals=old.refusals + 1 if end.outcome in policy.REFUSALS else 0,
            failures=old.failures + 1 if failed else 0,
            failing_since=(old.failing_since if old.failures else end.at) if failed else None,
            lost=(*old.lost, sent.at)[-LOST_KEPT:] if end.backup else old.lost,
            asked_at=old.asked_at if still_owed else None,
            replaced_at=old.replaced_at if still_owed else NEVER,
        )
        checks_an_odd_reply = sent.confirming and old.garbage_since is None
        if end.outcome is Outcome.ODD:
            self._set(answered_at=end.at, garbage_since=end.at if checks_an_odd_reply else old.garbage_since)
        elif end.outcome is Outcome.PASSED:
            # If a longer reply is sound, the model only opens oddly. Asking for more saves the second request.
            size = min(LARGE, old.size * 2) if checks_an_odd_reply else old.size
            self._set(answered_at=end.at, passed_at=end.at, garbage_since=None, size=size)

    def _time(self, sent: seen.CanarySent, end: seen.CanaryEnded, limits: Thresholds) -> None:
        if end.outcome is Outcome.PASSED and not sent.question:
            took = end.at - sent.at
            self._quickest = min(self._quickest, took)
            self._set(lagged=took > limits.slow_ratio * self._quickest + JITTER)

    def _forget(self) -> None:
        self._withdraw()
        self._set(last=None, garbage_since=None)

    def _withdraw(self) -> None:
        self._set(flying=None, streaming=False, asked_at=None, replaced_at=NEVER, failures=0, failing_since=None)
