"""All that detection is ever told. Probes, logs and operators make these.

They are also the rows of a recording, which later releases must read: give a new field a default, and rename nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

COUNTER = "#"


@dataclass(frozen=True, slots=True)
class Reading:
    """One engine's numbers at one moment. None means that this version does not export the figure."""

    running: float = 0
    waiting: float = 0
    prompt_tokens: float = 0
    generation_tokens: float = 0
    kv_usage: float | None = None
    steps: float | None = None
    corrupted: float | None = None
    awake: float | None = None
    throughput: float | None = None  # all that vLLM 0.3.0 has in place of counters
    kv_tokens: float | None = None
    block_size: float | None = None
    cached_tokens: float | None = None  # prompt tokens that took no work
    first_tokens: float | None = None
    first_token_seconds: float | None = None
    gaps: float | None = None  # between one request's tokens
    gap_seconds: float | None = None
    preemptions: float | None = None
    finished: float | None = None
    failed: float | None = None  # those of the finished that ended in an error
    delivered: float | None = None  # tokens that have reached the API server, where the scheduler counts the others
    has_load: bool = True  # false where the page lacked `running`, which is then not known to be 0
    deferred: float | None = None  # those of the waiting that lack something other than room
    counters: Mapping[str, float] | None = None  # those of a profile's `counters` that are above 0

    @classmethod
    def of(cls, row: Mapping[str, float]) -> "Reading":
        """`row` has a value for each field that the page gave, and for each counter, under `COUNTER` and its name."""
        fields: dict[str, Any] = {name: value for name, value in row.items() if name[0] != COUNTER}
        if len(fields) < len(row):
            counted = {name[1:]: value for name, value in row.items() if value and name[0] == COUNTER}
            fields["counters"] = counted or None
        if "generation_tokens" in row:
            fields.pop("throughput", None)
        return cls(**fields, has_load="running" in row)

    @property
    def load(self) -> float:
        return self.running + self.waiting


@dataclass(frozen=True, slots=True)
class Scrape:
    """A page of metrics, or a stats line. `engines` is empty where the server exports no engine series."""

    started: float
    at: float
    engines: Mapping[str, Reading]
    process_start: float | None = None
    rejections: float | None = None
    problem: str = ""
    responses: float | None = None  # to POST requests, less the 4xx
    server_errors: float | None = None
    model: str = ""
    open_files: float | None = None  # of the API server, which has one for each connection
    memory: float | None = None  # the API server's resident bytes


class Fault(StrEnum):
    REFUSED = "refused"  # also reset, unresolvable, or a proxy that has lost its upstream
    CONNECT_TIMEOUT = "connect_timeout"
    TIMEOUT = "timeout"
    TLS = "tls"


@dataclass(frozen=True, slots=True)
class NoAnswer:
    started: float
    at: float
    fault: Fault
    detail: str


@dataclass(frozen=True, slots=True)
class Health:
    """A reply from /health or /health_generate. Only the second has `stuck`: the ranks that did not answer it."""

    at: float
    ok: bool
    detail: str
    stuck: tuple[str, ...] | None = None
    waited: float = 0
    loading: bool = False
    recovering: bool = False  # under vLLM's fault tolerance, an engine has faulted and may yet be recovered


@dataclass(frozen=True, slots=True)
class Server:
    """What kind of server it is, as in its profile."""

    at: float
    title: str = "vLLM"
    unit: str = "tokens"
    lag: float = 0
    prefill: Literal["seen", "unseen", "blocks"] = "seen"
    leave_idle: float = 0
    gateway: bool = False
    hazard: str = ""  # why no canary is safe
    counts_steps: bool = True  # so a slow step can be told from a prefill, and a stuck queue from a long one
    times_tokens: bool = True  # it has the series that the cost model needs
    hides_queue: bool = False  # without metrics, a canary may wait behind a queue of any length
    python: bool = True  # py-spy can take its stacks
    stale_for: float = 0  # seconds for which the gauges of an idle server may still show work


@dataclass(frozen=True, slots=True)
class Version:
    at: float
    version: str


@dataclass(frozen=True, slots=True)
class Rest:
    """Whether the server was stopped on purpose: `reason` is asleep, paused, or empty when it runs."""

    at: float
    reason: str
    by_refusal: bool = False  # a canary was turned away, so only another canary can show the end


