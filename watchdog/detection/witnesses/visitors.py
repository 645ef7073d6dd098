"""What the API server shows of users, apart from the engine: the replies that they got, and their connections.

A frozen engine's gauges stand still, so a user who waits for it shows only as one more open file.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import NEVER, Event, NewProcess, Reply, ServerDelta, Turn

KEEP_ALIVE = 5.5  # vLLM closes an idle connection after 5 s, so a later read counts none of ours but its own
QUIET_READS = 3  # that must have come before the fewest open files stand for "nobody"
REPLIES_KEPT = 3
MOST_OWN_PENDING = 4


class VisitorsView(NamedTuple):
    replied_at: tuple[float, ...] = ()  # of the last few replies to users
    counted: bool = False  # a user who connects would be seen
    present: bool = False  # more connections are open than when nobody is there


@dataclass(slots=True)
class Visitors:
    hears: ClassVar[tuple[type, ...]] = (Reply, ServerDelta, seen.CanarySent, Turn, NewProcess)
    LOOKS_BACK: ClassVar[float] = 0

    _replied_at: tuple[float, ...] = ()
    _own_pending: float = 0  # canaries whose replies the server may still count
    _read_at: float = NEVER
    _files: float | None = None
    _fewest_files: float = math.inf
    _files_move: bool = False
    _quiet_reads: int = 0

    def view(self, now: float) -> VisitorsView:
        if self._files is None or not self._files_move or self._quiet_reads <= QUIET_READS:
            return VisitorsView(self._replied_at)
        return VisitorsView(self._replied_at, counted=True, present=self._files > self._fewest_files)

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Reply():
                self._count_files(event)
            case ServerDelta() if event.responses > 0:
                own = min(self._own_pending, event.responses)
                self._own_pending -= own
                users = min(REPLIES_KEPT, int(event.responses - own))
                self._replied_at = (*self._replied_at, *[event.at] * users)[-REPLIES_KEPT:]
            case seen.CanarySent() | Turn(seen.CanarySent()):
                self._own_pending = min(MOST_OWN_PENDING, self._own_pending + 1)
            case NewProcess():
                self._replied_at = ()
                self._fewest_files = math.inf
                self._quiet_reads = 0

    def _count_files(self, reply: Reply) -> None:
        files = reply.open_files
        if files is not None and self._files is not None:
            self._files_move |= files != self._files
            if reply.started - self._read_at > KEEP_ALIVE:
                self._fewest_files = min(self._fewest_files, files)
                self._quiet_reads += 1
        self._files = files
        self._read_at = reply.at
