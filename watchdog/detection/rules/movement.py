"""Whether its work moves."""

from ...observations import Outcome
from ...text import count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..facts import Facts
from ..meter import NEVER
from .inside import about

REJECTION_MEMORY = 15
THRASHING_AFTER = 20


def _no_progress(f: Facts, meaning: r.Reason) -> Verdict:
    signs = [
        f.load,
        "a long step of a prefill looks the same" * (f.kind.prefill == "blocks" and meaning is r.STALLED),
        "a test request is unanswered" * ("canary" in f.owed),
        "/health_generate gets no answer from it" * ("health_generate" in f.owed),
        "without engine metrics, a long queue looks the same" * (f.reading is None and "health_generate" not in f.owed),
    ]
    summary = f"No progress for {duration(f.quiet)}: {'; '.join(filter(None, signs))}. {about(f)}".strip()
    if f.owed_since is not None and f.compiled_at >= f.owed_since + f.limits.compile_limit:
        summary += f" Before that it compiled for {duration(f.limits.compile_limit)}, which is the limit."
    numbers = {"seconds_without_progress": f.quiet, "hung_after_seconds": f.hung_limit}
    witnesses = tuple(dict.fromkeys([*f.owed, *["metrics"] * bool(f.reading), *["process"] * f.proved]))
    return f.verdict(meaning, summary, f.looked_at - f.quiet, **numbers)._replace(witnesses=witnesses)


def hung(f: Facts) -> Verdict | None:
    overdue = f.quiet and f.quiet >= f.hung_limit and not (f.reach.traceless and "canary" not in f.owed)
    return _no_progress(f, r.HUNG) if overdue or (f.proved and f.owed) else None


def unanswered(f: Facts) -> Verdict | None:
    waits = f.queue_unseen and f.quiet >= f.limits.one_witness_hung_after and not f.warming_up
    return _no_progress(f, r.UNANSWERED) if waits else None


def long_step(f: Facts) -> Verdict | None:
    if f.kind.prefill != "blocks" or f.owed_since is None or f.quiet < f.stall_limit or not f.reading:
        return None
    idle = f.server.processes.idle_for(f.owed_since)
    if idle is None or idle > f.limits.stall_after:
        return None
    summary = f"At work on one step for {duration(f.quiet)}, as in a long prefill; {f.load}."
    return f.verdict(r.PREFILLING, summary, step_seconds=f.quiet)


def stalled(f: Facts) -> Verdict | None:
    return _no_progress(f, r.STALLED) if f.quiet and f.quiet >= f.stall_limit and not f.warming_up else None


def crawling(f: Facts) -> Verdict | None:
    since = f.pace.slow_since
    if since is None or not f.reading or (step := f.pace.crawl_step(f.quiet, f.limits)) is None:
        return None
    if not f.kind.is_vllm or f.kind.lag:  # their pages cannot tell a slow step from a prefill, or from a late page
        return None
    if f.scene.prefilled_at > max(f.pace.prefilled_at, f.now - f.limits.crawl_after):
        return None  # another rank's prefill sets the pace
    if max(f.server.processes.compiled_at.values(), default=NEVER) > f.now - f.limits.crawl_after:
        return None
    summary = f"Crawling for {duration(f.now - since)}: one decode step about every {duration(step)}; {f.load}."
    return f.verdict(r.CRAWLING, summary, since, step_seconds=step)


def queue_stuck(f: Facts) -> Verdict | None:
    if f.queued_since is None or not f.reading or f.progress.unreached or not f.kind.is_vllm:
        return None
    since = max(f.queued_since, f.used_at)
    if min(f.canary.passed_at, f.progress.read_at) - since < f.limits.queue_stuck_after:
        return None
    summary = f"Test requests pass, but queued work has not started for {duration(f.now - since)}: {f.load}."
    return f.verdict(r.QUEUE_STUCK, summary, since, queued_seconds=f.now - since)


def saturated(f: Facts) -> Verdict | None:
    last, since = f.canary.last, f.queued_since
    full = f.reading and f.now - f.progress.rejected_at < REJECTION_MEMORY
    if last and last.outcome in (Outcome.BUSY, Outcome.THROTTLED):
        full = full or since is not None or not f.flowing or f.now - last.at < REJECTION_MEMORY
    if not full and (since is None or not f.reading or f.used_at < since):
        return None
    rate = f"{f.progress.tokens_per_second:,.0f} {f.kind.unit}/s, {f.load}" if f.reading else "no engine metrics"
    if full or since is None:
        return f.verdict(r.QUEUE_FULL, f"Refusing new requests as too many: {rate}.")
    if f.progress.read_at - since < f.limits.queue_long_after:
        return None
    summary = f"Requests have queued for {duration(f.now - since)} while it works: {rate}."
    return f.verdict(r.QUEUE_LONG, summary, since, queued_seconds=f.now - since)


def warming_up(f: Facts) -> Verdict | None:
    tested = f.scene.sends_canaries and f.http
    if f.moved_at > NEVER or f.progress.unreached or not (tested or (f.warming_up and f.owed)):
        return None
    if any(rank.progress.moved_at > NEVER for rank in f.scene.ranks.values()):  # the others serve, so it is ready
        return f.verdict(r.IDLE, "This rank has not been seen to work yet.")
    summary = f"HTTP answers; waiting for a first token ({duration(f.quiet)} so far)."
    return f.verdict(r.WARMING_UP, summary, f.owed_since, seconds_without_progress=f.quiet)


def healthy(f: Facts) -> Verdict:
    reading, rate = f.reading, f.progress.tokens_per_second
    if reading and f.pace.prefill_step is not None and not rate and reading.kv_usage:
        summary = f"Reading a long prompt: KV cache at {reading.kv_usage:.0%} and rising; {f.load}."
        return f.verdict(r.PREFILLING, summary, step_seconds=f.step)
    if reading and (f.flowing or f.progress.read_at - f.used_at < f.limits.stall_after + f.kind.lag):
        work = f"{rate:,.1f} {f.kind.unit}/s" if reading.generation_tokens else "prompts"
        return f.verdict(r.SERVING, f"Serving {work}; {f.load}.")
    if not f.http:
        return f.verdict(r.IDLE, "Nothing in the log shows a fault.")
    if reading is None and f.scene.passive:
        return f.verdict(r.IDLE, "It answers. Whether its model works cannot be seen.")
    if reading is None:
        return f.verdict(r.IDLE, "Test requests pass; there are no engine metrics to show traffic.")
    passes = f.canary.outcome is Outcome.PASSED and not f.progress.unreached
    return f.verdict(r.IDLE, f"No traffic, and {'test requests pass' if passes else 'no test request vouches for it'}.")


def preempting(f: Facts) -> Verdict | None:
    run, since = f.rank.preemption, f.rank.preemption.since
    if since is None or not f.reading or run.last_at - since < THRASHING_AFTER:
        return None
    if run.count < max(5, min(run.admitted / 10, (run.last_at - since) / 2)):  # one request in ten, or one in 2 s
        return None
    summary = (
        f"The KV cache is too small for its load: {count(run.count, 'request')} thrown out of it in"
        f" {duration(f.now - since)}, to be computed again; {f.load}."
    )
    return f.verdict(r.PREEMPTING, summary, since, preemptions=run.count)
