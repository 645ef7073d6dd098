"""Whether the server is there at all: loading, gone, silent, stopped on purpose, or not to be tested."""

from ... import policy
from ...observations import Fault, LogRefusals, OpenIncident, Outcome
from ...text import count, duration
from .. import reasons as r
from ..assessment import Verdict
from ..events import NEVER
from ..facts import REST_MEMORY, Facts
from ..schedule import QUICK_RETRY, QUICK_TRIES
from .backends import about_its_engines
from .inside import about, exited

MODELS_KNOWN_WITHIN = 30
STATS_LINE_LAG = 12  # a stats line counts tokens from up to ten seconds before it
_REFUSED = {
    Outcome.UNAUTHORIZED: r.UNAUTHORIZED,
    Outcome.UNKNOWN_MODEL: r.UNKNOWN_MODEL,
    Outcome.BAD_ENDPOINT: r.BAD_ENDPOINT,
}
_LAST_WORDS = {"dead": r.ENGINE_DEAD, "degraded": r.FAILING, "stalled": r.STALLED, "misconfigured": r.BAD_ENDPOINT}


def restored_onset(f: Facts, meaning: r.Reason, onset: float) -> float:
    """A fault that was there before the watchdog restarted began then, unless the server has worked since."""
    known = f.server.restored.incident if f.server.restored else None
    same_fault = known is not None and known.state == meaning.state and not _is_over(f, known, meaning)
    return min(onset, known.onset) if known and same_fault else onset


def log_ends(f: Facts) -> Verdict | None:
    end = f.server.log.ending
    if end is None:
        return None
    if isinstance(end, LogRefusals):
        return Verdict(_REFUSED.get(end.outcome, r.BAD_ENDPOINT), end.text)
    meaning = r.STARTUP_FAILED if end.last_word == "dead" and end.during_start else _LAST_WORDS[end.last_word]
    return Verdict(meaning, f"No sign of life follows this error: {end.text}")


def draining(f: Facts) -> Verdict | None:
    if f.now < f.server.pause.draining_until:
        return Verdict(r.DRAINING, "Being shut down on purpose.")
    if not f.http and f.server.log.stopped_at is not None and f.server.log.stopped_at >= f.server.reach.answered_at:
        return Verdict(r.DRAINING, "The log shows a shutdown that was asked for.")
    return None


def worker_failed(f: Facts) -> Verdict | None:
    """A worker that has only exited may come back. If the server fails for it, `Judge` names the worker."""
    view = f.server.workers
    meanings = {"failed": r.POD_FAILED, "crash_loop": r.CRASH_LOOP, "cannot_start": r.STARTUP_FAILED}
    if view is None or view.failure.trouble not in meanings or f.scene.flowing:
        return None
    return Verdict(meanings[view.failure.trouble], "The server cannot serve without its worker.", view.since)


def pod_failed(f: Facts) -> Verdict | None:
    view, reach = f.server.pod, f.server.reach
    if view is None:
        return None
    pod = view.failure
    answers = not reach.trouble and reach.answered_at > NEVER
    if answers and pod.trouble != "failed":
        return None
    restarts = count(pod.restarts, "restart")
    meaning, what = {
        "failed": (r.POD_FAILED, "The pod has failed"),
        "crash_loop": (r.CRASH_LOOP, f"The container keeps crashing, and is in CrashLoopBackOff after {restarts}"),
        "cannot_start": (r.STARTUP_FAILED, "The container cannot start"),
    }.get(pod.trouble, (r.UNREACHABLE, "The container has exited"))
    if meaning is r.UNREACHABLE and not reach.served:
        meaning, what = r.STARTUP_FAILED, "The container crashed while the server started"
    numbers = {"pod_restarts": pod.restarts} | ({} if pod.exit_code is None else {"exit_code": pod.exit_code})
    return exited(f, Verdict(meaning, f"{what}: {pod.description}", view.since, numbers))


def recovering(f: Facts) -> Verdict | None:
    health = f.server.health
    if health.recovering_since is None or health.last is None or health.last.at < f.scene.moved_at:
        return None
    summary = f"An engine has faulted, and vLLM's fault tolerance waits for it to be recovered: {health.last.detail}."
    return Verdict(r.RECOVERING, summary, health.recovering_since)


