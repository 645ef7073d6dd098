"""Probes thin out while no user comes, so that a server's log and latency histograms stay its users'.

A user who runs into a hang must still cause a page within 40 s. So the server is read every few seconds, and gets a
canary with each read, unless its open connections show that nobody is there.
"""

from collections.abc import Sequence

from .. import policy
from ..config import Thresholds
from ..observations import Outcome
from .assessment import Verdict
from .facts import Facts
from .reasons import State

MOST_RANKS = 4  # more take turns, and so each gets fewer canaries already
_CALM = (State.HEALTHY, State.SLEEPING, State.MISCONFIGURED)
_SETTLED_OUTCOMES = (None, Outcome.PASSED, Outcome.THROTTLED, *policy.REFUSALS)
_DEFAULTS = Thresholds()


def applies(ranks: Sequence[Facts]) -> bool:
    """Whether probes may thin out. They may not if the user has set the pace, or if canaries have their own."""
    f = ranks[0]
    paced_by_user = (
        f.limits.canary_idle_interval != _DEFAULTS.canary_idle_interval or f.limits.interval < _DEFAULTS.interval
    )
    own_pace = f.server.models or f.profile.gateway or (f.profile.leave_idle and f.reading)
    return not paced_by_user and not own_pace and len(ranks) <= MOST_RANKS


def is_thin(ranks: Sequence[Facts], verdict: Verdict, alert_since: float) -> bool:
    """`alert_since` is when its process began, or when a peer last failed."""
    server = ranks[0].server
    stirred_at = max(
        alert_since,
        server.pause.ended_at,
        *server.visitors.replied_at,
        *(f.used_at for f in ranks),
    )
    if ranks[0].now - stirred_at < policy.UNUSED_FOR or verdict.state not in _CALM:
        return False
    alarmed = server.log.fatal or server.health.failing_since is not None
    return applies(ranks) and not alarmed and all(map(_is_calm, ranks))


def _is_calm(f: Facts) -> bool:
    has_work = f.owed or (f.reading and f.reading.load and not f.resting)
    canary = f.rank.canary
    return not (has_work or canary.lagged or f.rank.progress.unreached) and canary.outcome in _SETTLED_OUTCOMES


def period(limits: Thresholds) -> float:
    return max(policy.THIN_PERIOD, limits.interval)


def canary_spacing(f: Facts) -> float:
    """Zero means a canary with each read."""
    visitors = f.server.visitors
    nobody_waits = visitors.counted and not visitors.present
    return f.limits.canary_busy_interval if nobody_waits else 0
