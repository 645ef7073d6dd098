"""What the canaries aimed at one rank have shown."""

from dataclasses import dataclass

from ... import observations as seen
from ... import policy
from ...config import Thresholds
from ...observations import Outcome
from ..meter import NEVER, OUTAGE, CanaryEvent, Delta, Reconnected

SMALL, LARGE = 4, 32
FAILURES_PROVE = 3


@dataclass(slots=True)
class Canary:
    flying: seen.CanarySent | None = None
    streaming: bool = False
    cut_off: bool = False  # the one in flight may have gone down with its connection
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
    _users_served: bool = False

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

    def observe(
        self, event: Delta | CanaryEvent | seen.Rest | Reconnected | seen.Configured | seen.Server, limits: Thresholds
    ) -> None:
        if isinstance(event, Delta):
            self._users_served = event.counted and not event.own
        match event:
            case Delta() if event.new.awake == 0:
                self._withdraw()
            case Delta() if (event.counted or event.prefilled) and not self.flying:
                self.asked_at = None
            case Delta() if event.seconds > limits.interval + OUTAGE:
                self.backup_at = NEVER  # those in flight may still be held by whatever held the readings
            case seen.CanarySent(backup=True):
                self.backup_at = event.at
            case seen.CanarySent():
                if self.flying:
                    self.replaced_at, self.lost = event.at, (*self.lost[-7:], self.flying.at)
                self.flying, self.streaming, self.cut_off, self.sent_at = event, False, False, event.at
                self.asked_at = event.at if self.asked_at is None else self.asked_at
            case seen.CanaryToken() if self.flying:
                self.streaming, self.answered_at = True, event.at
            case seen.CanaryEnded(outcome=Outcome.WITHDRAWN) | seen.Rest(reason="asleep" | "paused"):
                self._withdraw()
            case seen.CanaryEnded() if self.flying:
                self._end(self.flying, event)
            case Reconnected() if event.long:
                self.cut_off, self.failures, self.failing_since = event.fault is not seen.Fault.TIMEOUT, 0, None
                self.backup_at = NEVER
            case seen.Configured():
                self.cut_off = True
                if not limits.canary:
                    self._forget()
            case seen.Server() if event.hazard:
                self._forget()

    def _end(self, sent: seen.CanarySent, end: seen.CanaryEnded) -> None:
        self.flying, self.streaming, self.last = None, False, end
        self.beside_users = self._users_served
        self.refusals = self.refusals + 1 if end.outcome in policy.REFUSALS else 0
        if end.backup:
            self.lost = (*self.lost[-7:], sent.at)
        if end.outcome not in (Outcome.LOST, Outcome.BUSY):  # a full queue is pending work too
            self.asked_at, self.replaced_at = None, NEVER
        if end.outcome in (Outcome.FAILED, Outcome.ENGINE_DEAD):
            self.failures += 1
            self.failing_since = end.at if self.failing_since is None else self.failing_since
        else:
            self.failures, self.failing_since = 0, None
        if end.outcome in (Outcome.PASSED, Outcome.ODD):
            self.answered_at = end.at
        if end.outcome is Outcome.ODD and sent.confirming and self.garbage_since is None:
            self.garbage_since = end.at
        if end.outcome is Outcome.PASSED:
            if sent.confirming and self.garbage_since is None:
                self.size = min(LARGE, self.size * 2)  # this model opens oddly; save the second request next time
            self.passed_at, self.garbage_since = end.at, None

    def _forget(self) -> None:
        self._withdraw()
        self.last = None
        self.garbage_since = None

    def _withdraw(self) -> None:
        self.flying = self.asked_at = self.failing_since = None
        self.streaming, self.failures, self.replaced_at = False, 0, NEVER
