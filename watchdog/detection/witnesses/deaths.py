"""Whether canaries kill the server.

An idle server gets a canary every few seconds, so one death right after a canary proves nothing. What counts is that
the next process dies in the same way, before it has survived two.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ...observations import Outcome
from ..events import NEVER, Balanced, Event, NewProcess, Reply

RIGHT_AFTER = 15  # vLLM takes some seconds to exit once its engine has raised
SURVIVALS = 2


class DeathsView(NamedTuple):
    deaths: int  # in a row
    last_at: float


@dataclass(slots=True)
class Deaths:
    hears: ClassVar[tuple[type, ...]] = (
        Reply,
        Balanced,
        NewProcess,
        seen.CanarySent,
        seen.CanaryEnded,
        seen.NoAnswer,
        seen.Health,
        seen.Version,
        seen.Server,
        seen.CanaryDeaths,
    )
    LOOKS_BACK: ClassVar[float] = 0

    count: int = 0  # in a row
    last_at: float = NEVER
    version: str = ""
    _gateway: bool = False  # it runs no model, so a request does not kill it
    _blamed_until: float = NEVER  # a death before this counts
    _pending: bool = False  # a canary was sent, and none has passed since
    _passes: int = 0  # on this process
    _counted: bool = False  # the death of this process
    _refused: bool = False

    def view(self, now: float) -> DeathsView | None:
        return DeathsView(self.count, self.last_at) if self.count else None

    def observe(self, event: Event, limits: Thresholds) -> None:
        match event:
            case Reply():
                if self._refused:
                    self._back(event)
            case seen.CanarySent() if not self._pending:
                self._pending = True
                self._blamed_until = event.at + RIGHT_AFTER
            case seen.CanaryEnded(outcome=Outcome.ENGINE_DEAD) | seen.Health(ok=False):
                self._died(event.at)
            case seen.CanaryEnded():
                self._ended(event, limits)
            case seen.NoAnswer(fault=seen.Fault.REFUSED):
                self._refused = True
                self._died(event.started)
            case seen.Health(loading=False) if not self._refused:
                self._take_back()
            case Balanced():  # what looked like new processes were other servers
                self.count = 0
                self._begin_process()
            case NewProcess():
                self._died(event.at)
                self._begin_process()
            case seen.Version() | seen.Server() | seen.CanaryDeaths():
                self._told(event)

    def _told(self, event: seen.Version | seen.Server | seen.CanaryDeaths) -> None:
        match event:
            case seen.Server():
                self._gateway = event.gateway
            case seen.CanaryDeaths():
                self.count = event.deaths
                self.version = event.version or self.version
                self._begin_process()
            case _:
                if self.version not in ("", event.version):
                    self.count = 0
                self.version = event.version

    def _ended(self, end: seen.CanaryEnded, limits: Thresholds) -> None:
        if end.outcome in (Outcome.FAILED, Outcome.LOST) or not end.replied:
            return
        self._pending = False
        self._blamed_until = NEVER
        if end.outcome in (Outcome.PASSED, Outcome.ODD):
            self._passes += 1
            if self._passes >= SURVIVALS:
                self.count = 0
                self._counted = False
            else:  # it may answer and then die, which the next read shows
                self._blamed_until = end.at + limits.interval + 1

    def _died(self, at: float) -> None:
        if at <= self._blamed_until and not self._counted and not self._gateway:
            self.count += 1
            self.last_at = at
            self._counted = True

    def _back(self, reply: Reply) -> None:
        """Handle a server that answers again with no new process seen. Only a page that could show one counts."""
        self._refused = False
        if reply.shows_process:
            self._take_back()
        else:
            self._begin_process()

    def _take_back(self) -> None:
        if self._counted:
            self.count -= 1
            self._counted = False

    def _begin_process(self) -> None:
        self._blamed_until = NEVER
        self._pending = False
        self._passes = 0
        self._counted = False
        self._refused = False
