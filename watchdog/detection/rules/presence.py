"""Whether the server is there at all: loading, gone, silent, stopped on purpose, or not to be tested."""

from ...observations import Fault, LogRefusals, Outcome
from ...text import count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..facts import Facts
from ..meter import NEVER
from ..schedule import QUICK_RETRY, QUICK_TRIES
from ..witnesses.pod import describe
from .inside import about

STATS_LINE_LAG = 12  # a stats line counts tokens from up to ten seconds before it
_REFUSED = {
    Outcome.UNAUTHORIZED: r.UNAUTHORIZED,
    Outcome.UNKNOWN_MODEL: r.UNKNOWN_MODEL,
    Outcome.BAD_ENDPOINT: r.BAD_ENDPOINT,
}
_LAST_WORDS = {"dead": r.ENGINE_DEAD, "degraded": r.FAILING, "stalled": r.STALLED, "misconfigured": r.BAD_ENDPOINT}


def log_ends(f: Facts) -> Verdict | None:
    end = f.log.ending
    if isinstance(end, LogRefusals):
        return Verdict(_REFUSED.get(end.outcome, r.BAD_ENDPOINT), end.text)
    meaning = end and (r.STARTUP_FAILED if end.last_word == "dead" and end.during_start else _LAST_WORDS[end.last_word])
    return Verdict(meaning, f"No sign of life follows this error: {end.text}") if end and meaning else None


def draining(f: Facts) -> Verdict | None:
    if f.now < f.pause.draining_until:
        return Verdict(r.DRAINING, "Being shut down on purpose.")
    if not f.http and f.log.stopped_at is not None and f.log.stopped_at >= f.reach.answered_at:
        return Verdict(r.DRAINING, "The log shows a shutdown that was asked for.")
    return None


def pod_failed(f: Facts) -> Verdict | None:
    pod = f.server.pod.failure
    if pod is None or (pod.trouble != "failed" and not f.reach.trouble and f.reach.answered_at > NEVER):
        return None
    meaning, what = {
        "failed": (r.POD_FAILED, "Its pod has failed"),
        "crash_loop": (r.CRASH_LOOP, f"Its container is in CrashLoopBackOff after {count(pod.restarts, 'restart')}"),
        "cannot_start": (r.STARTUP_FAILED, "Its container cannot start"),
    }.get(pod.trouble, (r.UNREACHABLE if f.reach.served else r.STARTUP_FAILED, "Its container has exited"))
    numbers = {"pod_restarts": pod.restarts} | ({} if pod.exit_code is None else {"exit_code": pod.exit_code})
    return Verdict(meaning, f"{what}: {describe(pod)}", f.server.pod.since, numbers)


def fatal_line(f: Facts) -> Verdict | None:
    fatal, lag = f.log.fatal, f.limits.interval + 1 if f.http else STATS_LINE_LAG
    if not fatal or f.scene.moved_at > fatal.at + lag or (f.http and f.scene.flowing and not f.reach.trouble):
        return None
    if fatal.during_start:
        return Verdict(r.STARTUP_FAILED, f"It failed to start: {fatal.text}", fatal.at)
    meaning = r.UNREACHABLE if f.reach.fault is Fault.REFUSED else r.ENGINE_DEAD
    return Verdict(meaning, f"The engine crashed: {fatal.text}", fatal.at)


def bad_certificate(f: Facts) -> Verdict | None:
    trouble = f.reach.trouble
    if trouble and trouble.fault is Fault.TLS:
        return Verdict(r.TLS, f"TLS failed: {trouble.detail}.", f.reach.fault_since)
    return None


def loading(f: Facts) -> Verdict | None:
    since, trouble, limit = f.log.loading_since, f.reach.trouble, f.limits.startup_limit
    if f.http and f.reach.answered_at == NEVER and not trouble:
        return still_out(f) or Verdict(r.LOADING, "Not probed yet.")
    if since is None or (f.reach.answered_at >= since or not trouble if f.http else f.log.ready_at >= since):
        since = None if f.reach.served or not f.http else f.scene.began
    if (said := f.health.loading_since) is not None and f.scene.moved_at == NEVER and not trouble:
        since = said
    if since is None or f.reach.fault is Fault.TIMEOUT:
        return None
    waited, why = f.now - since, f" ({trouble.detail if trouble else '/health says so'})" * bool(trouble or said)
    numbers = {"loading_seconds": round(waited)}
    if waited >= limit:
        return Verdict(r.NEVER_STARTED, f"Not serving after {duration(waited)}{why}.", since, numbers)
    summary = f"Not serving yet{why}; waited {duration(waited)} of the {duration(limit)} allowed for loading."
    return Verdict(r.LOADING, summary, since, numbers)


