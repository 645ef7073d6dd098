"""The step at which requests pile up while tokens still move. A queue is called load only if the rank is full."""

from ...observations import Outcome
from ...text import count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..facts import Facts

NEARLY_EMPTY = 0.3  # of the KV cache
NEARLY_FULL = 0.8
FEW_SLOTS = 3  # hardly any server is limited to so few
# In units of `queue_stuck_after`, how long no request may be admitted, or end.
WITH_FREE_SLOTS = 2
WITH_FEW_SLOTS = 3.3
WITHOUT_AN_END = 4.5
WITHOUT_A_PAST = 15  # where no request has ever ended, as in the first wave of a batch job
USUAL_TIMES = 3  # the length of a usual request, if that is longer
QUEUED_FOR = 20
REJECTION_MEMORY = 15
THRASHING_AFTER = 20


def piled_up(f: Facts) -> Verdict | None:
    if not f.reading or not f.reading.waiting or f.rank.progress.unreached:
        return None
    return _overtaken(f) or _not_admitting(f) or _not_finishing(f)


def _overtaken(f: Facts) -> Verdict | None:
    if f.queued_since is None or not f.profile.counts_steps:
        return None
    since = max(f.queued_since, f.used_at)
    if min(f.rank.canary.passed_at, f.rank.progress.read_at) - since < f.limits.queue_stuck_after:
        return None
    summary = f"Test requests pass, but queued work has not started for {duration(f.now - since)}: {f.load}."
    return f.verdict(r.QUEUE_STUCK, summary + _what_they_lack(f), since, queued_seconds=f.now - since)


def _can_be_followed(f: Facts) -> bool:
    """Whether users wait for room while the rank decodes, and its page shows each admission."""
    since, reading = f.rank.requests.waiting_since, f.reading
    if since is None or reading is None or reading.first_tokens is None or reading.kv_usage is None:
        return False
    return f.rank.progress.read_at - since >= QUEUED_FOR and bool(reading.running) and f.quiet < f.stall_limit


def _patience(f: Facts, units: float) -> float:
    """`units` holds where users' requests have been seen to end. A page that lags cannot tell those from canaries."""
    usual = f.rank.requests.usual_seconds
    if not usual or f.profile.lag:
        units = WITHOUT_A_PAST
    return max(units * f.limits.queue_stuck_after, USUAL_TIMES * (usual or 0))


def _not_admitting(f: Facts) -> Verdict | None:
    """The older requests may fill the cache as they run on, which does not explain why none was admitted before."""
    requests, reading = f.rank.requests, f.reading
    if not _can_be_followed(f) or not reading or requests.least_kv_usage >= NEARLY_EMPTY or f.rank.preemption:
        return None
    if reading.running < requests.most_running - 1:  # the most may include a canary
        patience = WITH_FREE_SLOTS * f.limits.queue_stuck_after
    elif reading.running <= FEW_SLOTS and not requests.limit_is_known:
        patience = _patience(f, WITH_FEW_SLOTS)
    else:
        return None
    since = max(requests.waiting_since or 0, requests.admitted_at, f.rank.step_time.prefilled_at)
    if f.rank.progress.read_at - since < patience:
        return None
    summary = (
        f"Requests wait, and none has been admitted for {duration(f.now - since)}, though the KV cache was only"
        f" {requests.least_kv_usage:.0%} full: {f.load}. The tokens that still come are those of older requests."
    )
    return f.verdict(r.NOT_ADMITTING, summary, since, queued_seconds=f.now - since)


def _not_finishing(f: Facts) -> Verdict | None:
    requests = f.rank.requests
    since = max(requests.ended_at, f.rank.step_time.prefilled_at)
    patience = _patience(f, WITHOUT_AN_END)
    if not _can_be_followed(f) or f.rank.progress.read_at - since < patience:
        return None
    usual = f" A request usually takes {duration(requests.usual_seconds)}." if requests.usual_seconds else ""
    summary = f"Tokens move, but no request has ended for {duration(f.now - since)}, and others wait: {f.load}.{usual}"
    return f.verdict(r.NOT_FINISHING, summary, since, unfinished_seconds=f.now - since)


