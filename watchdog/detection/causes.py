"""Chooses the likeliest cause among those that the witnesses name."""

from collections.abc import Sequence

from ..observations import LogCause
from .assessment import Verdict
from .facts import Facts
from .reasons import State
from .witnesses.cards import COLLECTION

OUTLIVED = 15  # an error that the engine has worked on past for so long is not the cause of its next failure
GPU_FAULT_LEAD = 600  # a GPU can fail this long before the engine shows it


def likeliest(verdict: Verdict, ranks: Sequence[Facts]) -> LogCause | None:
    """Hardware first, since it explains the errors in the log and the stacks too."""
    server, scene = ranks[0].server, ranks[0].scene
    logged = server.log.cause if server.log.cause and scene.moved_at <= server.log.cause.at + OUTLIVED else None
    if not verdict.state.failing:
        return logged
    cards, onset, hung = (
        server.cards,
        scene.now if verdict.onset is None else verdict.onset,
        verdict.state is State.HUNG,
    )
    slow = verdict.reason in ("slow", "crawling")
    found = [
        server.pod.cause,
        cards.fault if cards.fault and cards.fault.at >= onset - GPU_FAULT_LEAD else None,
        cards.throttled if slow and cards.throttled and scene.now - cards.throttled.at < 3 * COLLECTION else None,
        *(_by_stack(f) for f in ranks if hung),
        cards.stuck_collective(onset) if hung else None,
        logged,
    ]
    return next(filter(None, found), None)


def _by_stack(f: Facts) -> LogCause | None:
    process = f.suspect.track.now if f.suspect else None
    if process and process.state == "stopped":
        return LogCause(f.now, f"A process is stopped: {process.name}", "Send it SIGCONT, and find out who stopped it.")
    stack = process.stack if process else None
    return LogCause(f.now, f"{stack.cause}: {stack.frame}", stack.remedy) if stack and stack.cause else None
