"""What Kubernetes says of the server's container."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Event, Reply

LAG = 3  # a page that was on its way proves nothing about the container now

_CAUSES = {
    "OOMKilled": (
        "The container used more memory than its limit",
        "Raise its memory limit. This is host memory, and not the GPU's.",
    ),
    "Evicted": ("The kubelet evicted the pod", "Relieve the node's memory or disk, or raise the pod's requests."),
}


class PodView(NamedTuple):
    failure: seen.PodStatus
    since: float

    @property
    def cause(self) -> seen.LogCause | None:
        if self.failure.reason not in _CAUSES:
            return None
        title, remedy = _CAUSES[self.failure.reason]
        return seen.LogCause(self.since, f"{title}: {self.failure.description}", remedy)


@dataclass(slots=True)
class Pod:
    hears: ClassVar[tuple[type, ...]] = (seen.PodStatus, Reply, seen.CanaryToken)
    LOOKS_BACK: ClassVar[float] = 0

    _state: PodView | None = None  # until the server has worked since
    _restarts: int | None = None

    def view(self, now: float) -> PodView | None:
        return self._state

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Reply() if self._state and event.has_engines:
                self._worked(self._state.failure, event.started)
            case seen.CanaryToken() if self._state:
                self._worked(self._state.failure, event.at)
            case seen.PodStatus():
                self._read(event)

    def _worked(self, failure: seen.PodStatus, at: float) -> None:
        # Whatever answers at a failed pod's address is another pod.
        if failure.trouble != "failed" and at > failure.at + LAG:
            self._state = None

    def _read(self, status: seen.PodStatus) -> None:
        restarted = self._restarts is not None and status.restarts > self._restarts
        self._restarts = status.restarts
        before = self._state.failure.trouble if self._state else ""
        if status.trouble or restarted:
            # Between two back-offs the container runs, and exits, for a while.
            looping = before == "crash_loop" and status.trouble in ("", "exited")
            failure = replace(status, trouble="crash_loop" if looping else status.trouble or "exited")
            self._state = PodView(failure, self._state.since if self._state else status.at)
        elif before == "cannot_start":
            self._state = None
