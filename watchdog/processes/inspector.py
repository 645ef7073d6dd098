"""One local server's processes: found once it answers, and looked at only while a stall is suspected."""

import asyncio
import ipaddress
import math
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..observations import Inside, Process, Stack
from ..threads import in_background
from . import stacks
from .frames import read_stack

if TYPE_CHECKING:
    import psutil

    from .family import Family, Member

AT_ONCE = 4
SCAN_HOLDS_FOR = 2
NOT_FOUND = (
    "No server's process is seen behind its port. Share its PID namespace to page sooner and name the stuck frame."
)


def local_port(url: str) -> tuple[str, int] | None:
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    if sys.platform != "linux" or parts.path:  # a path prefix means a proxy
        return None
    if host in ("localhost", socket.gethostname().lower()):
        return "localhost", port
    with suppress(ValueError, OSError), socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.bind((str(ipaddress.ip_address(host)), 0))  # which only an address of this host allows
        return host, port
    return None


@lru_cache(maxsize=1)
def _turn(loop: asyncio.AbstractEventLoop) -> asyncio.Lock:
    """Return the lock that lets one search run at a time."""
    return asyncio.Lock()


@lru_cache(maxsize=1)
def _scan(loop: asyncio.AbstractEventLoop, period: int) -> "asyncio.Task[list[psutil.Process]]":
    """One scan of the processes serves every local target."""

    def scan() -> "list[psutil.Process]":
        from .family import servers  # psutil is loaded only beside a local server

        return servers()

    return loop.create_task(in_background(scan))


class Inspector:
    def __init__(self, address: tuple[str, int], now: Callable[[], float]) -> None:
        self._address, self._now = address, now
        self.family: Family | None = None
        self.searched = False
        self.stack_problem = ""
        self.stacks_text = ""
        self.stacks_at = -math.inf
        self._stacks: dict[int, Stack] = {}

    @property
    def hint(self) -> str:
        if self.family is None:
            return NOT_FOUND * self.searched
        return (
            self.stack_problem
            and f"There are no stacks, as {self.stack_problem}. Run as vLLM's user, or add SYS_PTRACE."
        )

    @property
    def has_stacks(self) -> bool:
        return self.family is not None and self.family.has_known_frames

    @property
    def whole(self) -> bool:
        """False if a process that was found has gone."""
        return self.family is None or all(member.process.is_running() for member in self.family.members)

    async def find(self) -> None:
        """Again after each new process, and now and then, since ranks can come and go."""
        loop, found = asyncio.get_running_loop(), None
        if candidates := await asyncio.shield(_scan(loop, int(time.monotonic() / SCAN_HOLDS_FOR))):
            async with _turn(loop):
                found = await in_background(lambda: self._find(candidates))
        known, self.family = self.family, found
        if self.family and self.has_stacks and self.family != known:
            self._stacks, self.stack_problem = {}, stacks.obstacle(self.family.members[1].process.pid)
        self.searched = True

    def _find(self, candidates: "list[psutil.Process]") -> "Family | None":
        from .family import find

        return find(*self._address, candidates)

    async def look(self) -> Inside | None:
        from .family import usage

        family, started = self.family, self._now()
        if family is None:
            return None
        try:
            found = await in_background(lambda: [usage(member, family) for member in family.members])
        except Exception:  # whatever /proc refuses, the other witnesses go on
            self.family = None
            return None
        if family is not self.family:
            return None
        processes = tuple(
            Process(member.name, member.engine, *used, self._stacks.get(member.process.pid))
            for member, used in zip(family.members, found, strict=True)
        )
        return Inside(self._now(), started, processes, family.accelerated, family.partial)

    async def take_stacks(self) -> None:
        if self.family and self.has_stacks:
            turn, began = asyncio.Semaphore(AT_ONCE), self._now()
            texts = await asyncio.gather(*(self._dump(member, turn) for member in self.family.members))
            self.stacks_text, self.stacks_at = "\n".join(texts), began

    async def _dump(self, member: "Member", turn: asyncio.Semaphore) -> str:
        pid, head = member.process.pid, f"{member.name} (pid {member.process.pid})"
        async with turn:
            if not member.process.is_running():
                return f"{head} is gone.\n"
            at = self._now()
            try:
                threads = await stacks.dump(pid)
            except stacks.NoStacks as failure:
                self.stack_problem = str(failure) if pid not in self._stacks else self.stack_problem
                return f"{head}: {failure}.\n"
        line = await in_background(lambda: stacks.source_line(pid, threads[0].frames[0]))
        self._stacks[pid], self.stack_problem = read_stack(threads, line, at), ""
        return f"{head}\n{stacks.as_text(threads)}"
