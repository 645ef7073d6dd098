"""Bytes to records. Most of a log is routine, and this passes over it without parsing it."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from ..decoding import LogDecoder
from .catalogue import any_of
from .envelopes import Envelopes, may_hold_envelopes
from .lines import Lines
from .privacy import ECHO, HEAD, empty_strings
from .records import STAMP, Record, parse

_LOAD = re.compile(
    r"generation t\w+: (\d{1,9})\.\d \w+/s, (?:Reqs )?Running: (\d{1,9})(?: reqs)?, (?:Swapped: 0 reqs, )?\w+: (\d)"
)
_PLAIN_FRAME = re.compile(r'  File "[^"]*", line \d+, in \w+$')
_TELLTALE = re.compile(r"vllm/|vllm\.\w|Traceback \(most recent call last\)|\(\w+ pid=\d")
_ONCE = ("Added request ", "Finished request ", "Aborted request ")
_ECHOES = re.compile("Received request |Generated response |Request ")
_LONE_ACCESS = 100  # a shorter access line has no room for another record
_COALESCED = 50
PASTED_TRACEBACK = 400  # a paste may begin in the middle of one
Repair = Callable[[str], tuple[list[str], str] | None]
_trigger = lru_cache(maxsize=8)(any_of)


class Reader:
    def __init__(self, words: frozenset[str], repair: Repair | None, *, cut: bool = False) -> None:
        """With `repair`, the reader gives the lines that hold one of `words`. Without, it gives nearly all lines."""
        self.attend = PASTED_TRACEBACK  # how many of the next lines to give whatever they hold
        self.answers = 0  # successful POST requests so far, of which few are given
        self.last_routine: Record | None = None  # the last line with a time that was passed over
        self.recognised = False
        self._wanted = _trigger(words).search
        self._repair, self._everything = repair, repair is None
        self._lines, self._envelopes = Lines(cut=cut), Envelopes()
        self._decoder: LogDecoder | None = None
        self._answered: set[bool] = set()
        self._requests: set[str] = set()
        self._in_prompt = ""
        self._passed: tuple[int, str] | None = None  # the last line with a time that was passed over
        self._steady: dict[str, tuple[bool, int]] = {}
        self._held: dict[str, tuple[int, str]] = {}

    @property
    def line_number(self) -> int:
        return self._lines.number

    def listen_again(self) -> None:
        """Give the next successful GET and POST, of which only the first are given otherwise, and stats lines."""
        self._answered.clear()
        self._steady.clear()

    def feed(self, data: bytes, final: bool = False) -> Iterator[Record]:
        first, block = self._lines.feed(self._decode(data, final), final)
        self.recognised = self.recognised or bool(STAMP.search(block) or _TELLTALE.search(block))
        lines: Iterable[tuple[int, str]] = enumerate(block.split("\n"), first)
        if may_hold_envelopes(block):
            lines = self._envelopes.open(lines)
        yield from self._select(self._separate(lines))
        if final:
            yield from self._select(self._separate((self.line_number, line) for line in self._envelopes.flush()))
        yield from self._release()
        if final:
            yield from self._tell_time()

    def _decode(self, data: bytes, final: bool) -> str:
        if self._decoder is None and data:
            self._decoder = LogDecoder(data)
        return self._decoder.decode(data, final) if self._decoder else ""

    def _separate(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        for number, line in lines:
            if not line:
                continue
            if self._in_prompt:
                opening, self._in_prompt = self._in_prompt, ""
                if not HEAD.search(line, 0, 200):  # a collector broke the line inside a prompt
                    line = f"Received request (continued): {opening}{line}"
            if line.endswith(" 200 OK") and len(line) < _LONE_ACCESS and (post := '"POST' in line) in self._answered:
                self.answers += post
                continue
            heads = line.count(".py") + line.count("INFO:")
            if heads == 2 and not self.attend and not self._everything and _is_plain_frame(line):
                continue
            if self._repair and (repaired := self._repair(line)):
                pieces, self._in_prompt = repaired
            else:
                if "\r" in line or (not line.endswith(("None.", " OK", "%")) and _ECHOES.search(line)):
                    line, self._in_prompt = empty_strings(line)
                pieces = line.split("\r")
            for piece in pieces:
                yield number, piece

    def _select(self, lines: Iterable[tuple[int, str]]) -> Iterator[Record]:
        for number, line in lines:
            if self._passes_over(number, line):
                continue
            if self._held:
                yield from self._release()
            record = parse(number, line)
            if self._passed and not record.own_stamp:
                yield from self._tell_time()
            self._passed = None
            yield record

    def _passes_over(self, number: int, line: str) -> bool:
        if 'HTTP/1.1" 2' in line and len(line) < 300:
            post = '"POST' in line
            self.answers += post
            repeated = post in self._answered
            self._answered.add(post)
            return repeated
        if self._everything:
            return False
        if ("equest " in line or "esponse " in line) and self._is_routine_request(line):
            self._passed = (number, line)
            return True
        if "Avg prompt t" in line:
            held = self._hold(number, line)
            if not held:
                self._requests.clear()
            return held
        if self.attend:
            self.attend -= 1
            return False
        if self._wanted(line):
            return False
        if ".py:" in line:
            self._passed = (number, line)
        return True

    def _tell_time(self) -> Iterator[Record]:
        """A record that holds only the time, for the next one, which has none."""
        if self._passed:
            record = self.last_routine = parse(*self._passed)
            self._passed = None
            yield Record(record.line, "", "", record.stamp, own_stamp=record.own_stamp)

    def _is_routine_request(self, line: str) -> bool:
        if "Received request " in line[:300] or (ECHO.search(line, 0, 400) and "Dumping scheduler" not in line):
            return True
        for words in _ONCE:
            if words in line:
                repeated = words in self._requests
                self._requests.add(words)
                return repeated
        return False

    def _hold(self, number: int, line: str) -> bool:
        """Whether to skip this stats line. Of a run of ordinary lines, only the first three and the last are read."""
        start = line.find("Avg prompt t")
        engine = line[start - 5 : start] if line.endswith("Engine ", 0, start - 5) else ""
        found = _LOAD.search(line, start)
        if not found or int(found[1]) < max(int(found[2]), queued := found[3] != "0"):
            self._steady.clear()
            return False
        if found[2] == "0":
            self._requests.clear()
        was_queued, run = self._steady.get(engine, (queued, 0))
        if was_queued != queued or run > _COALESCED:
            self._steady.clear()
            run = 0
        self._steady[engine] = (queued, run + 1)
        if run >= 3:
            self._held[engine], self._passed = (number, line), None
        return run >= 3

    def _release(self) -> Iterator[Record]:
        held, self._held = self._held, {}
        for number, line in sorted(held.values(), key=lambda item: item[0]):
            yield parse(number, line)


def _is_plain_frame(line: str) -> bool:
    start = line.find('  File "', 0, 200)
    return start >= 0 and _PLAIN_FRAME.match(line, start) is not None
