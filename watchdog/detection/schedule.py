"""When to ask what: the fewest requests that still meet the deadlines."""

from collections.abc import Sequence

from .. import policy
from ..observations import CanarySent, Outcome
from . import thinning, turns
from .assessment import Plan
from .events import FOREVER, NEVER
from .facts import Facts
from .witnesses.canary import LARGE

RANKS_AT_ONCE = 4
SETBACKS = (Outcome.ODD, *policy.FAILURES, *policy.REFUSALS)
REFUSALS_PROVE = 3
ENOUGH_REQUESTS = 30  # of users, to tell their share of errors without more canaries
BACKUP_AFTER = 1.5
SEEN_LATE = 1  # progress is about this old when a reading shows it
RIDES_WITHIN = 2  # a canary that is due this shortly before a read goes with it, and saves a read of its own
REPLACE_SPACING = 60
LONGEST_FLIGHT = 300
ERRORS_FOLLOWED_FOR = 45
ERRORS_AWAITED_FOR = 10  # by a check, of a server that has had some
DOUBT_AFTER = 1.5
QUICK_RETRY = 1.1  # while it does not answer
QUICK_TRIES = 10
SLOW_RETRY = 5  # after those
CORRUPTION_CHECKED_WITHIN = 10
WRONG_ANSWER_RETRY = 8
SHORTEST_WAIT = 0.25


def plan(ranks: Sequence[Facts], *, thin: bool) -> Plan:
    """`thin` says that no user has come for a while."""
    first = ranks[0]
    reach = first.server.reach
    period = thinning.period(first.limits) if thin else first.limits.interval
    if reach.trouble:
        wait = min(period, QUICK_RETRY if reach.faults < QUICK_TRIES else SLOW_RETRY)
        return Plan(
            (), health=False, pause=False, processes=reach.served, wait=wait, period=period, idle_rate=_idle_rate(ranks)
        )
    canaries, next_at = _canaries(ranks, first.now + period, thin=thin)
    if first.server.models:
        canaries, next_at = turns.share(first, canaries, next_at)
    rests = first.server.pause.rest is not None
    loads = first.server.health.loading_since is not None and first.moved_at == NEVER
    in_doubt = any(_in_doubt(f, thin=thin) for f in ranks)
    health = rests or loads or first.server.health.failing_since is not None or in_doubt
    return Plan(
        canaries=canaries,
        health=health,
        # A pause must be heard of early, since the routes say nothing during the weight update that follows.
        pause=thin or any(f.resting for f in ranks) or (health and (rests or any(f.owed for f in ranks))),
        processes=any(f.stalled_since is not None and f.now - f.stalled_since >= _doubt(f) for f in ranks),
        wait=max(min(SHORTEST_WAIT, period), next_at - first.now),
        period=period,
        idle_rate=_idle_rate(ranks),
    )


def _idle_rate(ranks: Sequence[Facts]) -> float:
    f = ranks[0]
    if not f.scene.sends_canaries:
        return 0
    if f.profile.leave_idle:
        return 1 / (turns.gateway_spacing(f) if f.server.gateway else f.profile.leave_idle)
    if thinning.applies(ranks):
        return len(ranks) / (f.limits.canary_busy_interval if f.server.visitors.counted else thinning.period(f.limits))
    return min(len(ranks), RANKS_AT_ONCE) / f.limits.canary_idle_interval


def _canaries(ranks: Sequence[Facts], next_at: float, *, thin: bool) -> tuple[tuple[CanarySent, ...], float]:
    """Return the canaries that are due, and when to read the metrics next, which is at `next_at` or earlier."""
    now, limits = ranks[0].now, ranks[0].limits
    room = RANKS_AT_ONCE
    if len(ranks) > RANKS_AT_ONCE:
        room = max(0, room - sum(f.rank.canary.sent_at > now - limits.canary_idle_interval for f in ranks))
    due: list[CanarySent] = []
    for f in sorted(ranks, key=lambda f: (not f.owed, f.rank.canary.sent_at)):
        at, backup_at = _canary_due(f, thin=thin), _backup_due(f)
        if at <= now and len(due) < room:
            due.append(_canary(f, ranks, backup=False))
        elif at > now and backup_at <= now:
            due.append(_canary(f, ranks, backup=True))
        if not f.flowing and not thin:  # a thin canary waits for the next read
            next_at = min(next_at, at if room else FOREVER, backup_at, _next_deadline(f))
    return tuple(due), next_at