def fatal_line(f: Facts) -> Verdict | None:
    fatal, lag = f.server.log.fatal, f.limits.interval + 1 if f.http else STATS_LINE_LAG
    if not fatal or f.scene.moved_at > fatal.at + lag or (f.http and f.scene.flowing and not f.server.reach.trouble):
        return None
    if fatal.during_start:
        return Verdict(r.STARTUP_FAILED, f"The server failed to start: {fatal.text}", fatal.at)
    meaning = r.UNREACHABLE if f.server.reach.fault is Fault.REFUSED else r.ENGINE_DEAD
    return Verdict(meaning, f"The engine crashed: {fatal.text}", fatal.at)


def bad_certificate(f: Facts) -> Verdict | None:
    trouble = f.server.reach.trouble
    if trouble and trouble.fault is Fault.TLS:
        return Verdict(r.TLS, f"TLS failed: {trouble.detail}.", f.server.reach.fault_since)
    return None


def loading(f: Facts) -> Verdict | None:
    reach, limit = f.server.reach, f.limits.startup_limit
    if f.http and reach.answered_at == NEVER and not reach.trouble:
        return still_out(f) or Verdict(r.LOADING, "Not probed yet.")
    since = _loading_since(f)
    if since is None or reach.fault is Fault.TIMEOUT:
        return None
    why = ""
    if reach.trouble:
        why = f" ({reach.trouble.detail})"
    elif f.server.health.loading_since:
        why = " (/health says so)"
    waited = f.now - since
    numbers = {"loading_seconds": round(waited)}
    if waited >= limit:
        return Verdict(r.NEVER_STARTED, f"Not serving after {duration(waited)}{why}.", since, numbers)
    summary = f"Not serving yet{why}; waited {duration(waited)} of the {duration(limit)} allowed for loading."
    return Verdict(r.LOADING, summary, since, numbers)


def _loading_since(f: Facts) -> float | None:
    reach, log, health = f.server.reach, f.server.log, f.server.health
    if health.loading_since is not None and f.scene.moved_at == NEVER and not reach.trouble:
        return health.loading_since
    started = log.loading_since
    if not f.http:
        return started if started is not None and log.ready_at < started else None
    if started is not None and reach.trouble and reach.answered_at < started:
        return started
    return None if reach.served else f.scene.began


def unreachable(f: Facts) -> Verdict | None:
    reach, trouble = f.server.reach, f.server.reach.trouble
    if not trouble or trouble.fault is Fault.TIMEOUT or reach.faults < 2:
        return None
    if trouble.fault is Fault.REFUSED:
        next_try_connected = reach.faults < QUICK_TRIES and f.now - trouble.at > 2 * QUICK_RETRY
        if next_try_connected or trouble.at - reach.fault_since < f.limits.dead_after:
            return None
    elif trouble.at - reach.trouble_since < f.limits.one_witness_hung_after:
        return None
    since = restored_onset(f, r.UNREACHABLE, reach.trouble_since)
    gone = trouble.at - since
    summary = f"Unreachable for {duration(gone)}: {trouble.detail}.{about_its_engines(f)}"
    return exited(f, Verdict(r.UNREACHABLE, summary, since, {"unreachable_seconds": round(gone)}))


def unresponsive(f: Facts) -> Verdict | None:
    reach, trouble = f.server.reach, f.server.reach.trouble
    if not trouble or trouble.at - reach.trouble_since < f.limits.stall_after:
        return None
    api_stopped = f.suspect is not None and f.suspect.proved and not f.suspect.track.now.engine
    engine_hung = f.quiet >= f.hung_limit or (f.proved and f.owed and not api_stopped)
    if engine_hung and trouble.fault is not Fault.CONNECT_TIMEOUT:
        return None  # a hang that was proved before the server fell silent stays proved
    silent = trouble.at - restored_onset(f, r.UNRESPONSIVE, reach.trouble_since)
    summary = f"No HTTP reply for {duration(silent)}: {trouble.detail}.{about_its_engines(f)} {about(f)}".strip()
    numbers = {"silent_seconds": round(silent)}
    overdue = trouble.at - reach.fault_since >= f.limits.one_witness_hung_after
    if trouble.fault is Fault.TIMEOUT and (api_stopped or overdue):
        return Verdict(r.UNRESPONSIVE, summary, reach.fault_since, numbers, ("http",))
    return still_out(f) or Verdict(r.SLOW_TO_ANSWER, summary, reach.fault_since, numbers)


