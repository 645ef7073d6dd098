"""Keeps a target's last metrics page for the evidence. A large fleet keeps one less often, and without its bulk."""

import math
import re
import zlib

from .scale import Scale

_BULK = re.compile(rb"\n(?:#|[\w:]+_(?:bucket|created)\{)[^\n]*")
_examples: dict[str, bytes] = {}  # by kind of server. Its other pages are packed against it, into a fifth of the room


class LastPage:
    __slots__ = ("_at", "_example", "_packed")

    def __init__(self) -> None:
        self._packed = b""
        self._example = b""
        self._at = -math.inf

    def offer(self, page: bytes, now: float, kind: str, scale: Scale) -> None:
        if now - self._at < scale.page_spacing:
            return
        self._at = now
        self._example = b""
        if scale.large:
            page = _BULK.sub(b"", page)
            self._example = _examples.setdefault(kind, page[: 2**15])
        packer = zlib.compressobj(5, zdict=self._example)
        self._packed = packer.compress(page) + packer.flush()

    @property
    def text(self) -> str:
        return zlib.decompressobj(zdict=self._example).decompress(self._packed).decode(errors="replace")
