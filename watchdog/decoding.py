"""Bytes to text, for the files and logs that people save."""

import codecs
import logging
import re

LONGEST_HELD = 2**18
_REST_OF_A_LINE = re.compile(rb"[\x80-\xff][^\n]*")
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it would warn once for each line with a bad byte


def decoded(data: bytes) -> str:
    """A byte order mark decides. Without one, the first of these encodings in which the bytes are valid does."""
    from bs4.dammit import UnicodeDammit  # a sidecar that reads no file saves the memory

    return UnicodeDammit(data, user_encodings=["utf-8", "gb2312", "windows-1252"]).unicode_markup or ""


class LogDecoder:
    """Decodes each line by itself, since several programs write to a log and one bad byte must not spoil the rest."""

    def __init__(self, start: bytes) -> None:
        from bs4.dammit import EncodingDetector

        _, marked = EncodingDetector.strip_byte_order_mark(start)
        self._wide = codecs.getincrementaldecoder(marked)("replace") if marked and marked != "utf-8" else None
        self._unfinished = b""

    def decode(self, data: bytes, final: bool) -> str:
        if self._wide:
            return self._wide.decode(data, final)
        data, self._unfinished = self._unfinished + data, b""
        if data.isascii():
            return data.decode()
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if not final and len(data) - end < LONGEST_HELD:
            data, self._unfinished = data[:end], data[end:]
        return _REST_OF_A_LINE.sub(lambda rest: decoded(rest[0]).encode(), data).decode()
