"""Lists the witnesses, passes each the events that it hears, and collects their views."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..config import Thresholds
from .events import Event
from .trend import Growth
from .witness import Witness
from .witnesses.answer import Answer, AnswerView
from .witnesses.canary import Canary, CanaryView
from .witnesses.counters import Counters, Excess
from .witnesses.crashes import Crashes, CrashesView
from .witnesses.deaths import Deaths, DeathsView
from .witnesses.errors import Errors, ErrorsView
from .witnesses.first_token import FirstToken, FirstTokenView
from .witnesses.gateway import Gateway, GatewayView
from .witnesses.gpus import Gpus, GpusView
from .witnesses.health import Health, HealthView
from .witnesses.kv_leak import KvLeak
from .witnesses.log import Log, LogView
from .witnesses.memory import Memory, MemoryView
from .witnesses.models import Models, ModelsView
from .witnesses.pause import Pause, PauseView
from .witnesses.pod import Pod, PodView
from .witnesses.preemption import Preemption, PreemptionView
from .witnesses.processes import Processes, ProcessesView
from .witnesses.progress import Progress, ProgressView
from .witnesses.reach import Reach, ReachView
from .witnesses.requests import Requests, RequestsView
from .witnesses.restored import RestoredIncident, RestoredView
from .witnesses.speed import Speed, SpeedView
from .witnesses.step_time import StepTime, StepTimeView
from .witnesses.visitors import Visitors, VisitorsView
from .witnesses.workers import Workers, WorkersView


class ServerViews(NamedTuple):
    reach: ReachView
    health: HealthView
    pause: PauseView
    log: LogView
    restored: RestoredView | None
    speed: SpeedView
    errors: ErrorsView | None
    crashes: CrashesView | None
    deaths: DeathsView | None
    pod: PodView | None
    processes: ProcessesView | None
    gpus: GpusView | None
    gateway: GatewayView | None
    models: ModelsView | None
    workers: WorkersView | None
    visitors: VisitorsView
    memory: MemoryView | None


class RankViews(NamedTuple):
    """Their witnesses begin anew with each process."""

    progress: ProgressView
    canary: CanaryView
    step_time: StepTimeView
    answer: AnswerView
    preemption: PreemptionView | None
    first_token: FirstTokenView | None
    requests: RequestsView
    counters: tuple[Excess, ...]
    kv_leak: Growth | None


class Seating:
    """The kinds of witness on a panel, in the order of their views, and which of them hear each kind of event."""

    def __init__(self, *kinds: type[Witness]) -> None:
        self.kinds = kinds
        self.listeners: defaultdict[type, list[int]] = defaultdict(list)
        for seat, kind in enumerate(kinds):
            for event in kind.hears:
                self.listeners[event].append(seat)


OF_A_SERVER = Seating(
    Reach,
    Health,
    Pause,
    Log,
    RestoredIncident,
    Speed,
    Errors,
    Crashes,
    Deaths,
    Pod,
    Processes,
    Gpus,
    Gateway,
    Models,
    Workers,
    Visitors,
    Memory,
)
OF_A_RANK = Seating(Progress, Canary, StepTime, Answer, Preemption, FirstToken, Requests, Counters, KvLeak)


class Panel:
    __slots__ = ("_listeners", "_witnesses")

    def __init__(self, seating: Seating) -> None:
        self._listeners = seating.listeners
        self._witnesses = [kind() for kind in seating.kinds]

    def tell(self, event: Event, limits: Thresholds) -> Sequence[Event]:
        """Returns the news that witnesses have for others."""
        news = []
        for seat in self._listeners[type(event)]:
            if said := self._witnesses[seat].observe(event, limits):
                news.append(said)
        return news

    def views(self, now: float) -> list[Any]:
        return [witness.view(now) for witness in self._witnesses]

    def looks_back(self, now: float) -> float:
        return max((each.LOOKS_BACK for each in self._witnesses if each.LOOKS_BACK and each.view(now)), default=0)