class Outcome(StrEnum):
    PASSED = "passed"
    ODD = "odd"  # tokens came, but blank or all the same
    BUSY = "busy"
    THROTTLED = "throttled"  # by a gateway, which says nothing about the engine
    RESTING = "resting"
    FAILED = "failed"
    ENGINE_DEAD = "engine_dead"
    UNAUTHORIZED = "unauthorized"
    UNKNOWN_MODEL = "unknown_model"
    BAD_ENDPOINT = "bad_endpoint"
    LOST = "lost"
    WITHDRAWN = "withdrawn"  # it failed inside the watchdog, so the engine owes nothing


@dataclass(frozen=True, slots=True)
class CanarySent:
    at: float
    engine: str
    max_tokens: int
    confirming: bool = False
    aim: int | None = None  # the rank's place among those of this server
    backup: bool = False  # it flies beside the one in flight, where another would replace it
    question: bool = False  # it asks the prompt of `expect`
    model: str = ""  # to ask for, in place of the usual one
    turn: bool = False  # it tests that model, and not the server


@dataclass(frozen=True, slots=True)
class CanaryToken:
    at: float
    engine: str


@dataclass(frozen=True, slots=True)
class CanaryEnded:
    at: float
    engine: str
    outcome: Outcome
    detail: str = ""
    tokens: int = 0
    prompt_tokens: int = 0
    first_token_after: float | None = None
    backup: bool = False
    replied: bool = True  # false where the network failed
    answer: Literal["", "right", "wrong", "thinking"] = ""  # to a question; the last is cut short in its reasoning
    requests: int = 1  # that it took, over all routes
    adapter: bool = False  # it failed, and had asked for another model than the engine's first
    model: str = ""
    turn: bool = False


@dataclass(frozen=True, slots=True)
class CanaryDeaths:
    """How often in a row this version is known to have died right after a canary: as stored, or 0 by `relearn`."""

    at: float
    deaths: int
    version: str = ""


@dataclass(frozen=True, slots=True)
class LogStart:
    """The log shows a new server process loading."""

    at: float


@dataclass(frozen=True, slots=True)
class LogReady:
    at: float


@dataclass(frozen=True, slots=True)
class LogStop:
    """The log shows a shutdown that was asked for."""

    at: float


@dataclass(frozen=True, slots=True)
class LogFatal:
    at: float
    text: str
    during_start: bool = False


@dataclass(frozen=True, slots=True)
class LogCause:
    """A likely cause, and what to do about it. As an observation it is the log's, and empty `text` takes it back."""

    at: float
    text: str
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class LogEnd:
    """A log ends on an error that is not fatal by itself."""

    at: float
    text: str
    last_word: Literal["dead", "degraded", "stalled", "misconfigured"]
    during_start: bool = False


@dataclass(frozen=True, slots=True)
class LogRefusals:
    """A whole log shows requests refused, and none served."""

    at: float
    outcome: Outcome
    text: str


@dataclass(frozen=True, slots=True)
class Configured:
    """Probing begins, or begins again. `settings` holds the thresholds that differ from their defaults."""

    at: float
    settings: Mapping[str, float | bool | None]
    answer_tokens: int = 0  # allowed for the answer to `expect`; 0 without one
    models: tuple[str, ...] | Literal["all"] = ()


@dataclass(frozen=True, slots=True)
class RefusedSettings:
    """A sidecar runs without the settings that `text` names. Empty text says that all are in use."""

    at: float
    text: str


@dataclass(frozen=True, slots=True)
class Listed:
    """The models that it has loaded, base models first. After `relearn`, those that have gone are forgotten."""

    at: float
    models: tuple[str, ...]
    anew: bool = False


@dataclass(frozen=True, slots=True)
class Backends:
    """What is seen of the engines that serve a gateway's models, where they are watched too."""

    at: float
    models: tuple[str, ...] = ()  # of its own, those that they serve
    engines: int = 0
    serving: int = 0  # of them
    used: bool = False  # users' requests move in one
    # Models with an engine that works, whose requests may still wait: in a queue, or in another engine that hangs.
    held_up: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class PeerInTrouble:
    """A replica of the same model, or a server on the same node, has just stalled or failed."""

    at: float


