"""Says what a stack means, by the table in data/frames.yaml."""

import re
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from ..observations import Stack
from .stacks import Thread

# Frames that say how it waits, and not what for.
_PLUMBING = re.compile(r"/lib/python[\d.]+t?/(?!(site|dist)-packages)|-packages/(torch|zmq)/|^<")


@cache
def table() -> list[dict[str, Any]]:
    return list(yaml.safe_load((Path(__file__).parent / "data/frames.yaml").read_text()))


def read_stack(threads: list[Thread], line: str, at: float) -> Stack:
    """The main thread comes first. `line` is the source of its innermost frame."""
    frames = threads[0].frames
    shown = next((frame for frame in frames if not _PLUMBING.search(frame.file)), frames[0])
    where = f"`{shown.function.rpartition('.')[2]}` (`{PurePosixPath(shown.file).name}:{shown.line}`)"
    entry = next((entry for entry in table() if _matches(entry, threads, line)), {})
    return Stack(at, entry.get("doing", "other"), where, entry.get("cause", ""), entry.get("remedy", ""))


def _matches(entry: dict[str, Any], threads: list[Thread], line: str) -> bool:
    searched = threads if entry.get("any_thread") else threads[:1]
    frames = (f"{frame.file} {frame.function}" for one in searched for frame in one.frames[: entry.get("innermost")])
    return any(re.search(entry["frames"], frame) for frame in frames) or bool(
        re.search(entry.get("line", "(?!)"), line)
    )
