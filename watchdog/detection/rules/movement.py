"""Whether its work moves."""

from collections.abc import Iterator

from ...observations import Outcome
from ...text import duration
from .. import reasons as r
from ..assessment import Verdict
from ..events import NEVER
from ..facts import Facts
from .inside import about
from .presence import restored_onset
from .quality import spell_of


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


def warming_up(f: Facts) -> Verdict | None:
    tested = f.scene.sends_canaries and f.http
    if f.moved_at > NEVER or f.rank.progress.unreached or not (tested or (f.warming_up and f.owed)):
        return None
    if any(rank.progress.moved_at > NEVER for rank in f.scene.ranks.values()):  # the others serve, so it is ready
        return f.verdict(r.IDLE, "This rank has not been seen to work yet.")
    if f.server.reach.trouble:
        return f.verdict(r.WARMING_UP, "The server has not answered yet.")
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
        return f.verdict(r.IDLE, "The server answers, but the watchdog cannot see whether its model works.")
    if reading is None:
        return f.verdict(r.IDLE, "Test requests pass; there are no engine metrics to show traffic.")
    passes = f.rank.canary.outcome is Outcome.PASSED and not f.rank.progress.unreached
    return f.verdict(r.IDLE, f"No traffic, and {'test requests pass' if passes else 'no test request vouches for it'}.")