@dataclass(frozen=True, slots=True)
class Baseline:
    """The cost model that each rank has learned. An empty one makes them learn anew."""

    at: float
    model: str = ""
    version: str = ""
    # Samples, which older stores and recordings have in place of `costs`.
    token: Mapping[str, Sequence[float]] = field(default_factory=dict)
    first_token: Mapping[str, Sequence[float]] = field(default_factory=dict)
    costs: Mapping[str, Sequence[float]] = field(default_factory=dict)
    before: Sequence[float] = ()  # the cost model of the version that this one replaced
    accepted: bool = False  # by `relearn`, so it is held against no other replica or version


@dataclass(frozen=True, slots=True)
class SiblingSpeed:
    """The cost model of a middling replica of the same kind. An empty one says that there is none."""

    at: float
    token: Sequence[float] = ()  # samples, in older recordings
    costs: Sequence[float] = ()
    grouped: bool = False  # its group compares a new version with the last


@dataclass(frozen=True, slots=True)
class PodStatus:
    """`reason` and `exit_code` are those of the container's last end, or of the pod's own failure."""

    at: float
    trouble: Literal["", "exited", "crash_loop", "cannot_start", "failed"]
    reason: str
    exit_code: int | None
    message: str
    node: str
    restarts: int
    served: bool
    worker: str = ""  # the pod's name, if this is of a worker on another node and not of the server's own
    memory_limit: float | None = None  # of the container, in bytes

    @property
    def description(self) -> str:
        exit_code = "" if self.exit_code is None else f"exit code {self.exit_code}"
        parts = ", ".join(filter(None, [self.reason, exit_code, self.node and f"on node {self.node}"]))
        return f"{parts or 'no reason is given'}. {self.message}".strip()


@dataclass(frozen=True, slots=True)
class Stack:
    at: float
    doing: str  # as in processes/data/frames.yaml
    frame: str
    cause: str = ""
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class Process:
    name: str
    engine: str  # empty for the API server
    state: Literal["running", "sleeping", "stopped", "gone"]
    cpu: float = 0  # seconds so far, of its main thread and its helper processes
    all_cpu: float = 0
    compiler: bool = False  # one of those helpers is a compiler
    futex: bool = False  # its main thread sleeps as on a lock
    stack: Stack | None = None  # the last that was taken


@dataclass(frozen=True, slots=True)
class Inside:
    at: float
    started: float
    processes: tuple[Process, ...]
    accelerated: bool = True
    partial: bool = False  # the server has ranks on other hosts


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    xid: float | None = None
    memory_errors: float | None = None
    thermal_time: float | None = None  # nanoseconds so far
    throttle_bits: float | None = None
    temperature: float | None = None
    clock: float | None = None
    busy: float | None = None  # percent
    memory_busy: float | None = None


@dataclass(frozen=True, slots=True)
class Gpus:
    at: float
    cards: tuple[Gpu, ...]


@dataclass(frozen=True, slots=True)
class Served:
    """The server is known to have run, so a refused connection means death and not loading."""

    at: float


@dataclass(frozen=True, slots=True)
class OpenIncident:
    """The watchdog has restarted in the middle of an outage. `engines` is empty if the ranks are not known."""

    at: float
    state: str
    reason: str
    summary: str
    onset: float
    engines: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Drain:
    """An operator says that the server is being shut down."""

    at: float


@dataclass(frozen=True, slots=True)
class Tick:
    """Only time has passed."""

    at: float


# The judge is asked after each of these, live and in a replay.
News = (
    Scrape
    | NoAnswer
    | Health
    | Rest
    | CanaryEnded
    | LogStart
    | LogReady
    | LogStop
    | LogFatal
    | LogCause
    | LogEnd
    | LogRefusals
    | OpenIncident
    | PodStatus
    | Inside
    | Gpus
    | Drain
    | RefusedSettings
    | Tick
)
Observation = (
    News
    | CanarySent
    | CanaryToken
    | CanaryDeaths
    | Server
    | Version
    | Configured
    | Served
    | Baseline
    | SiblingSpeed
    | Listed
    | Backends
    | PeerInTrouble
)