def deferred(f: Facts) -> Verdict | None:
    since, stuck = f.rank.requests.deferred_since, f.rank.requests.deferred
    if since is None or not f.reading or f.now - since < WITH_FREE_SLOTS * f.limits.queue_stuck_after:
        return None
    summary = f"At least {count(stuck, 'request')} do not get started, while others are served: {f.load}."
    return f.verdict(r.DEFERRED, summary + _what_they_lack(f), since, deferred=stuck)


def _what_they_lack(f: Facts) -> str:
    if not f.reading or not f.reading.deferred:
        return ""
    return f" Of those, {f.reading.deferred:,.0f} are deferred: they wait for a grammar, a KV transfer or an adapter."


def preempting(f: Facts) -> Verdict | None:
    run = f.rank.preemption
    if run is None or not f.reading or run.last_at - run.since < THRASHING_AFTER:
        return None
    often = min(run.admitted / 10, (run.last_at - run.since) / 2)  # one request in ten, or one in 2 s
    if run.preempted < max(5, often):
        return None
    summary = (
        f"The KV cache is too small for its load: {count(run.preempted, 'request')} thrown out of it in"
        f" {duration(f.now - run.since)}, to be computed again; {f.load}.{_speed_in_words(f)}"
    )
    return f.verdict(r.PREEMPTING, summary, run.since, preemptions=run.preempted)


def _is_full(f: Facts) -> bool:
    """Whether the KV cache, the slots or the prompts are seen to take all that the rank has."""
    requests, reading = f.rank.requests, f.reading
    if reading is None or reading.first_tokens is None or (reading.kv_usage or 0) >= NEARLY_FULL or f.step:
        return True
    at_its_limit = reading.running >= NEARLY_FULL * requests.most_running
    admits = f.now - requests.admitted_at < f.limits.queue_stuck_after
    return (at_its_limit and (admits or requests.limit_is_known)) or (admits and requests.prefill_bound)


def _rate(f: Facts) -> str:
    if f.reading is None:
        return "no engine metrics"
    return f"{f.rank.progress.tokens_per_second:,.0f} {f.profile.unit}/s, {f.load}"


def queue_full(f: Facts) -> Verdict | None:
    last = f.rank.canary.last
    refuses_users = f.reading and f.now - f.rank.progress.rejected_at < REJECTION_MEMORY
    refuses_canaries = False
    if last and last.outcome in (Outcome.BUSY, Outcome.THROTTLED):
        disproved = f.flowing and f.queued_since is None and f.now - last.at >= REJECTION_MEMORY
        refuses_canaries = not disproved
    if not refuses_users and not refuses_canaries:
        return None
    return f.verdict(r.QUEUE_FULL, f"Refusing new requests as too many: {_rate(f)}.{_speed_in_words(f)}")


def queue_long(f: Facts) -> Verdict | None:
    since = f.queued_since
    if since is None or not f.reading or f.used_at < since:
        return None
    if f.reading.deferred:  # those do not wait for room
        since = max(since, f.rank.requests.waiting_since or f.now)
    if f.rank.progress.read_at - since < f.limits.queue_long_after:
        return None
    lasted = f.now - f.rank.progress.queue_began
    summary = f"Requests have queued for {duration(lasted)} while it works: {_rate(f)}.{_speed_in_words(f)}"
    meaning = r.QUEUE_LONG_AND_SLOW if _is_slower(f) else r.QUEUE_LONG if _is_full(f) else r.QUEUE_LONG_WITH_ROOM
    return f.verdict(meaning, summary, since, queued_seconds=lasted)


def _is_slower(f: Facts) -> bool:
    return f.speed is not None and (f.speed.slowdown or 0) >= (1 + f.limits.slow_ratio) / 2


def _speed_in_words(f: Facts) -> str:
    """Whether it is overloaded or sick."""
    if f.speed is None:
        return ""
    if f.speed.slowdown is None or f.speed.load is None:
        return " The watchdog is still learning the engine's usual speed at this load."
    if _is_slower(f):
        return f" The engine is {f.speed.slowdown:.1f} times slower than usual for this work."
    amount = f"{f.speed.load:.1f} times" if f.speed.load >= 1.05 else "all"
    return f" The engine is working at its usual speed, with {amount} the load that it can serve."
