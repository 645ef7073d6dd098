"""Whether its work moves."""

from collections.abc import Iterator

from ...observations import Outcome
from ...text import count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..events import NEVER
from ..facts import Facts
from .inside import about
from .presence import restored_onset
from .quality import spell_of

REJECTION_MEMORY = 15
THRASHING_AFTER = 20


def _signs(f: Facts, meaning: r.Reason) -> Iterator[str]:
    if f.reading:
        yield f.load
    if f.profile.prefill == "blocks" and meaning is r.STALLED:
        yield "a long step of a prefill looks the same"
    elif f.fresh and meaning is r.STALLED:
        yield "it has served no user yet, so this may be a first compile or a long prefill"
    if "canary" in f.owed:
        yield "a test request is unanswered"
    if "health_generate" in f.owed:
        yield "/health_generate gets no answer from it"
    elif f.reading is None:
        yield "without engine metrics, a long queue looks the same"


def _no_progress(f: Facts, meaning: r.Reason) -> Verdict:
    onset = restored_onset(f, meaning, f.looked_at - f.quiet)
    lasted = f.looked_at - onset
    summary = f"No progress for {duration(lasted)}: {'; '.join(_signs(f, meaning))}. {about(f)}".strip()
    if f.owed_since is not None and f.compiled_at >= f.owed_since + f.limits.compile_limit:
        summary += f" Before that it compiled for {duration(f.limits.compile_limit)}, which is the limit."
    witnesses = list(f.owed)
    if f.reading and "metrics" not in witnesses:
        witnesses.append("metrics")
    if f.proved:
        witnesses.append("process")
    verdict = f.verdict(meaning, summary, onset, seconds_without_progress=lasted, hung_after_seconds=f.hung_limit)
    return verdict._replace(witnesses=tuple(witnesses))


def hung(f: Facts) -> Verdict | None:
    overdue = f.quiet and f.quiet >= f.hung_limit and not (f.server.reach.silent_steps and "canary" not in f.owed)
    if f.server.gateway and f.server.gateway.backends.held_up:
        return None
    return _no_progress(f, r.HUNG) if overdue or (f.proved and f.owed) else None


def unanswered(f: Facts) -> Verdict | None:
    if f.scene.gateway_has_served:  # either that is soon `no_backend`, or its engines say why
        return None
    waits = f.queue_unseen and f.quiet >= f.limits.one_witness_hung_after and not f.warming_up
    return _no_progress(f, r.UNANSWERED) if waits else None


def long_step(f: Facts) -> Verdict | None:
    if f.owed_since is None or f.quiet < f.stall_limit or not f.reading:
        return None
    idle = f.processes_idle_for
    uses_cpu = idle is not None and idle <= f.limits.stall_after
    if not uses_cpu or not (f.profile.prefill == "blocks" or f.computed_for):
        return None
    summary = f"At work on one step for {duration(f.quiet)}, as in a long prefill; {f.load}."
    return f.verdict(r.PREFILLING, summary, step_seconds=f.quiet)


def stalled(f: Facts) -> Verdict | None:
    last = f.server.gateway.last if f.server.gateway and f.scene.gateway_has_served else None
    if last and last.outcome not in (Outcome.BUSY, Outcome.THROTTLED, Outcome.LOST):
        return f.verdict(r.STALLED, f"Test requests are refused: {last.detail}")
    return _no_progress(f, r.STALLED) if f.quiet and f.quiet >= f.stall_limit and not f.warming_up else None


def _crawl(f: Facts) -> tuple[float, float] | None:
    """Since when it crawls, and the length of a step: by the steps alone, or by what they should cost."""
    since = f.rank.step_time.slow_since
    if since is not None and (step := f.rank.step_time.crawl_step(f.quiet, f.limits)):
        return since, step
    spell = spell_of(f)
    if f.speed and spell and spell.very and f.speed.step_seconds > f.limits.crawl_step:
        return spell.since, f.speed.step_seconds
    return None


