"""Feeds a stream, compressed or not, to a replay."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable
from itertools import pairwise
from typing import Any, BinaryIO

from ..decoding import decoded
from ..logs import Catalogue
from ..logs.records import STAMP
from .conclusion import conclude
from .replay import Replay
from .report import Evidence, Report

BLOCK = 1 << 18
LONGEST_TURNED_MB = 32
_OPENERS: dict[bytes, Callable[[Any], io.BufferedIOBase]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_NOT_READ = {b"PK\x03\x04": "a zip archive", b"\x28\xb5\x2f\xfd": "compressed with zstd"}


class Unreadable(Exception):
    """The input is not a log that can be read."""


class _Counted(io.RawIOBase):
    def __init__(self, stream: BinaryIO, progress: Callable[[int], object]) -> None:
        self._stream, self._progress = stream, progress

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._progress(len(data))
        return len(data)


def diagnose(
    stream: BinaryIO,
    catalogue: Catalogue,
    progress: Callable[[int], object] = lambda size: None,
    age: float | None = None,
) -> Report:
    """`progress` is told the size of each piece taken from `stream`, which was last written to `age` seconds ago."""
    raw = io.BufferedReader(_Counted(stream, progress), BLOCK)
    head = raw.peek(8)
    for magic, what in _NOT_READ.items():
        if head.startswith(magic):
            raise Unreadable(f"it is {what}; unpack it first")
    opener = next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)
    plain = opener(raw) if opener else raw
    replay, damaged, turned = Replay(catalogue), False, 0
    try:
        data = b""
        while len(data) < BLOCK and (more := plain.read1(BLOCK)):
            data += more
        if _newest_first(data):
            data, turned = _turned(data + plain.read(LONGEST_TURNED_MB * 2**20))
        while data:
            for start in range(0, len(data), BLOCK):
                replay.feed(data[start : start + BLOCK])
            data = plain.read1(BLOCK)
    except (EOFError, OSError, zlib.error, lzma.LZMAError):
        if opener is None:
            raise
        replay.feed(data if not replay.recognised else b"")
        damaged = True
    replay.finish()
    report = conclude(replay, age)
    if turned:
        report.evidence = [Evidence(turned + 1 - line.line, line.text) for line in report.evidence]
        report.findings.append(
            "The log is newest first. Only the evidence has its line numbers; the rest count from its end."
        )
    if damaged:
        report.findings.append("The compressed file is cut off or damaged; only the part before that was read.")
    return report


def _newest_first(head: bytes) -> bool:
    """Whether the log has its newest line first, as log viewers export it."""
    times = [found[2] for found in STAMP.finditer(head.replace(b"\0", b"").decode("latin-1"))]
    back, forth = sum(a > b for a, b in pairwise(times)), sum(a < b for a, b in pairwise(times))
    if back or forth:
        return back > 3 * forth and not (back == 1 and times[0].startswith("12") and times[-1].startswith("01"))
    return all(0 <= find(b'File "') < find(b"Traceback (most") for find in (head.find, head.rfind))


def _turned(data: bytes) -> tuple[bytes, int]:
    if len(data) > LONGEST_TURNED_MB * 2**20:
        raise Unreadable(f"it is newest first, and over the limit of {LONGEST_TURNED_MB} MB for that; turn it with tac")
    text = decoded(data).removesuffix("\n")
    return "\n".join(text.split("\n")[::-1]).encode(errors="replace"), text.count("\n") + 1
