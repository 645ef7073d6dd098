"""Whether one rank keeps throwing work away for lack of KV cache."""

from dataclasses import dataclass

from ...config import Thresholds
from ..meter import NEVER, Delta

GAP = 15


@dataclass(slots=True)
class Preemption:
    since: float | None = None  # of a run in which none is over GAP seconds from the last
    last_at: float = NEVER
    count: float = 0
    admitted: float = 0
    per_second: float | None = None

    def observe(self, event: Delta, limits: Thresholds) -> None:
        if event.new.preemptions is None:
            return
        at, new = event.scrape.at, event.rise("preemptions")
        self.per_second = new / event.seconds if event.seconds > 0 else 0
        if at - event.seconds - self.last_at > GAP:
            self.since, self.count, self.admitted = at if new else None, 0, 0
        self.last_at = at if new else self.last_at
        self.count, self.admitted = self.count + new, self.admitted + event.rise("first_tokens")
