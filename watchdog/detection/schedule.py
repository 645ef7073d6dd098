"""When to ask what: the fewest requests that still meet the deadlines."""

from collections.abc import Sequence

from .. import policy
from ..observations import CanarySent, Outcome
from .assessment import Plan
from .facts import Facts
from .meter import NEVER
from .witnesses.answer import WRONG_IN_A_ROW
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
QUICK_RETRY, QUICK_TRIES = 1.1, 10  # while it does not answer
SHORTEST_WAIT = 0.25
FOREVER = -NEVER


def plan(ranks: Sequence[Facts]) -> Plan:
    first = ranks[0]
    now, limits, reach = first.now, first.limits, first.reach
    if reach.trouble:
        return Plan(
            (), False, False, reach.served, min(limits.interval, QUICK_RETRY if reach.faults < QUICK_TRIES else 5)
        )
    turns = RANKS_AT_ONCE
    if len(ranks) > RANKS_AT_ONCE:
        turns = max(0, turns - sum(f.canary.sent_at > now - limits.canary_idle_interval for f in ranks))
    due: list[CanarySent] = []
    until = now + limits.interval
    for f in sorted(ranks, key=lambda f: (not f.owed, f.canary.sent_at)):
        at, backup_at = _canary_due(f), _backup_due(f)
        if backup_at <= now < at or (at <= now and len(due) < turns):
            due.append(_canary(f, ranks, backup=now < at))
        if not f.flowing:
            until = min(until, at if turns else FOREVER, backup_at, _next_deadline(f))
    stopped = first.pause.rest is not None
    loads = first.health.loading_since is not None and first.moved_at == NEVER
    health = stopped or loads or first.health.failing_since is not None or any(map(_in_doubt, ranks))
    pause = health and (stopped or any(f.owed for f in ranks))
    suspected = any(f.stalled_since is not None and now - f.stalled_since >= _doubt(f) for f in ranks)
    return Plan(tuple(due), health, pause, suspected, max(min(SHORTEST_WAIT, limits.interval), until - now))


def _doubt(f: Facts) -> float:
    """An error is suspect at once, as the server may be about to exit and take the evidence with it."""
    return 0 if f.canary.failures else DOUBT_AFTER


def _canary(f: Facts, ranks: Sequence[Facts], *, backup: bool) -> CanarySent:
    """The aim is a place among this server's own ranks: under hybrid load balancing, rank 4 may be its first."""
    aimed = len(ranks) > 1 and all(rank.name.isdigit() for rank in ranks)
    aim = sum(int(rank.name) < int(f.name) for rank in ranks) if aimed else None
    confirming = f.canary.needs_confirming
    if not backup and not f.canary.flying and _question_due(f) <= f.now:
        return CanarySent(f.now, f.name, f.server.memory.answer_tokens + f.rank.answer.thought, aim=aim, question=True)
    return CanarySent(f.now, f.name, LARGE if confirming else f.canary.size, confirming, aim, backup)


def _canary_due(f: Facts) -> float:
    limits, canary, last = f.limits, f.canary, f.canary.last
    if not f.scene.sends_canaries or f.reach.answered_at == NEVER or f.now < f.pause.draining_until or f.resting:
        return FOREVER
    if canary.flying:
        if canary.cut_off and not f.flowing:
            return f.now
        if f.queue_unseen and f.quiet < f.hung_limit:  # another would join the queue at its end
            return FOREVER
        # While others are served and nothing waits, it is not in the queue. In a prefill the gauges lag by a step.
        lagging = f.step and f.moved_at - canary.flying.at < REPLACE_SPACING
        overtaken = f.flowing and not lagging and not canary.streaming and f.reading and not f.reading.waiting
        lost = max(canary.flying.at, NEVER if overtaken else f.moved_at) + limits.canary_lost_after + f.reach.slack
        lost += limits.hung_after * canary.streaming  # it reached the engine, so only a broken connection could lose it
        return max(canary.replaced_at + REPLACE_SPACING, min(lost, canary.flying.at + LONGEST_FLIGHT))
    dead_once = canary.outcome is Outcome.ENGINE_DEAD and canary.failures == 1
    if last is None or dead_once or (last.outcome is Outcome.ODD and canary.garbage_since is None):
        return f.now
    if last.outcome in SETBACKS:
        setback = policy.Setback(last.outcome, last.requests, _proved(f), last.adapter or canary.beside_users)
        idle_interval = f.kind.leave_idle or limits.canary_idle_interval
        return last.at + policy.retry_after(setback, idle_interval, limits.canary_busy_interval)
    if f.kind.leave_idle and not f.flowing:
        return max(last.at, f.used_at) + f.kind.leave_idle
    idle = max(last.at, f.used_at - SEEN_LATE) + limits.canary_idle_interval
    if last.at > f.used_at and 0 < limits.interval - limits.canary_idle_interval <= RIDES_WITHIN:
        idle = max(idle, canary.sent_at + limits.interval - SHORTEST_WAIT)
    elif last.at > f.used_at and not limits.canary_idle_interval % limits.interval:  # or shortly after one
        idle = max(idle - SEEN_LATE, canary.sent_at + limits.canary_idle_interval - SHORTEST_WAIT)
    if f.progress.corrupted_at > last.at:
        return min(idle, last.at + 10)
    users, canaries = f.server.errors.users, f.server.errors.canaries
    if f.now - max(users.last_at, canaries.last_at) < ERRORS_FOLLOWED_FOR and users.requests < ENOUGH_REQUESTS:
        return min(idle, last.at + policy.CONFIRM_AFTER)
    return min(FOREVER if f.flowing else idle, last.at + limits.canary_busy_interval, _question_due(f))