def engine_dead(f: Facts) -> Verdict | None:
    health, since, last = f.server.health.last, f.server.health.failing_since, f.rank.canary.last
    if f.flowing:
        return None
    # One bad reply may be a proxy's. Without metrics or a first token it may also mean loading.
    confirmed = health and since is not None and health.at > since and (f.reading or f.moved_at > NEVER)
    if health and confirmed and health.at >= f.moved_at:
        detail = f"/health says {health.detail}"
    elif last and last.outcome is Outcome.ENGINE_DEAD and f.rank.canary.failures > 1 and last.at >= f.used_at:
        detail, since = f"a test request got {last.detail}", f.rank.canary.failing_since
    else:
        return None
    return f.verdict(r.ENGINE_DEAD, f"The server is up but its engine is dead: {detail}", since)


def resting(f: Facts) -> Verdict | None:
    if not f.resting:
        return None
    if f.resting == "asleep":
        return f.verdict(r.ASLEEP, "The engine is asleep on purpose.")
    pause, waiting = f.server.pause, f.reading and f.reading.load
    unconfirmed = f.http and pause.rest and f.now - pause.rest.at > REST_MEMORY
    lasted = f.now - pause.since
    if lasted >= f.limits.max_pause and (waiting or unconfirmed):
        sign = f"requests wait: {f.load}" if waiting else "has said nothing of it since"
        summary = f"The engine has been paused for {duration(lasted)}, and {sign}."
        return f.verdict(r.PAUSED_TOO_LONG, summary, pause.since, paused_seconds=lasted)
    return f.verdict(r.PAUSED, "The engine is paused on purpose.")


def still_out(f: Facts) -> Verdict | None:
    if f.server.restored is None:
        return None
    known = f.server.restored.incident
    meaning = r.named(known.state, known.reason)
    another_rank = f.reading and known.engines and f.name not in known.engines
    new_process = f.warming_up and not f.server.reach.trouble
    if meaning is None or another_rank or new_process or _is_over(f, known, meaning):
        return None
    summary = f"The outage has lasted {duration(f.now - known.onset)}. Before the watchdog restarted: {known.summary}"
    return f.verdict(meaning, summary, known.onset)._replace(remembered=True)


def _is_over(f: Facts, known: OpenIncident, meaning: r.Reason) -> bool:
    if not f.http and f.server.log.ready_at > NEVER:
        return True
    match meaning.ended_by:
        case r.Proof.PROGRESS:
            return f.moved_at > NEVER or (not known.engines and f.scene.moved_at > NEVER)
        case r.Proof.CANARY:
            return f.rank.canary.passed_at > NEVER or not f.scene.sends_canaries
        case r.Proof.ANSWER:
            return f.rank.answer.right_at > NEVER or not (f.scene.answer_tokens and f.scene.sends_canaries)
        case r.Proof.MODELS:
            models = f.server.models.models.values() if f.server.models else ()
            all_asked = all(model.asked_at > NEVER and model.listed and not model.failures for model in models)
            return all_asked and f.now - known.at > MODELS_KNOWN_WITHIN
        case _:
            return f.now - known.at > 1.25 * max(f.limits.crawl_after, f.limits.queue_stuck_after)


def misconfigured(f: Facts) -> Verdict | None:
    last = f.rank.canary.last
    may_be_an_outage = f.scene.gateway_has_served and last is not None and not policy.is_limit(last)
    if last and last.outcome in _REFUSED and not may_be_an_outage:
        return f.verdict(_REFUSED[last.outcome], f"Cannot test it: {last.detail}")
    if f.http and f.server.reach.blind and not f.limits.canary and not f.scene.passive:
        why = f.server.reach.problem or "/metrics has no usable engine series"
        return Verdict(r.BAD_ENDPOINT, f"Cannot test it: {why}, and the canary is off.")
    return None
