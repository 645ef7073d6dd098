"""Python stacks through py-spy, without locals and without pausing the process."""

import asyncio
import contextlib
import json
import shutil
import sysconfig
from pathlib import Path
from typing import Any, NamedTuple

from ..redact import clean

PATIENCE = 3
TRIES = 3  # a stack that changes while it is read fails about one time in ten
_FORBIDDEN = "py-spy may not read them"
DEEPEST, MOST_THREADS = 200, 200


class Frame(NamedTuple):
    function: str
    file: str
    line: int


class Thread(NamedTuple):
    name: str
    main: bool
    frames: tuple[Frame, ...]  # the innermost first


class NoStacks(Exception):
    pass


def _program() -> str:
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if program is None:
        raise NoStacks("py-spy is not installed")
    return program


def obstacle(pid: int) -> str:
    """What would keep py-spy from a process, as far as that can be told without running it."""
    try:
        _program()
        Path(f"/proc/{pid}/maps").open("rb").close()
    except (NoStacks, OSError) as error:
        return str(error) if isinstance(error, NoStacks) else _FORBIDDEN
    return ""


async def dump(pid: int) -> list[Thread]:
    program = _program()
    problem = ""
    for _ in range(TRIES):
        output, errors = await _run(program, "dump", "--json", "--nonblocking", "--pid", str(pid))
        with contextlib.suppress(ValueError, LookupError, TypeError):
            threads = [_thread(thread, pid) for thread in json.loads(output)[:MOST_THREADS]]
            if any(thread.main and thread.frames for thread in threads):
                return sorted(threads, key=lambda thread: not thread.main)
        problem = clean(errors.decode(errors="replace").partition("\n")[0], 100)
        if "ermission" in problem or "not permitted" in problem:
            raise NoStacks(_FORBIDDEN)
    raise NoStacks(f"py-spy failed ({problem or 'no stack'})")


async def _run(*words: str) -> tuple[bytes, bytes]:
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            *words, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe, env={}
        )
    except OSError as error:
        raise NoStacks(f"py-spy cannot start ({error.strerror})") from None
    try:
        return await asyncio.wait_for(process.communicate(), PATIENCE)
    except TimeoutError:
        raise NoStacks(f"py-spy took over {PATIENCE} s") from None
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()


def _thread(thread: Any, pid: int) -> Thread:
    frames = tuple(
        Frame(clean(f["name"], 100), clean(f["filename"], 300), int(f["line"])) for f in thread["frames"][:DEEPEST]
    )
    name = clean(thread.get("thread_name") or "", 100)
    return Thread(name, thread.get("os_thread_id") == pid or name == "MainThread", frames)


def source_line(pid: int, frame: Frame) -> str:
    """A lock is taken in C, so only the line of Python that called it shows that."""
    path = Path(f"/proc/{pid}/root") / frame.file.lstrip("/")
    with contextlib.suppress(OSError, IndexError, ValueError):
        if path.suffix == ".py" and path.is_file() and path.stat().st_size < 2**22:
            return path.read_text(errors="replace").split("\n")[frame.line - 1].partition("#")[0]
    return ""


def as_text(threads: list[Thread]) -> str:
    return "".join(
        f"  Thread {thread.name}\n" + "".join(f"    {f.function} ({f.file}:{f.line})\n" for f in thread.frames)
        for thread in threads
    )
