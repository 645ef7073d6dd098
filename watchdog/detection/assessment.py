"""All that detection tells the rest of the program."""

from collections.abc import Mapping
from typing import NamedTuple

from ..config import Thresholds
from ..observations import Baseline, CanarySent, LogCause, Reading, Server
from .reasons import Reason, Severity, State
from .speed.slowness import RankSpeed
from .witnesses.models import ModelsView


class Verdict(NamedTuple):
    meaning: Reason
    summary: str
    onset: float | None = None  # when the trouble began, which is before it was proved
    numbers: Mapping[str, float] = {}
    witnesses: tuple[str, ...] = ()  # those that show a hang
    remembered: bool = False  # it is from before the watchdog restarted, and nothing has disproved it

    @property
    def state(self) -> State:
        return self.meaning.state

    @property
    def reason(self) -> str:
        return self.meaning.name

    @property
    def severity(self) -> Severity | None:
        return self.meaning.severity

    def ready(self, drain_early: bool = False) -> bool:
        return self.meaning.ready and not (drain_early and self.meaning.drains_early)


class Rank(NamedTuple):
    name: str
    verdict: Verdict
    reading: Reading | None  # None unless it is current
    tokens_per_second: float
    quiet: float  # seconds of pending work without progress
    moved_at: float
    canary_since: float | None  # when the one in flight was sent
    speed: RankSpeed | None  # None unless it is current
    preemptions_per_second: float | None
    wrong_answers: int | None  # in a row; None without `expect`

    @property
    def token_seconds(self) -> float | None:
        return self.speed.token_seconds if self.speed else None

    @property
    def usual_token_seconds(self) -> float | None:
        return self.speed.usual_token_seconds if self.speed else None

    @property
    def slowdown(self) -> float | None:
        return self.speed.slowdown if self.speed else None

    @property
    def load(self) -> float | None:
        return self.speed.load if self.speed else None


class Plan(NamedTuple):
    """The probes that are due."""

    canaries: tuple[CanarySent, ...]
    health: bool
    pause: bool  # ask whether it is asleep or paused
    processes: bool  # look at them
    wait: float  # until the next read of the metrics
    period: float  # between reads, while nothing else is due
    idle_rate: float  # canaries per second, once no user has come for a while


class Assessment(NamedTuple):
    at: float
    verdict: Verdict  # on the whole server
    ranks: tuple[Rank, ...]
    cause: LogCause | None
    plan: Plan
    settled: bool  # more watching is unlikely to change the verdict
    limits: Thresholds
    baseline: Baseline  # the same object until it changes
    error_share: float
    head_start: float  # seconds by which proof shortens an alert's delay
    witnesses: tuple[str, ...]  # those over HTTP that work
    server: Server
    version: str
    served: bool
    untested: bool  # this judge has no evidence yet of whether the server works
    began: float  # when this judge first saw the server's present process
    restarts: int
    answers: bool
    connects: bool  # false for a port that refuses, which may be loading, or times out, which may be the network
    balanced: bool  # the URL seems to front several servers
    passive: str  # why no canary is safe, if none is
    canary_deaths: int
    models: ModelsView | None  # those that are asked in turn
    failed_worker: str  # its pod, on another node
    used_at: float  # when users' requests last moved
    refused_settings: str  # of the watchdog's own

    @property
    def remedy(self) -> str:
        return self.verdict.meaning.remedy_for(self.server)
