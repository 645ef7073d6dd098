"""Chooses the likeliest cause among those that the witnesses name."""

from collections.abc import Iterator, Sequence

from ..observations import LogCause
from .assessment import Verdict
from .facts import Facts
from .reasons import SLOWDOWNS, State

OUTLIVED = 15  # an error that the engine has worked on past for so long is not the cause of its next failure
GPU_FAULT_LEAD = 600  # a GPU can fail this long before the engine shows it


def likeliest(verdict: Verdict, ranks: Sequence[Facts]) -> LogCause | None:
    """Hardware first, since it explains the errors in the log and the stacks too."""
    server, scene = ranks[0].server, ranks[0].scene
    logged = server.log.cause
    if logged and scene.moved_at > logged.at + OUTLIVED:
        logged = None
    if not verdict.state.failing:
        return logged
    return next(filter(None, _candidates(verdict, ranks)), logged)


def _candidates(verdict: Verdict, ranks: Sequence[Facts]) -> Iterator[LogCause | None]:
    pod, gpus = ranks[0].server.pod, ranks[0].server.gpus
    onset = ranks[0].now if verdict.onset is None else verdict.onset
    if pod:
        yield pod.cause
    if gpus and gpus.fault and gpus.fault.at >= onset - GPU_FAULT_LEAD:
        yield gpus.fault
    if gpus and verdict.meaning in SLOWDOWNS:
        yield gpus.throttled
    if verdict.state is State.HUNG:
        yield from map(_by_stack, ranks)
        yield gpus.stuck_collective(onset) if gpus else None


def _by_stack(f: Facts) -> LogCause | None:
    process = f.suspect.track.now if f.suspect else None
    if process and process.state == "stopped":
        return LogCause(f.now, f"A process is stopped: {process.name}", "Send it SIGCONT, and find out who stopped it.")
    stack = process.stack if process else None
    return LogCause(f.now, f"{stack.cause}: {stack.frame}", stack.remedy) if stack and stack.cause else None
