"""Text to numbered lines, in bounded memory however long a line is."""

import re

from .privacy import empty_strings, last_record_start

LONGEST = 1 << 18
KEPT = 1 << 13
_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
# Terminals, syslog and pastes each mangle the escape character in their own way.
_MANGLED_COLOUR = re.compile(r"(?:#033|\^\[|\\u001b|\\x1b|\\033|[␛\ufffd])?\[\d[0-9;]{0,30}m(?!s\b|in\b)")
_HAS_MANGLED_COLOUR = re.compile(r"\[\d[0-9;]{0,30}m")
_LOOKALIKES = (("\ufeff", ""), ("\u200b", ""), ("\u00a0", " "), ("\u202f", " "))


def tidy(text: str) -> str:
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if _HAS_MANGLED_COLOUR.search(text):
        text = _MANGLED_COLOUR.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "\0" in text:
        text = text.replace("\0", "")
    if not text.isascii():
        for odd, plain in _LOOKALIKES:
            text = text.replace(odd, plain)
    return text


class Lines:
    def __init__(self, *, cut: bool = False) -> None:
        """`cut` drops the first line."""
        self.number = 1  # of the line that is not complete yet
        self._pending = ""
        self._skipping = cut
        self._newline = ""

    def feed(self, text: str, final: bool = False) -> tuple[int, str]:
        """Whole lines, joined by newlines, and the number of the first. A long line comes in several parts."""
        if not self._newline and text:
            self._newline = "\r" if "\n" not in text and text.count("\r") > 1 else "\n"
        if self._newline == "\r":
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if self._skipping:
            _, newline, text = text.partition("\n")
            text, self._skipping = newline + text, not newline
        first, text = self.number, self._pending + text
        end = len(text) if final else text.rfind("\n") + 1
        block, self._pending = text[:end], text[end:]
        self.number += block.count("\n")
        if len(self._pending) > LONGEST:
            block += self._shorten()
        return first, tidy(block)

    def _shorten(self) -> str:
        """Give up the finished records of an endless line, and all but the two ends of the unfinished one."""
        if '{"' in self._pending[:200]:
            self._pending, self._skipping = self._pending[:KEPT], True
            return ""
        line, reopen = empty_strings(self._pending)
        start = last_record_start(line)
        last = line[start:]
        if len(last) > 2 * KEPT:
            last = f"{last[:KEPT]} … {last[-KEPT:]}"
        self._pending = last + reopen
        return line[:start]
