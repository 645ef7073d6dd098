"""What the processes prove, and the words for the one at fault."""

from ...observations import Fault
from ...text import duration
from .. import reasons as r
from ..assessment import Verdict
from ..facts import Facts
from ..meter import NEVER

COMPILE_HOLDS_FOR = 5


def about(f: Facts) -> str:
    if f.suspect is None:
        return ""
    track, others = f.suspect.track, f.suspect.others_wait
    name, stack, since = track.now.name, track.now.stack, f.stalled_since or NEVER
    if track.now.state == "gone":
        api = f.server.processes.tracks[0]
        if api.now.state == "gone" and api.state_since <= track.state_since:  # so there is no telling which went first
            return "The server's processes have exited." if track is not api else f"{name} has exited."
        return f"{name} has exited."
    if track.now.state == "stopped" or stack is None:
        return f"{name} is stopped, as by SIGSTOP."
    rest = "" if not others else f"; the other {others} wait for it" if others > 0 else f", as have {-others} more"
    lasted = f.now - max(since, track.frame_since)
    place = (
        f"has been in {stack.frame} for {duration(lasted)}" if lasted >= COMPILE_HOLDS_FOR else f"is in {stack.frame}"
    )
    return f"{name} {place}{rest.replace('other 1 wait', 'other waits')}."


def process_gone(f: Facts) -> Verdict | None:
    if f.suspect is None or f.suspect.track.now.state != "gone":
        return None
    meaning = r.UNREACHABLE if f.reach.fault is Fault.REFUSED else r.ENGINE_DEAD
    return Verdict(meaning, about(f), f.suspect.track.state_since, witnesses=("process",))


def compiling(f: Facts) -> Verdict | None:
    if f.owed_since is None or f.now - f.compiled_at > COMPILE_HOLDS_FOR or f.moved_at == NEVER or f.warming_up:
        return None
    waited, limit = f.now - f.owed_since, f.limits.compile_limit
    summary = f"Compiling; no token for {duration(waited)} of the {duration(limit)} allowed for that."
    return f.verdict(r.COMPILING, summary, f.owed_since, compiling_seconds=waited)
