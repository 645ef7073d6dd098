"""The failures in which tokens still flow."""

from ... import policy
from ...text import brief, count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..facts import Facts
from ..meter import NEVER
from ..witnesses.answer import WRONG_IN_A_ROW
from ..witnesses.speed import PAGE_AFTER, WARN_AFTER

ERRORS_FOR = 40
FEWEST_TO_WARN, FEWEST_TO_PAGE = 3, 5
CRASHES = 3
DEATHS_SHOWN_FOR = 300


def bad_output(f: Facts) -> Verdict | None:
    since, last = f.canary.garbage_since, f.canary.last
    if since is None or last is None:
        return None
    return f.verdict(r.BAD_OUTPUT, f"Test requests return garbage: {last.detail}.", since, canary_tokens=last.tokens)


def failing(f: Facts) -> Verdict | None:
    since, last, failures = f.canary.failing_since, f.canary.last, f.canary.failures
    if since is None or last is None or not f.canary.keeps_failing(f.limits):
        return None
    summary = f"{count(failures, 'test request')} in a row failed over {duration(last.at - since)}: {last.detail}"
    return f.verdict(r.FAILING, summary, since, failed_canaries=failures)


def wrong_answer(f: Facts) -> Verdict | None:
    answer = f.rank.answer
    if answer.wrong < WRONG_IN_A_ROW or not f.server.memory.answer_tokens or not f.scene.sends_canaries:
        return None
    summary = f"The test question got {answer.wrong:,} wrong answers in a row: {answer.detail}."
    return f.verdict(r.WRONG_ANSWER, summary, answer.wrong_since, wrong_answers=answer.wrong)


def _slow(f: Facts, meaning: r.Reason) -> Verdict | None:
    speed = f.server.speed.ranks.get(f.name)
    if not speed or not f.reading or not f.kind.is_vllm:
        return None
    for measure, what in ((speed.token, "a token"), (speed.first_token, "to the first token")):
        spell, needed = (measure.slow, WARN_AFTER) if meaning is r.SLOW else (measure.very_slow, PAGE_AFTER)
        if spell.since is not None and spell.lasted(needed, f.now):
            seconds, usual = spell.times
            summary = (
                f"Slow for {duration(f.now - spell.since)}: {brief(seconds)} {what}, against a usual {brief(usual)}"
                f" at this load{' on its siblings' * measure.by_siblings}; {f.load}."
            )
            return f.verdict(meaning, summary, spell.since, times_usual=seconds / usual)
    return None


def very_slow(f: Facts) -> Verdict | None:
    return _slow(f, r.VERY_SLOW)


def slow(f: Facts) -> Verdict | None:
    return _slow(f, r.SLOW)


def _erroring(f: Facts, meaning: r.Reason, share: float, fewest: int) -> Verdict | None:
    errors = f.server.errors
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
    times = f.server.crashes.times
    died_at = f.server.deaths.last_at
    if f.scene.killed_by_canaries and times and times[-1] >= died_at > f.now - DEATHS_SHOWN_FOR:
        return f.verdict(r.RESTARTING, policy.DIED_NOTICE, died_at, restarts=len(times))
    if len(times) < CRASHES or f.moved_at == NEVER or not f.http:
        return None
    summary = f"It has restarted {len(times)} times in {duration(f.now - times[0])}, and was back in seconds each time."
    return f.verdict(r.RESTARTING, summary, times[0], restarts=len(times))
