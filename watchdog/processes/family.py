"""From a listening port to the processes that serve it. Where that is in any doubt, it finds none."""

import contextlib
import ipaddress
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import psutil

from . import arguments

_TITLE = re.compile(r"\S*::(EngineCore|Worker)(\S*)")
_SERVER = re.compile(r"\bvllm(?: serve\b|\.entrypoints\.)|^\S*(llama-server|vllm-rs)\b|\bsglang(\.launch_| )serve")
_SGLANG_TITLE = re.compile(r"sglang::(scheduler|detokenizer)(\S*)")
_SLEEPS = re.compile(r"--sleep-idle-seconds (\d{1,6})")
_COMPILERS = re.compile(r"(cc1(plus)?|[cg]\+\+|g?cc|clang\S*|nvcc|cicc|ptxas|cudafe\+\+|hipcc|ninja)(-\d+)?$")
_ACCELERATOR = re.compile(r"/dev/(nvidia|kfd|dri/|davinci|accel|vfio|neuron|dxg)|libtpu|libcuda\.so")
State = Literal["running", "sleeping", "stopped", "gone"]


class Member(NamedTuple):
    name: str
    engine: str  # its rank; empty for an API server, which serves all
    process: psutil.Process  # it knows its start time, so a reused pid reads as gone


class Family(NamedTuple):
    members: tuple[Member, ...]
    accelerated: bool
    partial: bool  # it has ranks on other hosts
    sleeps_after: int = 0  # seconds without a request
    connector: str = ""  # for KV transfers
    has_known_frames: bool = False  # its stacks can be read, as vLLM's can


class Usage(NamedTuple):
    state: State
    cpu: float = 0  # of its main thread and its helper processes, living and reaped
    all_cpu: float = 0
    compiler: bool = False
    futex: bool = False


def servers() -> list[psutil.Process]:
    """The processes that may be the API server of vLLM, SGLang or llama.cpp."""
    found = set()
    for process in map(_process, psutil.pids()):
        with contextlib.suppress(psutil.Error):
            if process and _SERVER.search(line := _line(process)):
                found.add(process)
            elif (
                process and (title := _TITLE.match(line)) and title[1] == "EngineCore" and (parent := process.parent())
            ):
                found.add(parent)
    return list(found)


def _process(pid: int) -> psutil.Process | None:
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid)
    return None


def _line(process: psutil.Process) -> str:
    return " ".join(process.cmdline()).strip()


def find(host: str, port: int, candidates: list[psutil.Process]) -> Family | None:
    sockets, owners = dict(_listening("self", host, port)), []
    for candidate in candidates if len(sockets) == 1 else ():  # a replacement can share the port with a hung server
        with contextlib.suppress(psutil.Error, OSError):
            if _owns(candidate, host, port, sockets):
                owners.append(candidate)
    with contextlib.suppress(psutil.Error):
        if len(owners) == 1 and "llama-server" in owners[0].name():  # one process does it all, and it is not Python
            sleeps = _SLEEPS.search(_line(owners[0]))
            return Family((Member("The server", "", owners[0]),), True, False, int(sleeps[1]) if sleeps else 0)
        if families := list(filter(None, map(_sglang_family, owners))):
            return min(families, key=lambda family: len(family.members[0].process.children(recursive=True)))
        # The Rust front end is a child of `vllm serve`, beside the cores. Before 0.35 the parent has the socket too.
        if rust := next((owner for owner in owners if owner.name() == "vllm-rs"), None):
            parent = rust.parent()
            family = _family(parent, rust) if parent else None
            return family if family and len(family.members) > 1 else None
        # A launcher may have the server's command line, and forked helpers have its socket.
        owners = [owner for owner in owners if any(_engine_title(child) for child in owner.children())]
        family = _family(owners[0], owners[0]) if len(owners) == 1 else None
        return family if family and len(family.members) > 1 else None
    return None


def _listening(pid: int | str, host: str, port: int) -> Iterator[tuple[str, int]]:
    """The inode and owner of each socket that would take a connection, in that process's network namespace."""
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            for row in map(str.split, Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]):
                if row[3] == "0A" and row[1].endswith(f":{port:04X}"):
                    words = re.findall(".{8}", row[1][:-5])
                    address = ipaddress.ip_address(b"".join(int(word, 16).to_bytes(4, sys.byteorder) for word in words))
                    if address.is_unspecified or str(address) == host or (host == "localhost" and address.is_loopback):
                        yield row[9], int(row[7])


