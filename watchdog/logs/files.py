"""Reads what is added to a file, through rotation, truncation and late creation."""

import glob
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

BUDGET = 1 << 19  # bytes for one poll
OLD_TAIL = 1 << 18
LONGEST_BACKLOG = 1 << 25
_FINGERPRINT = 128
_ARCHIVES = (".gz", ".bz2", ".xz", ".zst", ".zip")

Identity = tuple[int, int]


class Chunk(NamedTuple):
    data: bytes
    fresh: bool = False  # it does not continue the last chunk
    cut: bool = False  # its first line is not whole, and could be the inside of a prompt
    old: bool = False  # it was there before we were


class GrowingFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._identity: Identity | None = None
        self._offset = 0
        self._fingerprint = b""  # the bytes before the offset: if they change, the file was rewritten
        self._truncated = (0, b"")
        self._read_up_to = {_identity(status): status.st_size for _, status in self._candidates()}

    def read(self) -> Iterator[Chunk]:
        """Raises OSError if there is nothing that can be read."""
        if self._descriptor is not None:
            chunk = self._more(self._descriptor)
            yield chunk
            if len(chunk.data) == BUDGET:
                return
        candidates = self._candidates()
        if not candidates:
            self._path.stat()
            raise OSError(0, "not a regular file")
        present = {_identity(status) for _, status in candidates}
        self._read_up_to = {identity: size for identity, size in self._read_up_to.items() if identity in present}
        path, status = max(candidates, key=lambda item: (item[1].st_mtime_ns, _identity(item[1]) == self._identity))
        if _identity(status) != self._identity:
            yield from self._switch(path)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = self._identity = None

    def _candidates(self) -> list[tuple[Path, os.stat_result]]:
        matches = glob.glob(str(self._path)) if glob.has_magic(str(self._path)) else []  # noqa: PTH207
        found = []
        for path in [Path(match) for match in matches if not match.endswith(_ARCHIVES)] or [self._path]:
            try:
                status = path.stat()
            except (OSError, ValueError):
                continue
            if stat.S_ISREG(status.st_mode):
                found.append((path, status))
        return found

    def _switch(self, path: Path) -> Iterator[Chunk]:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        first, left = self._identity is None, (self._offset, self._fingerprint)
        if self._identity is not None:
            self._read_up_to[self._identity] = self._offset
        self.close()
        status = os.fstat(descriptor)
        self._descriptor, self._identity = descriptor, _identity(status)
        start = self._read_up_to.get(self._identity, 0)
        if path != self._path:  # a glob may also match the copy that rotation makes before it truncates
            start = max([start, *(end for end, mark in (left, self._truncated) if _ends_with(descriptor, end, mark))])
        start = start if start <= status.st_size else 0
        yield _tail(descriptor, start)._replace(old=True) if first and start else Chunk(b"", fresh=True)
        self._seek(descriptor, start)
        yield self._more(descriptor)

    def _more(self, descriptor: int) -> Chunk:
        size, fresh = os.fstat(descriptor).st_size, False
        if not _ends_with(descriptor, self._offset, self._fingerprint):
            self._truncated, fresh = (self._offset, self._fingerprint), True
            self._seek(descriptor, 0)
        if size - self._offset > LONGEST_BACKLOG:
            self._seek(descriptor, size)
            return _tail(descriptor, size)
        data = os.pread(descriptor, BUDGET, self._offset)
        self._offset += len(data)
        self._fingerprint = (self._fingerprint + data[-_FINGERPRINT:])[-_FINGERPRINT:]
        return Chunk(data, fresh)

    def _seek(self, descriptor: int, offset: int) -> None:
        length = min(offset, _FINGERPRINT)
        self._offset, self._fingerprint = offset, os.pread(descriptor, length, offset - length)


def _identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


def _ends_with(descriptor: int, end: int, mark: bytes) -> bool:
    return os.pread(descriptor, len(mark), end - len(mark)) == mark


def _tail(descriptor: int, end: int) -> Chunk:
    start = max(0, end - OLD_TAIL) // 4 * 4
    return Chunk(os.pread(descriptor, end - start, start), fresh=True, cut=start > 0)
