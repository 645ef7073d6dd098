"""Keeps a target's last metrics page for the evidence. A large fleet keeps one less often, and without its bulk."""

import math
import re
import zlib

PER_SECOND = 5  # over all targets
_BULK = re.compile(rb"\n(?:#|[\w:]+_(?:bucket|created)\{)[^\n]*")
_examples: dict[str, bytes] = {}  # by kind of server. Its other pages are packed against it, into a fifth of the room


class LastPage:
    __slots__ = ("_at", "_example", "_packed")

    def __init__(self) -> None:
        self._packed = self._example = b""
        self._at = -math.inf

    def offer(self, page: bytes, now: float, kind: str, *, among: int, brief: bool) -> None:
        if now - self._at >= among / PER_SECOND:
            page = _BULK.sub(b"", page) if brief else page
            self._example = _examples.setdefault(kind, page[: 2**15]) if brief else b""
            packer = zlib.compressobj(5, zdict=self._example)
            self._packed, self._at = packer.compress(page) + packer.flush(), now

    @property
    def text(self) -> str:
        return zlib.decompressobj(zdict=self._example).decompress(self._packed).decode(errors="replace")
