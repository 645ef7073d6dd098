"""The states, and the one table of what each reason means."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any

from ..observations import Server


class State(StrEnum):
    """A target's states, from best to worst."""

    HEALTHY = "healthy"
    STARTING = "starting"
    SLEEPING = "sleeping"
    SATURATED = "saturated"
    MISCONFIGURED = "misconfigured"
    STALLED = "stalled"
    DEGRADED = "degraded"
    HUNG = "hung"
    DEAD = "dead"

    @property
    def badness(self) -> int:
        return _BADNESS[self]

    @property
    def failing(self) -> bool:
        return _BADNESS[self] >= _BADNESS[State.DEGRADED]

    @property
    def exit_code(self) -> int:
        return 2 if self.failing else {State.HEALTHY: 0, State.MISCONFIGURED: 3}.get(self, 1)


class Severity(StrEnum):
    WARNING = "warning"
    CRITICAL = "critical"


class Proof(Enum):
    """What a restarted watchdog must see before it believes that an outage is over."""

    PROGRESS = auto()
    CANARY = auto()  # one that passes
    ANSWER = auto()  # the right one, to `expect`
    MODELS = auto()  # each that is asked has passed
    TIME = auto()  # long enough for the rule to have fired again


class Kill(Enum):
    """Whether killing the server would help."""

    NEVER = auto()
    SOON = auto()
    OVERDUE = auto()  # after `restart.after`
    ON_BAD_OUTPUT = auto()  # the same, if that setting is on


_BADNESS = {state: rank for rank, state in enumerate(State)}
REASONS: list["Reason"] = []  # of a target
GROUP_REASONS: list["Reason"] = []
WARNING, CRITICAL = Severity.WARNING, Severity.CRITICAL


@dataclass(frozen=True, eq=False)
class Reason:
    state: State
    name: str
    severity: Severity | None = None
    remedy: str = ""
    ready: bool = True  # whether /ready answers 200
    drains_early: bool = False  # with `drain_early`, it does not
    kill: Kill = Kill.NEVER
    alert_after: str = ""  # the setting that delays its alert
    ended_by: Proof = Proof.PROGRESS
    found_within: float = 0  # seconds that a new judge needs to find this fault again while tokens flow
    silent: bool = False  # nothing answered, which may be the network's fault
    exited: bool = False  # it is how a server looks after it was killed
    partial: bool = False  # the server still serves, so its group does not count it out
    of_group: bool = False

    def __post_init__(self) -> None:
        (GROUP_REASONS if self.of_group else REASONS).append(self)

    @property
    def exit_code(self) -> int:
        """A warning is no outage, though its state is `degraded`."""
        return 1 if self.state.failing and self.severity is Severity.WARNING else self.state.exit_code

    def remedy_for(self, server: Server) -> str:
        text = self.remedy if server.python else self.remedy.replace(_STACKS, "")
        return text.replace("vLLM", server.title)


def _saturated(name: str, remedy: str) -> Reason:
    remedy = f"Do not restart the engine: it is working. {remedy}"
    return Reason(State.SATURATED, name, WARNING, remedy, alert_after="saturated_alert_after", found_within=90)


def _misconfigured(name: str, remedy: str) -> Reason:
    return Reason(State.MISCONFIGURED, name, WARNING, remedy, alert_after="misconfigured_alert_after")


def _dead(name: str, remedy: str, **traits: Any) -> Reason:
    return Reason(State.DEAD, name, CRITICAL, remedy, ready=False, alert_after="dead_alert_after", **traits)


_RESTART = "restart vLLM's whole process group"
_STACKS = " and take stacks (py-spy dump)"
_DIAGNOSE = "run vllm-watchdog diagnose on it"

