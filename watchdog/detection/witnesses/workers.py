"""What Kubernetes says of the workers that a server has on other nodes."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Delta, Event, WorkerStatus

LAG = 15  # the server may go on for so long with a dead worker


class WorkersView(NamedTuple):
    failure: seen.PodStatus  # of the first to fail since the server last worked
    since: float


@dataclass(slots=True)
class Workers:
    hears: ClassVar[tuple[type, ...]] = (WorkerStatus, Delta, seen.CanaryToken)
    LOOKS_BACK: ClassVar[float] = 0

    _state: WorkersView | None = None
    _restarts: dict[str, int] = field(default_factory=dict)

    def view(self, now: float) -> WorkersView | None:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Delta(counted=True) | seen.CanaryToken() if self._state and event.at > self._state.failure.at + LAG:
                self._state = None
            case WorkerStatus(status):
                self._read(status)

    def _read(self, status: seen.PodStatus) -> None:
        restarted = status.restarts > self._restarts.get(status.worker, status.restarts)
        self._restarts[status.worker] = status.restarts
        known = self._state
        if known and known.failure.worker != status.worker:
            return
        before = known.failure.trouble if known else ""
        if status.trouble or restarted:
            # Between two back-offs the container runs, and exits, for a while.
            looping = before == "crash_loop" and status.trouble in ("", "exited")
            failure = replace(status, trouble="crash_loop" if looping else status.trouble or "exited")
            self._state = WorkersView(failure, known.since if known else status.at)
        elif known and before in ("cannot_start", "failed"):  # it has been mended or replaced
            self._state = None
