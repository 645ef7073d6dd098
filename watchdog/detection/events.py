"""What the witnesses hear: observations, and what the meter works out from them."""

from typing import NamedTuple

from .. import observations as seen
from .speed.cost import CostModel

NEVER = float("-inf")
FOREVER = float("inf")
OUTAGE = 4  # seconds without an answer, from which it is more than a blip


class Reply(NamedTuple):
    """The server answered a read of its metrics."""

    started: float
    at: float
    has_engines: bool
    usable: bool  # it has engine series, and they all come from one server
    shows_process: bool  # had the server restarted, this page would show it
    problem: str
    model: str
    open_files: float | None = None
    memory: float | None = None


class ServerDelta(NamedTuple):
    """The requests that ended between two reads, over all ranks."""

    at: float
    responses: float  # as the API server counts them, less those that a full queue refused
    server_errors: float
    finished: float  # as the engines count them
    failed: float
    queued: bool  # requests wait
    ever_failed: bool  # since the server started


class Delta(NamedTuple):
    """What one rank did between two reads. A first reading is compared with itself."""

    engine: str
    started: float
    at: float
    seconds: float
    old: seen.Reading
    new: seen.Reading
    ranks: int  # of the server
    tokens: float
    prompts: float
    filled: float  # tokens by which the KV cache grew
    counted: bool  # a counter moved
    own: bool  # canaries account for that
    prefilled: bool  # no counter moved, but the KV cache reached a new high, which is the only trace of a prefill
    undone: bool  # most of such a rise is gone, though no request left
    rejected: bool  # the server turned requests away as too many
    exact: bool  # it covers the whole time since the last, as a stats line does

    def rise(self, name: str) -> float:
        change = (getattr(self.new, name) or 0.0) - (getattr(self.old, name) or 0.0)
        return change if change > 0 else 0.0


class Ranks(NamedTuple):
    """The server has other ranks than before."""

    names: tuple[str, ...]


class NewProcess(NamedTuple):
    at: float
    away: float  # how long nothing answered before it


class Reconnected(NamedTuple):
    at: float
    since: float
    fault: seen.Fault

    @property
    def long(self) -> bool:
        return self.at - self.since >= OUTAGE


class Balanced(NamedTuple):
    """The pages that follow may come from any of several servers."""

    until: float


class UsualCost(NamedTuple):
    """What a rank has learned of its own speed."""

    engine: str
    model: CostModel


class Turn(NamedTuple):
    """A canary for one model among several. It says nothing against the server."""

    canary: seen.CanarySent | seen.CanaryEnded


class WorkerStatus(NamedTuple):
    status: seen.PodStatus


Event = (
    Turn
    | WorkerStatus
    | seen.Observation
    | Reply
    | ServerDelta
    | Delta
    | Ranks
    | NewProcess
    | Reconnected
    | Balanced
    | UsualCost
)
CANARY_EVENTS = (seen.CanarySent, seen.CanaryToken, seen.CanaryEnded)
BREAKS = (NewProcess, Reconnected, seen.Rest)  # what was seen before one of these may no longer hold