SERVING, IDLE, PREFILLING = (Reason(State.HEALTHY, name) for name in ("serving", "idle", "prefilling"))
COMPILING = Reason(State.HEALTHY, "compiling")
UNUSED = Reason(State.HEALTHY, "idle", WARNING, "The engine works. Check the router and the clients in front of it.")
LOADING, WARMING_UP = (Reason(State.STARTING, name, ready=False) for name in ("loading", "warming_up"))
ASLEEP, PAUSED, DRAINING = (Reason(State.SLEEPING, name, ready=False) for name in ("asleep", "paused", "draining"))
PAUSED_TOO_LONG = Reason(
    State.SLEEPING,
    "paused_too_long",
    WARNING,
    "Find what paused the engine, such as a failed weight update, and POST /resume. If that is meant, raise max_pause.",
    ready=False,
)
QUEUE_LONG = _saturated("queue_long", "Add replicas, or send fewer requests.")
QUEUE_LONG_AND_SLOW = Reason(
    State.SATURATED,
    "queue_long",
    WARNING,
    "Find out why the engine is slow before you add replicas. Look for a throttled or shared GPU, or a starved CPU.",
    alert_after="saturated_alert_after",
    found_within=90,
)
QUEUE_LONG_WITH_ROOM = _saturated(
    "queue_long", "Nothing shows that it is full. Find out what the requests wait for before you add capacity."
)
QUEUE_FULL = _saturated("queue_full", "Add replicas, send fewer requests, or raise the queue's limit.")
PREEMPTING = _saturated("preempting", "Lower --max-num-seqs, give it more KV cache, or add replicas.")
UNAUTHORIZED = _misconfigured("unauthorized", "Give the watchdog the server's key (api_key or api_key_file).")
UNKNOWN_MODEL = _misconfigured("unknown_model", "Set model to one of those served, or leave it out to use the first.")
BAD_ENDPOINT = _misconfigured("bad_endpoint", "Point url at the server itself, and not at a gateway or a web page.")
BAD_SETTINGS = _misconfigured("bad_settings", "Mend the setting, and restart the pod. Until then /live kills nothing.")
TLS = _misconfigured("tls", "Set ca_file to its CA, renew its certificate, or use http:// if it has none.")
STALLED = Reason(State.STALLED, "no_progress", drains_early=True)
UNANSWERED = Reason(
    State.STALLED,
    "unanswered",
    WARNING,
    "See whether users get answers. If they do, the server is only busy: add replicas. If not, restart vLLM.",
    drains_early=True,
)
SLOW_TO_ANSWER = Reason(State.STALLED, "unresponsive", drains_early=True, silent=True)
_SLOW = (
    "More replicas will not mend this engine. Look for a throttled or shared GPU, or a starved CPU. If you find"
    " nothing, restart or replace the engine. If this speed is meant, run vllm-watchdog relearn."
)
_ERRORING = "Find the error in the server's log, and which requests get it: tool calls, images or one adapter."
SLOW = Reason(State.DEGRADED, "slow", WARNING, _SLOW, found_within=180)
API_BACKLOG = Reason(
    State.DEGRADED,
    "slow",
    WARNING,
    "Give the API server more CPU or raise --api-server-count, and look for large videos, images or prompts.",
    found_within=180,
)
VERY_SLOW = Reason(State.DEGRADED, "slow", CRITICAL, _SLOW, ended_by=Proof.TIME, found_within=180)
ERRORING = Reason(State.DEGRADED, "erroring", WARNING, _ERRORING, found_within=90)
OFTEN_ERRORING = Reason(State.DEGRADED, "erroring", CRITICAL, _ERRORING, ended_by=Proof.TIME, found_within=90)
RESTARTING = Reason(State.DEGRADED, "restarting", WARNING, f"Find the first error of a crash in its log: {_DIAGNOSE}.")
WRONG_ANSWER = Reason(
    State.DEGRADED,
    "wrong_answer",
    CRITICAL,
    "If the quoted answer is fine, mend expect.pattern. Else restart it, and check the weights and the chat template.",
    ready=False,
    ended_by=Proof.ANSWER,
)
CRAWLING = Reason(
    State.DEGRADED,
    "crawling",
    CRITICAL,
    "Look for a throttled or failing card, a slow link between cards, or swapping. Restart if nothing explains it.",
    drains_early=True,
    ended_by=Proof.TIME,
)
SLOWDOWNS = (SLOW, VERY_SLOW, CRAWLING)
BAD_OUTPUT = Reason(
    State.DEGRADED,
    "bad_output",
    CRITICAL,
    "Take the engine out of service and restart it. If the fault returns, check the weights, the dtype and ECC errors.",
    ready=False,
    kill=Kill.ON_BAD_OUTPUT,
    ended_by=Proof.CANARY,
)
FAILING = Reason(
    State.DEGRADED,
    "failing",
    CRITICAL,
    "Read vLLM's log for the error behind the failed requests, and check any proxy in front of it.",
    ready=False,
    ended_by=Proof.CANARY,
)
_QUEUE_STUCK = "Look for stuck KV transfers and grammar compiles in the log. A restart frees the waiting requests."
DEFERRED = Reason(State.DEGRADED, "queue_stuck", WARNING, _QUEUE_STUCK, found_within=180)
QUEUE_STUCK = Reason(
    State.DEGRADED,
    "queue_stuck",
    CRITICAL,
    _QUEUE_STUCK,
    ended_by=Proof.TIME,
)
NOT_ADMITTING = Reason(
    State.DEGRADED,
    "not_admitting",
    CRITICAL,
    f"This is not load: the engine has room. Save the evidence, then {_RESTART}.",
    ready=False,
    ended_by=Proof.CANARY,
)
NOT_FINISHING = Reason(
    State.DEGRADED,
    "not_finishing",
    CRITICAL,
    "Find the client whose replies never end, and cap its max_tokens. Closing its connections, or a restart, frees the"
    " slots. If such long replies are meant, raise queue_stuck_after.",
    ended_by=Proof.CANARY,
)
_TRANSFERS = "Check the link between the prefill and decode workers, and whether a peer has restarted."
_CORRUPT = "Read some replies. Check the dtype, the KV cache's quantisation, the adapters and the cards' ECC errors."
_DRAFTS = "Replies are right, but slower. Restart the engine. If this is meant, run vllm-watchdog relearn."
# By the name that a profile's counter gives, and the severity.
COUNTED = {
    (name, severity): Reason(State.DEGRADED, name, severity, remedy, ended_by=Proof.TIME, found_within=120)
    for name, remedy, severities in (
        ("kv_transfer_failing", _TRANSFERS, (WARNING, CRITICAL)),
        ("corrupt_output", _CORRUPT, (WARNING, CRITICAL)),
        ("speculation_failing", _DRAFTS, (WARNING,)),
    )
    for severity in severities
}
KV_CACHE_LEAK = Reason(
    State.DEGRADED,
    "kv_cache_leak",
    WARNING,
    "Plan a restart before the cache is full. Look for aborted requests and unfinished KV transfers in its log.",
    found_within=300,
)
MEMORY_GROWING = Reason(
    State.DEGRADED,
    "memory_growing",
    WARNING,
    "Plan a restart before memory runs out. A cache for images or videos that is still filling looks the same.",
    found_within=300,
)
MODEL_FAILING = Reason(
    State.DEGRADED,
    "model_failing",
    CRITICAL,
    "Do not restart the server: its other models work. Find the model's name in its log, and load it again or mend its"
    " route. If it is meant to be gone, take it out of models, or with models: all run vllm-watchdog relearn.",
    ended_by=Proof.MODELS,
    partial=True,
)
NO_BACKEND = Reason(
    State.DEAD,
    "no_backend",
    CRITICAL,
    "Read the gateway's log, and check its list of workers, its circuit breakers and its network path to the engines.",
    ready=False,
)
HUNG = Reason(
    State.HUNG,
    "no_progress",
    CRITICAL,
    f"Check the cards (nvidia-smi, dmesg){_STACKS}, then {_RESTART}.",
    ready=False,
    kill=Kill.OVERDUE,
)
UNRESPONSIVE = Reason(
    State.HUNG,
    "unresponsive",
    CRITICAL,
    f"Check the host's memory and CPU. If the API server is frozen, {_RESTART}.",
    silent=True,
    ready=False,
    kill=Kill.OVERDUE,
)
POD_FAILED = Reason(
    State.DEAD,
    "unreachable",
    CRITICAL,
    "Run kubectl describe on the pod and its node, and see that it is replaced.",
    ready=False,
    exited=True,
)
CRASH_LOOP = _dead("crash_loop", f"Roll back if this is a new version. Read kubectl logs --previous, or {_DIAGNOSE}.")
STOPPED = _dead(
    "unreachable",
    "Find out who stopped vLLM, and start it again. Before a planned stop, run vllm-watchdog drain or vllm-watchdog"
    " silence, so that nobody is paged.",
    silent=True,
    exited=True,
)
UNREACHABLE = _dead(
    "unreachable",
    "See whether the process exited or was killed for memory, and read the first error in its log. If it runs, check"
    " the network.",
    silent=True,
    exited=True,
)
RECOVERING = _dead(
    "engine_dead",
    f"Tell vLLM how to recover, through its fault_tolerance routes. If that fails, {_RESTART}.",
    kill=Kill.OVERDUE,
)
ENGINE_DEAD = _dead(
    "engine_dead",
    f"The cause is the first error in its log: {_DIAGNOSE}. Then {_RESTART}.",
    kill=Kill.SOON,
    exited=True,
)
STARTUP_FAILED = _dead("startup_failed", f"Mend the first error in the log before starting it again: {_DIAGNOSE}.")
NEVER_STARTED = _dead("never_started", "Check the URL and read vLLM's log. If it still loads, raise startup_limit.")

