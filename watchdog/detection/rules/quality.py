"""The failures in which tokens still flow."""

from ... import policy
from ...text import brief, count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..events import NEVER
from ..facts import Facts
from ..speed.slowness import PAGE_AFTER, WARN_AFTER, Spell
from ..witnesses.crashes import SERIES
from .presence import restored_onset

THIRD_STEP = 10
LONG_BACKLOG = 15
ERRORS_FOR = 40
FEWEST_TO_WARN = 3
FEWEST_TO_PAGE = 5
DEATHS_SHOWN_FOR = 300
BALANCER_SHOWS_IN = 15  # its servers look like new processes at first


def bad_output(f: Facts) -> Verdict | None:
    since, last = f.rank.canary.garbage_since, f.rank.canary.last
    if since is None or last is None:
        return None
    return f.verdict(r.BAD_OUTPUT, f"Test requests return garbage: {last.detail}.", since, canary_tokens=last.tokens)


def failing(f: Facts) -> Verdict | None:
    since, last, failures = f.rank.canary.failing_since, f.rank.canary.last, f.rank.canary.failures
    if since is None or last is None or not f.rank.canary.keeps_failing(f.limits):
        return None
    if f.scene.gateway_has_served:  # that is `no_backend`, a little later
        return None
    since = restored_onset(f, r.FAILING, since)
    summary = f"{count(failures, 'test request')} in a row failed over {duration(last.at - since)}: {last.detail}"
    return f.verdict(r.FAILING, summary, since, failed_canaries=failures)


def wrong_answer(f: Facts) -> Verdict | None:
    answer = f.rank.answer
    if not answer.keeps_failing or not f.scene.answer_tokens or not f.scene.sends_canaries:
        return None
    summary = f"The test question got {answer.wrong:,} wrong answers in a row: {answer.detail}."
    return f.verdict(r.WRONG_ANSWER, summary, answer.wrong_since, wrong_answers=answer.wrong)


def spell_of(f: Facts) -> Spell | None:
    """Steps of half a minute would take too long to fill three windows, so the one under way counts as the third."""
    if f.speed is None:
        return None
    suspected = f.speed.suspected
    if suspected and f.quiet >= THIRD_STEP and f.now - suspected.since >= PAGE_AFTER + 2 * THIRD_STEP:
        return suspected
    return f.speed.spell


def _slow_steps(f: Facts, meaning: r.Reason) -> Verdict | None:
    spell = spell_of(f)
    if not f.speed or not spell or spell.very != (meaning is r.VERY_SLOW):
        return None
    crawled = spell.ratio * (f.speed.usual_token_seconds or 0) > f.limits.crawl_step
    if crawled and not f.rank.step_time.slow:
        return None  # one quick step ends a crawl, long before the next window would show it
    seconds = f.speed.token_seconds
    where = f" on {spell.against}" if spell.against else ""
    summary = (
        f"For {duration(f.now - spell.since)} it has been {spell.ratio:.1f} times slower than usual for this work:"
        f" {brief(seconds)} a token, against a usual {brief(seconds / spell.ratio)} at this load{where}; {f.load}."
    )
    return f.verdict(meaning, summary, spell.since, times_usual=spell.ratio)


def _late_first_tokens(f: Facts, meaning: r.Reason) -> Verdict | None:
    late, canary = f.rank.first_token, f.rank.canary
    if late is None or not f.reading or late.reads < 2:
        return None
    in_flight = 0 if canary.asked_at is None or canary.streaming else f.now - canary.asked_at
    if max(late.canary_seconds or 0, in_flight) < late.seconds / 2:
        return None
    ratio = late.seconds / late.usual
    pages = meaning is r.VERY_SLOW
    if late.until - late.since < (PAGE_AFTER if pages else WARN_AFTER):
        return None
    if ratio < (f.limits.very_slow_ratio if pages else f.limits.slow_ratio):
        return None
    summary = (
        f"Slow for {duration(f.now - late.since)}: {brief(late.seconds)} to the first token, against a usual"
        f" {brief(late.usual)} at this load, though nothing queues, so the wait is in the API server; {f.load}."
    )
    return f.verdict(meaning, summary, late.since, times_usual=ratio)


def _api_backlog(f: Facts) -> Verdict | None:
    late = f.rank.first_token
    if late is None or not f.reading or late.until - late.since < WARN_AFTER:
        return None
    if late.seconds < max(LONG_BACKLOG, 3 * late.first_seconds):
        return None
    summary = (
        f"Requests pile up in the API server: the wait for a first token has grown to {brief(late.seconds)} in"
        f" {duration(f.now - late.since)}, while the engine's own queue is empty; {f.load}."
    )
    return f.verdict(r.API_BACKLOG, summary, late.since, first_token_seconds=late.seconds)


def very_slow(f: Facts) -> Verdict | None:
    return _slow_steps(f, r.VERY_SLOW) or _late_first_tokens(f, r.VERY_SLOW)


def slow(f: Facts) -> Verdict | None:
    return _slow_steps(f, r.SLOW) or _api_backlog(f) or _late_first_tokens(f, r.SLOW)


def _erroring(f: Facts, meaning: r.Reason, share: float, fewest: int) -> Verdict | None:
    errors = f.server.errors
    if errors is None or (f.server.gateway and f.server.gateway.refusals >= FEWEST_TO_WARN):
        return None
    for tally, whose in ((errors.users, "users' requests"), (errors.canaries, "test requests")):
        if tally.errors >= fewest and tally.share >= share and tally.lasted >= ERRORS_FOR:
            last = f" The last test request to fail got {errors.detail}" if errors.canaries.errors else ""
            summary = (
                f"{tally.share:.0%} of {whose} end in a server error: {tally.errors:,.0f} of the last"
                f" {max(tally.errors, tally.requests):,.0f}.{last}"
            )
            return f.verdict(meaning, summary, tally.since, error_percent=100 * tally.share)
    return None


def often_erroring(f: Facts) -> Verdict | None:
    return _erroring(f, r.OFTEN_ERRORING, f.limits.high_error_share, FEWEST_TO_PAGE)


def erroring(f: Facts) -> Verdict | None:
    return _erroring(f, r.ERRORING, f.limits.error_share, FEWEST_TO_WARN)


def restarting(f: Facts) -> Verdict | None:
    if f.server.crashes is None:
        return None
    times = f.server.crashes.times
    if f.server.deaths and f.scene.killed_by_canaries:
        died_at = f.server.deaths.last_at
        if times[-1] >= died_at and BALANCER_SHOWS_IN < f.now - died_at < DEATHS_SHOWN_FOR:
            return f.verdict(r.RESTARTING, policy.DIED_NOTICE, died_at, restarts=len(times))
    if len(times) < SERIES or f.moved_at == NEVER or not f.http:
        return None
    summary = f"The server has restarted {len(times)} times in {duration(f.now - times[0])}, each time in seconds."
    return f.verdict(r.RESTARTING, summary, times[0], restarts=len(times))
