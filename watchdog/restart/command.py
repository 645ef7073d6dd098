"""Runs an operator's command: no shell, a time limit, and bounded output."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Sequence
from typing import NamedTuple

from ..config.environment import PREFIX
from ..incidents import Incident
from ..redact import scrub
from ..text import duration

OUTPUT_LIMIT = 256 * 1024


class Result(NamedTuple):
    ok: bool
    outcome: str
    output: str
    again: bool = False  # nothing was restarted, and a later try may succeed


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.output = bytearray()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output += data[: OUTPUT_LIMIT - len(self.output)]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()


def _environment(incident: Incident) -> dict[str, str]:
    """Ours, less the watchdog's own settings, which hold its secrets."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith((PREFIX, "NOTIFY_SOCKET", "WATCHDOG_"))}
    facts = ("id", "target", "url", "state", "reason", "summary")
    return inherited | {f"VLLM_INCIDENT_{name.upper()}": getattr(incident, name) or "" for name in facts}


async def run_command(arguments: Sequence[str], incident: Incident, timeout: float) -> Result:
    """Wait for the command itself, not for what it started: that may be the new server."""
    try:
        process, collector = await asyncio.get_running_loop().subprocess_exec(
            _Collector,
            *arguments,
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.STDOUT,
            env=_environment(incident),
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return Result(False, f"could not start ({getattr(error, 'strerror', error)}: {arguments[0]})", "")
    try:
        await asyncio.wait_for(collector.exited.wait(), timeout)
        outcome = f"exited with {process.get_returncode()}"
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.get_pid(), signal.SIGKILL)
        outcome = f"was killed after {duration(timeout)}"
    # A server that it started may hold the pipe. Closing our end would break that server's writes.
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(collector.drained.wait(), collector.exited.wait()), 0.5)
        process.close()
    return Result(process.get_returncode() == 0, outcome, scrub(collector.output.decode(errors="replace")))