def _owns(process: psutil.Process, host: str, port: int, sockets: dict[str, int]) -> bool:
    try:
        links = set()
        for file in Path(f"/proc/{process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                links.add(str(file.readlink()))
        return any(f"socket:[{inode}]" in links for inode in sockets)
    except PermissionError:
        # Without the right to see its files: it asked for this port, in our network, as the socket's user.
        asked = re.findall(r"--port[ =](\d+)", _line(process)) or ["8000" * ("--config" not in _line(process))]
        same = dict(_listening(process.pid, host, port)) == sockets and process.uids().effective in sockets.values()
        return same and asked[-1] == str(port)


def _engine_title(process: psutil.Process) -> tuple[str, str] | None:
    """The engine of the oldest versions has no title."""
    with contextlib.suppress(psutil.Error):
        if title := _TITLE.match(line := _line(process)):
            return title[1], title[2]
        if "multiprocessing.spawn" in line:
            return "EngineCore", ""
    return None


def _sglang_family(server: psutil.Process) -> Family | None:
    members = []
    for child in server.children(recursive=True):
        if title := _SGLANG_TITLE.match(_line(child)):
            rank = next(iter(re.findall(r"DP(\d+)", title[2])), "0") if title[1] == "scheduler" else ""
            members.append(Member(f"The {title[1]}{title[2].replace('_', ' ')}", rank, child))
    return Family((Member("The API server", "", server), *members), True, True) if members else None


def _family(server: psutil.Process, api_server: psutil.Process) -> Family:
    members = [Member("The API server", "", api_server)]
    cores = [(child, title) for child in server.children() if (title := _engine_title(child))]
    titled = [(child, title) for child, title in cores if _TITLE.match(_line(child))]
    for core, (_, suffix) in titled or cores[: len(cores) == 1]:
        rank = next(iter(re.findall(r"DP(\d+)", suffix)), "0")
        members.append(Member("The engine core" + f" of rank {rank}" * (len(titled) > 1), rank, core))
        for child in core.children():
            if (found := _TITLE.match(_line(child))) and found[1] == "Worker":
                place = re.sub(r"^_TP(?=\d+$)", "", re.sub(r"_(DP|EP)\d+", "", found[2])).strip("_")
                members.append(Member(f"Worker {place}" if place else "The worker", rank, child))
    words = server.cmdline()
    given = arguments.read(words if len(words) > 1 else _line(server).split(), Path(f"/proc/{server.pid}"))
    accelerated = any(map(_accelerated, members[1:]))
    return Family(tuple(members), accelerated, given.other_hosts, connector=given.connector, has_known_frames=True)


def _accelerated(member: Member) -> bool:
    try:
        return bool(_ACCELERATOR.search(Path(f"/proc/{member.process.pid}/maps").read_text(errors="replace")))
    except OSError:
        return True  # which asks for more proof


def usage(member: Member, family: Family) -> Usage:
    process, known = member.process, {other.process.pid for other in family.members}
    try:
        status = process.status()
        if status in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD) or not process.is_running():
            return Usage("gone")
        times = process.cpu_times()
        main = sum(thread.user_time + thread.system_time for thread in process.threads() if thread.id == process.pid)
        helped, compiler = times.children_user + times.children_system, False
        for helper in _helpers(process, known) if member.engine else ():
            with contextlib.suppress(psutil.Error):
                helped, compiler = (
                    helped + sum(helper.cpu_times()[:4]),
                    compiler or bool(_COMPILERS.match(helper.name())),
                )
    except psutil.NoSuchProcess:
        return Usage("gone")
    futex = False
    with contextlib.suppress(OSError):
        futex = "futex" in Path(f"/proc/{process.pid}/wchan").read_text()
    # A tracer's pause is not a stop, and a wait for a disk is not sleep.
    states: dict[str, State] = {psutil.STATUS_STOPPED: "stopped", psutil.STATUS_SLEEPING: "sleeping"}
    return Usage(states.get(status, "running"), main + helped, times.user + times.system + helped, compiler, futex)


def _helpers(process: psutil.Process, members: set[int]) -> Iterator[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        for child in process.children():
            if child.pid not in members:
                yield child
                yield from child.children(recursive=True)
