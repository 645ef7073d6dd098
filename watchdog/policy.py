"""What the watchdog may send to a server: whether any canary, for which model, on which routes, and how often.

Users must get the same service with the watchdog as without it. Every canary of `run` and `check` passes these rules.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .observations import CanaryEnded, Outcome
from .servers import Profile

ROLES = ("prefill", "decode")
REFUSALS = (Outcome.UNAUTHORIZED, Outcome.UNKNOWN_MODEL, Outcome.BAD_ENDPOINT)
FAILURES = (Outcome.FAILED, Outcome.ENGINE_DEAD)

# Whether any canary is safe.

MOST_DEATHS = 2
DIED = "it died twice right after a canary (a test request)"
DIED_NOTICE = (
    "The server died twice right after a canary (a test request), so it gets no more until its version changes or you"
    " run vllm-watchdog relearn."
)
# It reads the peer's address out of the request's id in the forward pass, and raises there for any other id.
_DEADLY_CONNECTOR = "P2pNcclConnector"


@dataclass(slots=True)
class Setup:
    """What has been found out about one server, beyond its kind."""

    role: str = ""
    connector: str = ""  # for KV transfers, as its command line names it
    switches_roles: bool = False  # so the role that it has now may end at any moment
    nameless: bool = False  # a gateway that lists no real name, and refused a request without one


def connector_in(command: str) -> str:
    names = re.findall(r"\w{1,40}Connector\w{0,4}", command) if "Connector" in command else []
    return _DEADLY_CONNECTOR if _DEADLY_CONNECTOR in names else next(iter(names), "")


def hazard(profile: Profile, setup: Setup) -> str:
    """Why no canary may be sent to this server. Empty if one may."""
    if profile.passive:
        return profile.passive
    if setup.connector == _DEADLY_CONNECTOR:
        return f"under {_DEADLY_CONNECTOR}, a request that did not come through the proxy kills the engine"
    if profile.role_label and setup.role in ROLES:
        return f"a {setup.role} worker takes requests only from its router, and any other may kill it"
    if setup.switches_roles:
        return "it switches between prefill and decode, and takes requests only from its router"
    if setup.nameless:
        return "it does not say which model it serves, so set model"
    return ""


NO_WATCHED_MODEL = (
    "it is not known to route any model to a watched engine, and its other models may cost money; watch its engines,"
    " give it a key that may list its models, or name one in models"
)


def passive_notice(why: str, *, has_metrics: bool) -> str:
    unseen = (
        "Garbage output is not seen, and a hang only once users' requests are stuck in it."
        if has_metrics
        else "Only its death or silence is seen, and not a hang or garbage output behind a server that answers."
    )
    return f"Watched passively, without canaries: {why}. {unseen}"


# For which model, and on which routes.

PLACEHOLDER = "unknown"  # what sglang-router lists for workers that it could not ask
NO_NAME = ""  # vLLM serves such a request with its base model
STANDARD_ROUTES = 3
MOST_REFUSED = 4  # routers open a circuit breaker at 10 in a row, and there may be two watchdogs


def fixed_model(profile: Profile, setting: str | None) -> str:
    """The model to ask for whatever the server lists. Empty means the first base model that is loaded."""
    return setting or profile.model


def routes_to_try(profile: Profile, routes: Sequence[str], proven: str | None) -> list[str]:
    """The route that has worked comes first. A gateway is asked on no other, since each refusal may count there."""
    if proven and profile.is_gateway:
        return [proven]
    known_engine = profile.owners and not profile.is_gateway
    allowed = routes if known_engine else routes[:STANDARD_ROUTES]
    return sorted(allowed, key=lambda route: route != proven)


@dataclass(slots=True)
class RefusalBudget:
    """A router counts each refusal against the engine behind it. In a quiet spell ours alone could shut it out.

    So a gateway gets only a few requests in a row that it refuses, until what it serves changes.
    """

    _refused: int = 0
    _listed: tuple[str, ...] = ()

    def allows(self, profile: Profile, listed: Sequence[str]) -> bool:
        if tuple(listed) != self._listed:
            self._listed = tuple(listed)
            self.refill()
        return not profile.is_gateway or self._refused < MOST_REFUSED

    def spend(self, outcome: Outcome, *, proven: bool) -> None:
        """A 400 for a request that used to pass is the gateway's own, and users get it too."""
        gateways_own = proven and outcome is Outcome.BAD_ENDPOINT
        if outcome in REFUSALS and not gateways_own:
            self._refused += 1

    def refill(self) -> None:
        self._refused = 0


# The status does not tell a limit on this key from an outage: LiteLLM answers both with 429.
_NO_BACKEND = re.compile(r"(?i)no (\w+ )?(deployment|worker|backend|endpoint|upstream)|cooldown")
_LIMITED = re.compile(r"(?i)rate.?limit|too many requests|quota|budget|parallel request|\b[rt]pm\b")


def is_limit(end: CanaryEnded) -> bool:
    """Whether the gateway holds back only the watchdog's key, and so may serve everyone else."""
    said_so = end.outcome is not Outcome.BUSY and _LIMITED.search(end.detail) and not _NO_BACKEND.search(end.detail)
    return bool(said_so) or end.outcome is Outcome.UNAUTHORIZED


# How often.

UNUSED_FOR = 60  # without a user, after which probes thin out
THIN_PERIOD = 7  # between reads from then on. With `hung_after` and the wait for a second canary, it stays under 40 s
TURN_SPACING = 6  # between canaries for `models`, however many there are
IDLE_TURN_SPACING = 3
GATEWAY_ROUND = 120  # in which a gateway is asked for each of its models, as far as TURN_SPACING allows
TURN_PATIENCE = 20  # for the answer to one
CONFIRM_AFTER = 5  # while a failure is not proved yet
RECHECK_AFTER = 8  # once it is, so that a recovery shows within 10 s
# Longer than the time over which errors are added up, so that no other watchdog takes ours for users'.
RARELY = 120


class Setback(NamedTuple):
    """A canary that did not pass."""

    outcome: Outcome
    requests: int  # that it took, over all routes
    proved: bool  # it has lasted for long enough to be the verdict
    ours_alone: bool  # users were served meanwhile, or it asked for an adapter
    repeats: int = 0  # refusals in a row, from the one that proved them


def retry_after(setback: Setback, idle_interval: float, busy_interval: float) -> float:
    """Seconds until the next canary. Past its proof, a broken server never gets more requests than a sound one."""
    if setback.outcome in REFUSALS:
        each = busy_interval if setback.proved and setback.ours_alone else idle_interval
        backed_off = min(RARELY, idle_interval * 2 ** min(setback.repeats, 10))
        return max(RECHECK_AFTER, setback.requests * (max(each, backed_off) + 1))  # a sound canary takes some time too
    if not setback.proved:
        return CONFIRM_AFTER
    if setback.ours_alone and setback.outcome in FAILURES:
        return max(RARELY, busy_interval)
    return max(RECHECK_AFTER, idle_interval)