def crawling(f: Facts) -> Verdict | None:
    if not f.reading or (crawl := _crawl(f)) is None:
        return None
    since, step = crawl
    if not f.profile.counts_steps or f.profile.lag:  # a slow step would look like a prefill, or like a late page
        return None
    if f.scene.prefilled_at > max(f.rank.step_time.prefilled_at, f.now - f.limits.crawl_after):
        return None  # another rank's prefill sets the pace
    if f.scene.compiled_at > f.now - f.limits.crawl_after:
        return None
    summary = f"Crawling for {duration(f.now - since)}: one decode step about every {duration(step)}; {f.load}."
    return f.verdict(r.CRAWLING, summary, since, step_seconds=step)


def queue_stuck(f: Facts) -> Verdict | None:
    if f.queued_since is None or not f.reading or f.rank.progress.unreached or not f.profile.counts_steps:
        return None
    since = max(f.queued_since, f.used_at)
    if min(f.rank.canary.passed_at, f.rank.progress.read_at) - since < f.limits.queue_stuck_after:
        return None
    summary = f"Test requests pass, but queued work has not started for {duration(f.now - since)}: {f.load}."
    return f.verdict(r.QUEUE_STUCK, summary, since, queued_seconds=f.now - since)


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
    if f.rank.progress.read_at - since < f.limits.queue_long_after:
        return None
    lasted = f.now - f.rank.progress.queue_began
    summary = f"Requests have queued for {duration(lasted)} while it works: {_rate(f)}.{_speed_in_words(f)}"
    return f.verdict(r.QUEUE_LONG_AND_SLOW if _is_slower(f) else r.QUEUE_LONG, summary, since, queued_seconds=lasted)


def _is_slower(f: Facts) -> bool:
    return f.speed is not None and (f.speed.slowdown or 0) >= (1 + f.limits.slow_ratio) / 2


def _speed_in_words(f: Facts) -> str:
    """Whether it is overloaded or sick."""
    if f.speed is None:
        return ""
    if f.speed.slowdown is None or f.speed.load is None:
        return " It is still learning its usual speed at this load."
    if _is_slower(f):
        return f" It is {f.speed.slowdown:.1f} times slower than usual for this work."
    amount = f"{f.speed.load:.1f} times" if f.speed.load >= 1.05 else "all"
    return f" It is working at its usual speed, with {amount} the load that it can serve."


def warming_up(f: Facts) -> Verdict | None:
    tested = f.scene.sends_canaries and f.http
    if f.moved_at > NEVER or f.rank.progress.unreached or not (tested or (f.warming_up and f.owed)):
        return None
    if any(rank.progress.moved_at > NEVER for rank in f.scene.ranks.values()):  # the others serve, so it is ready
        return f.verdict(r.IDLE, "This rank has not been seen to work yet.")
    if f.server.reach.trouble:
        return f.verdict(r.WARMING_UP, "It has not answered yet.")
    summary = f"HTTP answers; waiting for a first token ({duration(f.quiet)} so far)."
    return f.verdict(r.WARMING_UP, summary, f.owed_since, seconds_without_progress=f.quiet)


def healthy(f: Facts) -> Verdict:
    reading, rate = f.reading, f.rank.progress.tokens_per_second
    if reading and f.rank.step_time.prefill_step is not None and not rate and reading.kv_usage:
        summary = f"Reading a long prompt: KV cache at {reading.kv_usage:.0%} and rising; {f.load}."
        return f.verdict(r.PREFILLING, summary, step_seconds=f.step)
    if reading and (f.flowing or f.rank.progress.read_at - f.used_at < f.limits.stall_after + f.profile.lag):
        work = f"{rate:,.1f} {f.profile.unit}/s" if reading.generation_tokens else "prompts"
        return f.verdict(r.SERVING, f"Serving {work}; {f.load}.")
    if not f.http:
        return f.verdict(r.IDLE, "Nothing in the log shows a fault.")
    if reading is None and f.scene.passive:
        return f.verdict(r.IDLE, "It answers. Whether its model works cannot be seen.")
    if reading is None:
        return f.verdict(r.IDLE, "Test requests pass; there are no engine metrics to show traffic.")
    passes = f.rank.canary.outcome is Outcome.PASSED and not f.rank.progress.unreached
    return f.verdict(r.IDLE, f"No traffic, and {'test requests pass' if passes else 'no test request vouches for it'}.")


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
