"""What Kubernetes says of the server's container."""

from dataclasses import dataclass, replace

from ... import observations as seen
from ...config import Thresholds

LAG = 3  # a page that was on its way proves nothing about the container now

_CAUSES = {
    "OOMKilled": (
        "The container used more memory than its limit",
        "Raise its memory limit. This is host memory, and not the GPU's.",
    ),
    "Evicted": ("The kubelet evicted the pod", "Relieve the node's memory or disk, or raise the pod's requests."),
}


def describe(pod: seen.PodStatus) -> str:
    parts = [
        pod.reason,
        "" if pod.exit_code is None else f"exit code {pod.exit_code}",
        pod.node and f"on node {pod.node}",
    ]
    return f"{', '.join(filter(None, parts)) or 'no reason is given'}. {pod.message}".strip()


@dataclass(slots=True)
class Pod:
    failure: seen.PodStatus | None = None  # until the server has answered since
    since: float = 0
    _restarts: int | None = None

    @property
    def cause(self) -> seen.LogCause | None:
        if not self.failure or self.failure.reason not in _CAUSES:
            return None
        title, remedy = _CAUSES[self.failure.reason]
        return seen.LogCause(self.since, f"{title}: {describe(self.failure)}", remedy)

    def observe(self, event: seen.PodStatus | seen.Scrape | seen.CanaryToken, limits: Thresholds) -> None:
        match event:
            case seen.PodStatus():
                self._read(event)
            case seen.Scrape() if self.failure and self.failure.trouble != "failed":
                self.failure = None if event.engines and event.started > self.failure.at + LAG else self.failure
            case seen.CanaryToken() if self.failure and self.failure.trouble != "failed":
                self.failure = None if event.at > self.failure.at + LAG else self.failure

    def _read(self, status: seen.PodStatus) -> None:
        restarted, self._restarts = self._restarts is not None and status.restarts > self._restarts, status.restarts
        before = self.failure.trouble if self.failure else ""
        if status.trouble or restarted:
            self.since = self.since if before else status.at
            # Between two back-offs the container runs, and exits, for a while.
            looping = before == "crash_loop" and status.trouble in ("", "exited")
            self.failure = replace(status, trouble="crash_loop" if looping else status.trouble or "exited")
        elif before == "cannot_start":
            self.failure = None
