"""Whether one rank keeps throwing work away for lack of KV cache."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ...config import Thresholds
from ..events import Delta, Event

GAP = 15  # a longer time without a preemption ends a run of them


class PreemptionView(NamedTuple):
    since: float
    last_at: float
    preempted: float
    admitted: float
    per_second: float


@dataclass(slots=True)
class Preemption:
    hears: ClassVar[tuple[type, ...]] = (Delta,)
    LOOKS_BACK: ClassVar[float] = 0

    _run: PreemptionView | None = None

    def view(self, now: float) -> PreemptionView | None:
        return self._run

    def observe(self, event: Event, limits: Thresholds) -> None:
        assert isinstance(event, Delta)
        new = event.rise("preemptions")
        if self._run and event.at - event.seconds - self._run.last_at > GAP:
            self._run = None
        if self._run or new:
            run = self._run or PreemptionView(event.at, event.at, 0, 0, 0)
            self._run = PreemptionView(
                since=run.since,
                last_at=event.at if new else run.last_at,
                preempted=run.preempted + new,
                admitted=run.admitted + event.rise("first_tokens"),
                per_second=new / event.seconds if event.seconds > 0 else 0,
            )