def _doubt(f: Facts) -> float:
    """An error is suspect at once, as the server may be about to exit and take the evidence with it."""
    return 0 if f.rank.canary.failures else DOUBT_AFTER


def _canary(f: Facts, ranks: Sequence[Facts], *, backup: bool) -> CanarySent:
    """The aim is a place among this server's own ranks: under hybrid load balancing, rank 4 may be its first."""
    aimed = len(ranks) > 1 and all(rank.name.isdigit() for rank in ranks)
    aim = sum(int(rank.name) < int(f.name) for rank in ranks) if aimed else None
    confirming = f.rank.canary.needs_confirming
    if not backup and not f.rank.canary.flying and _question_due(f) <= f.now:
        return CanarySent(f.now, f.name, f.scene.answer_tokens + f.rank.answer.thought, aim=aim, question=True)
    return CanarySent(f.now, f.name, LARGE if confirming else f.rank.canary.size, confirming, aim, backup)


def _canary_due(f: Facts, *, thin: bool) -> float:
    canary, last = f.rank.canary, f.rank.canary.last
    draining = f.now < f.server.pause.draining_until
    if not f.scene.sends_canaries or f.server.reach.answered_at == NEVER or draining or f.resting:
        return FOREVER
    if canary.flying:
        return _replacement_due(f, canary.flying)
    if last is None:
        return f.now
    dead_once = last.outcome is Outcome.ENGINE_DEAD and canary.failures == 1
    odd_once = last.outcome is Outcome.ODD and canary.garbage_since is None
    engine_is_back = last.outcome in policy.REFUSALS and f.reading and f.server.reach.blind_at >= canary.sent_at
    set_anew = last.outcome in policy.REFUSALS and canary.cut_off  # a reload may have mended the key or the model
    if dead_once or odd_once or engine_is_back or set_anew:
        return f.now
    if last.outcome in SETBACKS:
        ours_alone = last.adapter or canary.beside_users
        repeats = 0 if f.server.gateway else max(0, canary.refusals - REFUSALS_PROVE + 1)  # there it may be an outage
        setback = policy.Setback(last.outcome, last.requests, _proved(f), ours_alone, repeats)
        idle_interval = f.profile.leave_idle or f.limits.canary_idle_interval
        return last.at + policy.retry_after(setback, idle_interval, f.limits.canary_busy_interval)
    return _routine_due(f, last.at, thin=thin)


def _replacement_due(f: Facts, flying: CanarySent) -> float:
    """When the one in flight is given up for lost."""
    canary = f.rank.canary
    if canary.cut_off and not f.flowing:
        return f.now
    if f.queue_unseen and f.quiet < f.hung_limit:  # another would join the queue at its end
        return FOREVER
    # While others are served and nothing waits, it is not in the queue. In a prefill the gauges lag by a step.
    gauges_lag = f.step and f.moved_at - flying.at < REPLACE_SPACING
    overtaken = f.flowing and not gauges_lag and not canary.streaming and f.reading and not f.reading.waiting
    waits_since = flying.at if overtaken else max(flying.at, f.moved_at)
    lost_at = waits_since + f.limits.canary_lost_after + f.server.reach.reply_delay
    if canary.streaming:  # it reached the engine, so only a broken connection could lose it
        lost_at += f.limits.hung_after
    return max(canary.replaced_at + REPLACE_SPACING, min(lost_at, flying.at + LONGEST_FLIGHT))


def _routine_due(f: Facts, last_at: float, *, thin: bool) -> float:
    if f.profile.leave_idle and not f.flowing:
        return max(last_at, f.used_at) + f.profile.leave_idle
    when_idle = f.rank.canary.sent_at + thinning.canary_spacing(f) - SEEN_LATE if thin else _idle_due(f, last_at)
    if f.rank.progress.corrupted_at > last_at:
        return min(when_idle, last_at + CORRUPTION_CHECKED_WITHIN)
    late = f.rank.first_token
    if _errors_need_counting(f) or (late and late.canary_seconds is None):
        return min(when_idle, last_at + policy.CONFIRM_AFTER)
    return min(FOREVER if f.flowing else when_idle, last_at + f.limits.canary_busy_interval, _question_due(f))


