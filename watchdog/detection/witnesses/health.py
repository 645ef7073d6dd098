"""What /health and /health_generate say."""

from dataclasses import dataclass, field

from ... import observations as seen
from ...config import Thresholds
from ..meter import NEVER, Break, NewProcess, Reconnected


@dataclass(slots=True)
class Health:
    last: seen.Health | None = None
    failing_since: float | None = None
    loading_since: float | None = None
    stuck_since: dict[str, float] = field(default_factory=dict)  # by rank
    passed_at: float = NEVER  # every rank answered /health_generate, and the idle ones ran the model for it

    def observe(self, event: seen.Health | Break, limits: Thresholds) -> None:
        match event:
            case seen.Health(at=at):
                self.last = event
                self.loading_since = (
                    (at if self.loading_since is None else self.loading_since) if event.loading else None
                )
                self.failing_since = None if event.ok else at if self.failing_since is None else self.failing_since
                self.stuck_since = {rank: self.stuck_since.get(rank, at - event.waited) for rank in event.stuck or ()}
                self.passed_at = at if event.ok and event.stuck == () else self.passed_at
            case NewProcess() | Reconnected(fault=seen.Fault.REFUSED) | seen.Rest(reason="asleep" | "paused"):
                self.last, self.failing_since, self.loading_since, self.stuck_since = None, None, None, {}