_MEMBERS_OUT = "Start with what the failed replicas share. Each replica has an incident of its own, with evidence."
_TOO_FEW = "Bring replicas back. If the service is meant to be gone, run: vllm-watchdog retire {name}"
# A group is degraded while any replica serves, and dead when none does.
REPLICAS_OUT = Reason(State.DEGRADED, "replicas_out", CRITICAL, _MEMBERS_OUT, of_group=True)
ALL_REPLICAS_OUT = Reason(State.DEAD, "replicas_out", CRITICAL, _MEMBERS_OUT, of_group=True)
TOO_FEW_REPLICAS = Reason(State.DEGRADED, "too_few_replicas", CRITICAL, _TOO_FEW, of_group=True)
NO_REPLICAS = Reason(State.DEAD, "too_few_replicas", CRITICAL, _TOO_FEW, of_group=True)
SLOWER_VERSION = Reason(
    State.DEGRADED,
    "slow",
    WARNING,
    "Compare their flags, or roll back. If this speed is meant, run vllm-watchdog relearn on a new replica.",
    of_group=True,
)


def named(state: str, name: str) -> Reason | None:
    """Return the most severe reason with this state and name. A target's reason outranks a group's."""
    return next((row for row in reversed(GROUP_REASONS + REASONS) if (row.state, row.name) == (state, name)), None)