def _idle_due(f: Facts, last_at: float) -> float:
    """A canary that is due close to a read of the metrics is moved to it, since it needs a read of its own."""
    interval, idle_interval = f.limits.interval, f.limits.canary_idle_interval
    due = max(last_at, f.used_at - SEEN_LATE) + idle_interval
    if last_at <= f.used_at:
        return due
    last_read = f.rank.canary.sent_at - SHORTEST_WAIT
    if 0 < interval - idle_interval <= RIDES_WITHIN:
        return max(due, last_read + interval)
    if idle_interval % interval == 0:
        return max(due - SEEN_LATE, last_read + idle_interval)
    return due


def _errors_need_counting(f: Facts) -> bool:
    errors = f.server.errors
    if errors is None or errors.users.requests >= ENOUGH_REQUESTS:
        return False
    return f.now - max(errors.users.last_at, errors.canaries.last_at) < ERRORS_FOLLOWED_FOR


def _proved(f: Facts) -> bool:
    """Whether what the last canary got has lasted for long enough to be the verdict."""
    canary = f.rank.canary
    if canary.outcome in policy.REFUSALS:
        return canary.refusals >= REFUSALS_PROVE
    if canary.outcome is Outcome.FAILED:
        return canary.keeps_failing(f.limits)
    return True


def _question_due(f: Facts) -> float:
    answer = f.rank.answer
    if not f.scene.answer_tokens or f.rank.canary.outcome is not Outcome.PASSED or f.rank.canary.needs_confirming:
        return FOREVER
    if answer.undecided or (answer.wrong and not answer.keeps_failing):
        return f.now
    return answer.asked_at + min(f.limits.canary_busy_interval / 2, WRONG_ANSWER_RETRY if answer.wrong else FOREVER)


def _backup_due(f: Facts) -> float:
    """If an unanswered canary is the only sign of a hang, a second is sent, in case the first was lost."""
    if f.rank.canary.flying and f.server.gateway and f.owed_since is not None:  # the next may reach another engine
        return max(f.rank.canary.sent_at, f.rank.canary.backup_at) + f.profile.leave_idle
    if (
        not f.rank.canary.flying
        or f.owed_since is None
        or f.rank.canary.backup_at >= max(f.owed_since, f.rank.canary.sent_at)
    ):
        return FOREVER
    if f.queue_unseen:
        return f.rank.canary.sent_at + f.limits.one_witness_hung_after / 2
    if "metrics" in f.owed or f.warming_up or f.reading is None or f.quiet >= f.hung_limit:
        return FOREVER
    usual = (f.rank.canary.last and f.rank.canary.last.first_token_after) or 0
    return max(f.owed_since, f.rank.canary.sent_at) + max(BACKUP_AFTER, min(2 * usual, f.limits.stall_after))


def _next_deadline(f: Facts) -> float:
    if f.owed_since is None:
        return FOREVER
    ahead = [limit - f.quiet for limit in (f.stall_limit, f.hung_limit) if limit > f.quiet]
    return max(f.looked_at, f.owed_since) + min(ahead, default=FOREVER) + 0.01


def _in_doubt(f: Facts, *, thin: bool) -> bool:
    """Whether something is amiss that the health routes or the sleep routes might explain."""
    waits = f.owed_since is not None and f.now - f.owed_since >= DOUBT_AFTER
    set_back = f.rank.canary.outcome in SETBACKS and (not thin or f.server.visitors.present)
    return not f.flowing and (waits or set_back or not f.scene.sends_canaries or f.rank.progress.unreached)


def settled(f: Facts) -> bool:
    """Whether the witnesses have had the time to show a fault of this rank."""
    canary, progress, errors = f.rank.canary, f.rank.progress, f.server.errors
    if f.server.reach.trouble or canary.failures or canary.needs_confirming or f.rank.step_time.slow_since is not None:
        return False
    if errors and (errors.users.errors or errors.canaries.errors):
        return False
    if errors and errors.ever and f.now - f.scene.began < ERRORS_AWAITED_FOR:
        return False
    if f.scene.answer_tokens and f.rank.answer.right_at == NEVER and canary.outcome not in SETBACKS:
        return not f.scene.sends_canaries
    # Users' tokens prove it as well as a canary that waits behind them; a queue needs time to show whether it moves.
    if f.now - f.scene.began > f.limits.queue_long_after + f.limits.interval and f.flowing:
        return True
    if progress.queued_since is not None or (f.owed and not f.flowing):
        return False
    if canary.outcome in SETBACKS or not f.scene.sends_canaries:
        return f.server.health.last is not None or f.now - f.scene.began > f.limits.stall_after
    return not f.scene.unanswered if progress.unreached else canary.last is not None and f.moved_at > NEVER