def unreachable(f: Facts) -> Verdict | None:
    trouble, since = f.reach.trouble, f.reach.trouble_since
    if not trouble or trouble.fault is Fault.TIMEOUT or f.reach.faults < 2:
        return None
    gone, refused = trouble.at - since, trouble.fault is Fault.REFUSED
    if trouble.at - f.reach.fault_since < f.limits.dead_after if refused else gone < f.limits.one_witness_hung_after:
        return None
    if refused and f.reach.faults < QUICK_TRIES and f.now - trouble.at > 2 * QUICK_RETRY:
        return None  # the next try has connected, and waits for its reply
    summary = f"Unreachable for {duration(gone)}: {trouble.detail}."
    return Verdict(r.UNREACHABLE, summary, since, {"unreachable_seconds": round(gone)})


def unresponsive(f: Facts) -> Verdict | None:
    trouble, since = f.reach.trouble, f.reach.fault_since
    if not trouble or (silent := trouble.at - f.reach.trouble_since) < f.limits.stall_after:
        return None
    api_stopped = f.suspect is not None and f.suspect.proved and not f.suspect.track.now.engine
    if (
        f.quiet >= f.hung_limit or (f.proved and f.owed and not api_stopped)
    ) and trouble.fault is not Fault.CONNECT_TIMEOUT:
        return None  # a hang that was proved before the server fell silent stays proved
    summary, numbers = (
        f"No HTTP reply for {duration(silent)}: {trouble.detail}. {about(f)}".strip(),
        {"silent_seconds": round(silent)},
    )
    if trouble.fault is Fault.TIMEOUT and (api_stopped or trouble.at - since >= f.limits.one_witness_hung_after):
        return Verdict(r.UNRESPONSIVE, summary, since, numbers, ("http",))
    return still_out(f) or Verdict(r.SLOW_TO_ANSWER, summary, since, numbers)


def engine_dead(f: Facts) -> Verdict | None:
    health, since, last = f.health.last, f.health.failing_since, f.canary.last
    if f.flowing:
        return None
    # One bad reply may be a proxy's. Without metrics or a first token it may also mean loading.
    confirmed = health and since is not None and health.at > since and (f.reading or f.moved_at > NEVER)
    if health and confirmed and health.at >= f.moved_at:
        detail = f"/health says {health.detail}"
    elif last and last.outcome is Outcome.ENGINE_DEAD and f.canary.failures > 1 and last.at >= f.used_at:
        detail, since = f"a test request got {last.detail}", f.canary.failing_since
    else:
        return None
    return f.verdict(r.ENGINE_DEAD, f"The server is up but its engine is dead: {detail}", since)


def resting(f: Facts) -> Verdict | None:
    meaning = r.ASLEEP if f.resting == "asleep" else r.PAUSED
    return f.verdict(meaning, f"The engine is {f.resting} on purpose.") if f.resting else None


def still_out(f: Facts) -> Verdict | None:
    known = f.server.memory.incident
    meaning = known and r.named(known.state, known.reason)
    if not known or not meaning or f.warming_up or (f.reading and known.engines and f.name not in known.engines):
        return None
    over = {
        r.Proof.PROGRESS: (f.moved_at if known.engines else max(f.moved_at, f.scene.moved_at)) > NEVER,
        r.Proof.CANARY: f.canary.passed_at > NEVER or not f.scene.sends_canaries,
        r.Proof.ANSWER: f.rank.answer.right_at > NEVER
        or not (f.server.memory.answer_tokens and f.scene.sends_canaries),
        r.Proof.TIME: f.now - known.at > 1.25 * max(f.limits.crawl_after, f.limits.queue_stuck_after),
    }
    if over[meaning.ended_by] or (not f.http and f.log.ready_at > NEVER):
        return None
    return f.verdict(meaning, known.summary, known.onset)._replace(remembered=True)


def misconfigured(f: Facts) -> Verdict | None:
    last = f.canary.last
    if last and last.outcome in _REFUSED:
        return f.verdict(_REFUSED[last.outcome], f"Cannot test it: {last.detail}")
    if f.http and f.reach.blind and not f.limits.canary and not f.scene.passive:
        why = f.reach.problem or "/metrics has no usable engine series"
        return Verdict(r.BAD_ENDPOINT, f"Cannot test it: {why}, and the canary is off.")
    return None
