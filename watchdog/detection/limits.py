"""How long pending work may stand still before a rank is stalled, and before it is hung."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .facts import Facts

LONGEST_BACKUP_DELAY = 1.75
STALE_MARGIN = 3  # seconds for a refresh of stale gauges to show


def stall_limit(f: "Facts") -> float:
    return min(max(f.limits.stall_after, 2 * f.step, f.profile.stale_for) + _lateness(f), hung_limit(f))


def hung_limit(f: "Facts") -> float:
    limit = max(_for_its_work(f), f.profile.stale_for and f.profile.stale_for + STALE_MARGIN)
    if f.owed_since is not None and "metrics" not in f.owed:  # the first canary may have been lost
        limit += min(max(0, f.rank.canary.backup_at - f.owed_since), LONGEST_BACKUP_DELAY)
    if f.computed_for:
        limit = max(limit, min(f.computed_for + f.limits.hung_after, f.limits.prefill_step_limit))
    if f.warming_up or (f.fresh and f.profile.prefill != "blocks"):
        limit = max(limit, f.limits.warmup_limit)
    return limit + _lateness(f)


def _lateness(f: "Facts") -> float:
    """Return by how many seconds the server's metrics may be behind."""
    return f.server.reach.reply_delay + f.profile.lag


def _for_its_work(f: "Facts") -> float:
    limits = f.limits
    sees_prefill = f.http and f.reading is not None and f.profile.prefill == "seen" and not f.server.reach.silent_steps
    limit = limits.hung_after if sees_prefill else max(limits.hung_after, limits.one_witness_hung_after)
    if f.queue_unseen:
        return max(limit, limits.unseen_queue_limit)
    if f.profile.prefill == "blocks":  # only its process tells a long step from a frozen one
        seen_idle = (f.processes_idle_for or 0) >= limits.hung_after / 2
        return limits.hung_after if seen_idle else max(limit, limits.prefill_step_limit)
    if f.step:  # the next step may be twice as long, or may compile
        next_step = f.step + max(f.step + limits.stall_after, limit)
        return max(limit, min(next_step, limits.prefill_step_limit))
    return limit