def _proved(f: Facts) -> bool:
    """Whether what the last canary got has lasted for long enough to be the verdict."""
    canary = f.canary
    if canary.outcome in policy.REFUSALS:
        return canary.refusals >= REFUSALS_PROVE
    if canary.outcome is Outcome.FAILED:
        return canary.keeps_failing(f.limits)
    return True


def _question_due(f: Facts) -> float:
    answer = f.rank.answer
    if not f.server.memory.answer_tokens or f.canary.outcome is not Outcome.PASSED or f.canary.needs_confirming:
        return FOREVER
    if answer.undecided or 0 < answer.wrong < WRONG_IN_A_ROW:
        return f.now
    return answer.asked_at + min(f.limits.canary_busy_interval / 2, 8 if answer.wrong else FOREVER)


def _backup_due(f: Facts) -> float:
    """Where one canary is the only sign of a hang, a second goes beside it. Else its loss would count as stillness."""
    if not f.canary.flying or f.owed_since is None or f.canary.backup_at >= max(f.owed_since, f.canary.sent_at):
        return FOREVER
    if f.queue_unseen:
        return f.canary.sent_at + f.limits.one_witness_hung_after / 2
    if "metrics" in f.owed or f.warming_up or f.reading is None or f.quiet >= f.hung_limit:
        return FOREVER
    usual = (f.canary.last and f.canary.last.first_token_after) or 0
    return max(f.owed_since, f.canary.sent_at) + max(BACKUP_AFTER, min(2 * usual, f.limits.stall_after))


def _next_deadline(f: Facts) -> float:
    if f.owed_since is None:
        return FOREVER
    ahead = [limit - f.quiet for limit in (f.stall_limit, f.hung_limit) if limit > f.quiet]
    return max(f.looked_at, f.owed_since) + min(ahead, default=FOREVER) + 0.01


def _in_doubt(f: Facts) -> bool:
    """Whether something is amiss that the health routes or the sleep routes might explain."""
    waits = f.owed_since is not None and f.now - f.owed_since >= DOUBT_AFTER
    return not f.flowing and (
        waits or not f.scene.sends_canaries or f.canary.outcome in SETBACKS or f.progress.unreached
    )


def settled(f: Facts) -> bool:
    """Whether the witnesses have had the time to show a fault of this rank."""
    canary, progress = f.canary, f.progress
    if f.reach.trouble or canary.failures or canary.needs_confirming or f.pace.slow_since is not None:
        return False
    errors = f.server.errors
    if errors.users.errors or errors.canaries.errors or (errors.ever and f.now - f.scene.began < ERRORS_AWAITED_FOR):
        return False
    if f.server.memory.answer_tokens and f.rank.answer.right_at == NEVER and canary.outcome not in SETBACKS:
        return not f.scene.sends_canaries
    # Users' tokens prove it as well as a canary that waits behind them; a queue needs time to show whether it moves.
    if f.now - f.scene.began > f.limits.queue_long_after + f.limits.interval and f.flowing:
        return True
    if progress.queued_since is not None or (f.owed and not f.flowing):
        return False
    if canary.outcome in SETBACKS or not f.scene.sends_canaries:
        return f.health.last is not None or f.now - f.scene.began > f.limits.stall_after
    return not f.scene.unanswered if progress.unreached else canary.last is not None and f.moved_at > NEVER
