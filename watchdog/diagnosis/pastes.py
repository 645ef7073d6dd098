"""Parts records that share a line, as they do when a paste has lost its line breaks."""

import re

from ..logs.privacy import ECHO, HEAD, empty_strings

_PROCESS = r"(?:\([\w:. -]{1,60} pid=\d{1,9}[^()]{0,40}\) {1,2}){0,2}"
_RECORD = re.compile(rf"\r|(?=[(DIWEC])(?={_PROCESS}{HEAD.pattern})")
# What Python and drivers print has no head. After "] " it is a message and not a new record.
_BARE = re.compile(
    r"""(?<=[^\]\s])(?<!\.py:\d\d)(?<!\.py:\d\d\d)\s++(?=File "|Traceback \(most|loc\(|\[rank\d|\(\w+ pid=\d"""
    r"|(?:\w{1,40}\.){0,8}[A-Z]\w{0,60}(?:Error|Exception): |KeyboardInterrupt)"
)
_KNOWN_END = re.compile(
    r"((?:Added|Finished|Aborted) request \S{1,200}|(?:usage|used|hit rate): [\d.]{1,8}%\.?|HTTP/1\.1\" 200 OK) "
)
_MODEL_NAME = re.compile(r"The model `(.{1,4000}?)`(?= does not exist)")
_LONGEST_PREFIX = 130


def separate(line: str) -> tuple[list[str], str] | None:
    """A line's records, and what `empty_strings` says of it. None if it is one record."""
    if not _may_be_glued(line):
        return None
    line, reopen = empty_strings(line)
    return _split(line) if _may_be_glued(line) else [line], reopen


def _may_be_glued(line: str) -> bool:
    if "\r" in line or line.count(".py") + line.count("INFO:") > 1:
        return True
    head = line.find(".py:")
    if head > _LONGEST_PREFIX or (head > 0 and line.find("rror", 0, head) >= 0):
        return True
    return not line.endswith(("%", "%.", " OK")) and ("last): " in line or "Avg prompt t" in line or " OK " in line)


def _split(line: str) -> list[str]:
    """The records in a line whose strings were emptied."""
    pieces: list[str] = []
    if "The model `" in line:  # the name is the client's
        line = _MODEL_NAME.sub(lambda name: "The model `…`" if " " in name[1] else name[0], line)
    for piece in _RECORD.split(line):
        if pieces and pieces[-1].endswith(") ") and pieces[-1][0] == "(" and len(pieces[-1]) < 100:
            pieces[-1] += piece
        elif piece:
            pieces.append(piece)
    # Within one record, an exception's name may follow words that say whose it is.
    records, several = [], len(pieces) > 2 or 'File "' in line or line.count(" pid=") > 2
    for piece in pieces:
        piece = piece.rstrip("> ") if piece.endswith(" > ") else piece
        if ECHO.search(piece):
            records.append(piece)
        else:
            for part in _KNOWN_END.sub("\\1\n", piece).split("\n"):
                records += _BARE.split(part) if several else [part]
    return records
