"""Whether the server answers, how quickly, and with what."""

from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ...servers import Quirk, quirks_of
from ..events import BREAKS, NEVER, Balanced, Event, NewProcess, Reconnected, Reply

VLLM = seen.Server(0)
SLOW_REPLY = 3
DELAY_MEMORY = 10
OUTAGES_EXCUSED = 8  # so that a server which is always slow to answer can still be found hung


class ReachView(NamedTuple):
    server: seen.Server
    version: str
    served: bool  # it has run at some time
    seen_loading: bool
    answered_at: float
    looked_at: float  # every conclusion about progress holds up to this moment
    blind: bool  # there are no engine metrics to go by
    problem: str  # and why
    blind_at: float  # when it last was
    silent_steps: bool  # a step without output leaves no trace in its metrics
    reply_delay: float  # how long a slow reply has lately taken
    trouble: seen.NoAnswer | None
    trouble_since: float
    fault: seen.Fault | None
    fault_since: float
    faults: int  # of that kind, in a row
    outages: tuple[Reconnected, ...]
    restarts: int
    balanced_until: float


@dataclass(slots=True)
class Reach:
    hears: ClassVar[tuple[type, ...]] = (
        Reply,
        Balanced,
        seen.NoAnswer,
        seen.Health,
        seen.Version,
        seen.Server,
        seen.Served,
        seen.PodStatus,
        *BREAKS,
    )
    LOOKS_BACK: ClassVar[float] = 0

    server: seen.Server = VLLM
    version: str = ""
    served: bool = False
    seen_loading: bool = False
    answered_at: float = NEVER
    looked_at: float = NEVER
    blind: bool = True
    problem: str = ""
    blind_at: float = NEVER
    silent_steps: bool = False
    reply_delay: float = 0
    trouble: seen.NoAnswer | None = None
    trouble_since: float = NEVER
    fault: seen.Fault | None = None
    fault_since: float = NEVER
    faults: int = 0
    outages: tuple[Reconnected, ...] = ()
    restarts: int = 0
    balanced_until: float = NEVER
    _slow_at: float = NEVER

    def view(self, now: float) -> ReachView:
        return ReachView._make(_FIELDS(self))

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Reply():
                self._read(event)
            case seen.Health():
                self._health_answered(event.at, limits)
            case seen.Rest(reason="asleep" | "paused"):
                self._answered(event.at)
            case seen.NoAnswer():
                self._no_answer(event)
            case Reconnected():
                self._reconnect(event)
            case seen.Version():
                self.version = event.version
                self.silent_steps = Quirk.SILENT_STEPS in quirks_of(event.version)
            case seen.Server():
                self.server = event
            case NewProcess() if self.looked_at > NEVER:
                self.restarts += 1
            case Balanced():
                self.balanced_until = event.until
            case seen.Served() | seen.PodStatus(served=True):
                self.served = True

    def _answered(self, at: float) -> None:
        self.served = True
        self.answered_at = at

    def _read(self, reply: Reply) -> None:
        self._answered(reply.at)
        self.looked_at = reply.started
        self.problem = reply.problem
        self.blind = not reply.usable
        if self.blind:
            self.blind_at = reply.at
        took = reply.at - reply.started
        if took > SLOW_REPLY:
            self.reply_delay = took
            self._slow_at = reply.at
        elif reply.at - self._slow_at > DELAY_MEMORY:
            self.reply_delay = 0

    def _health_answered(self, at: float, limits: Thresholds) -> None:
        """Where /health answers and the metrics do not, it is watched as a server without metrics."""
        metrics_overdue = at - self.looked_at > limits.interval + SLOW_REPLY + self.reply_delay
        if self.blind or metrics_overdue:
            self._answered(at)
            self.looked_at = at
            self.blind = True

    def _no_answer(self, trouble: seen.NoAnswer) -> None:
        if self.trouble is None:
            self.trouble_since = trouble.started
        if self.fault is not trouble.fault:
            self.fault = trouble.fault
            self.fault_since = trouble.started
            self.faults = 0
        self.trouble = trouble
        self.faults += 1
        self.seen_loading |= trouble.fault is seen.Fault.REFUSED and self.faults > 1

    def _reconnect(self, outage: Reconnected) -> None:
        self._answered(outage.at)
        self.trouble = self.fault = None
        if outage.long:
            self.outages = (*self.outages, outage)[-OUTAGES_EXCUSED:]


_FIELDS = attrgetter(*ReachView._fields)
