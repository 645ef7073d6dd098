"""What the processes prove, and the words for the one at fault."""

from ...observations import Fault
from ...text import duration
from .. import reasons as r
from ..assessment import Verdict
from ..events import NEVER
from ..facts import Facts
from ..witnesses.processes import Suspect

COMPILE_HOLDS_FOR = 5


def about(f: Facts) -> str:
    if f.suspect is None or f.server.processes is None:
        return ""
    track = f.suspect.track
    name, stack = track.now.name, track.now.stack
    if track.now.state == "gone":
        api = f.server.processes.tracks[0]
        order_unknown = track is not api and api.now.state == "gone" and api.state_since <= track.state_since
        return "The server's processes have exited." if order_unknown else f"{name} has exited."
    if track.now.state == "stopped" or stack is None:
        return f"{name} is stopped, as by SIGSTOP."
    lasted = f.now - max(f.stalled_since or NEVER, track.frame_since)
    if lasted < COMPILE_HOLDS_FOR:
        return f"{name} is in {stack.frame}{_the_others(f.suspect)}."
    return f"{name} has been in {stack.frame} for {duration(lasted)}{_the_others(f.suspect)}."


def _the_others(suspect: Suspect) -> str:
    if suspect.stuck_alike:
        return f", as have {suspect.stuck_alike} more"
    if suspect.waiting_for_it > 1:
        return f"; the other {suspect.waiting_for_it} wait for it"
    return "; the other waits for it" if suspect.waiting_for_it else ""


def exited(f: Facts, verdict: Verdict) -> Verdict:
    """Tells a stop that was asked for from a death. Users have no server either way."""
    if f.server.log.stopped_at is None or verdict.meaning not in (r.UNREACHABLE, r.ENGINE_DEAD):
        return verdict
    summary = f"The log shows that {f.profile.title} was asked to stop. {verdict.summary}"
    return verdict._replace(meaning=r.STOPPED, summary=summary)


def process_gone(f: Facts) -> Verdict | None:
    if f.suspect is None or f.suspect.track.now.state != "gone":
        return None
    meaning = r.UNREACHABLE if f.server.reach.fault is Fault.REFUSED else r.ENGINE_DEAD
    return exited(f, Verdict(meaning, about(f), f.suspect.track.state_since, witnesses=("process",)))


def compiling(f: Facts) -> Verdict | None:
    if f.owed_since is None or f.now - f.compiled_at > COMPILE_HOLDS_FOR or f.moved_at == NEVER or f.warming_up:
        return None
    waited, limit = f.now - f.owed_since, f.limits.compile_limit
    summary = f"Compiling; no token for {duration(waited)} of the {duration(limit)} allowed for that."
    return f.verdict(r.COMPILING, summary, f.owed_since, compiling_seconds=waited)
