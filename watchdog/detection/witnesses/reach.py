"""Whether the server answers, how quickly, and with what."""

from dataclasses import dataclass

from ... import observations as seen
from ...config import Thresholds
from ...servers import Quirk, quirks_of
from ..meter import NEVER, Balanced, Break, NewProcess, Reconnected

VLLM = seen.Server(0)
SLOW_REPLY = 3
SLACK_MEMORY = 10
OUTAGES_EXCUSED = 8  # so that a server which is always slow to answer can still be found hung
Reply = seen.Scrape | seen.NoAnswer | seen.Health | seen.Version | seen.Server
Heard = Reply | Break | Balanced | seen.Served | seen.PodStatus


@dataclass(slots=True)
class Reach:
    server: seen.Server = VLLM
    served: bool = False
    seen_loading: bool = False
    answered_at: float = NEVER
    looked_at: float = NEVER  # every conclusion about progress holds up to this moment
    blind: bool = True  # there are no engine metrics to go by
    problem: str = ""  # and why
    slack: float = 0  # how long a slow reply has lately taken
    trouble: seen.NoAnswer | None = None
    trouble_since: float = NEVER
    fault_since: float = NEVER
    faults: int = 0
    outages: tuple[Reconnected, ...] = ()
    version: str = ""
    traceless: bool = False
    restarts: int = 0
    balanced_until: float = NEVER
    _slow_at: float = NEVER

    @property
    def fault(self) -> seen.Fault | None:
        return self.trouble.fault if self.trouble else None

    def observe(self, event: Heard, limits: Thresholds) -> None:
        match event:
            case seen.Scrape(at=at, started=started):
                self.served, self.answered_at, self.looked_at, self.problem = True, at, started, event.problem
                self.blind = not event.engines or at < self.balanced_until
                if at - started > SLOW_REPLY:
                    self.slack, self._slow_at = at - started, at
                elif at - self._slow_at > SLACK_MEMORY:
                    self.slack = 0
            case seen.Health(at=at) if self.blind or at - self.looked_at > limits.interval + SLOW_REPLY + self.slack:
                self.served, self.blind, self.answered_at, self.looked_at = True, True, at, at
            case seen.Rest(reason="asleep" | "paused"):
                self.served, self.answered_at = True, event.at
            case seen.NoAnswer():
                self._no_answer(event)
            case Reconnected():
                self.trouble, self.served, self.answered_at = None, True, event.at
                self.outages = (*self.outages, event)[-OUTAGES_EXCUSED:] if event.long else self.outages
            case seen.Version(version=version):
                self.version = version
                self.traceless = Quirk.SILENT_STEPS in quirks_of(version)
            case seen.Server():
                self.server = event
            case NewProcess():
                self.restarts += self.looked_at > NEVER
            case Balanced():
                self.balanced_until = event.until
            case seen.Served() | seen.PodStatus(served=True):
                self.served = True

    def _no_answer(self, trouble: seen.NoAnswer) -> None:
        if self.trouble is None:
            self.trouble_since = trouble.started
        if self.fault is not trouble.fault:
            self.fault_since, self.faults = trouble.started, 0
        self.trouble, self.faults = trouble, self.faults + 1
        self.seen_loading |= trouble.fault is seen.Fault.REFUSED and self.faults > 1
