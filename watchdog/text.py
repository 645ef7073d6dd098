"""Wording shared by verdicts, pages and the terminal."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import groupby

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


def duration(seconds: float) -> str:
    whole = max(0, round(seconds))
    if whole < 120:
        return f"{whole} s"
    minutes = round(whole / 60)
    if minutes < 120:
        return f"{minutes} min"
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        days, hours = divmod(round(whole / 3600), 24)
        return f"{days} days {hours} h" if hours else f"{days} days"
    return f"{hours} h {minutes} min" if minutes else f"{hours} h"


def brief(seconds: float) -> str:
    """A time that may be well under a second."""
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s" if seconds < 120 else duration(seconds)
    )


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, limit: int = 300) -> str:
    """Make outside text safe for a terminal or a log: no control characters, and bounded."""
    text = _UNPRINTABLE.sub(" ", text[: limit * 4]).strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cut_bytes(text: str, limit: int) -> str:
    data = text.encode()
    return text if len(data) <= limit else data[: limit - 3].decode(errors="ignore") + "…"


def rfc3339(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def utc(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def percent(share: float | None) -> str:
    """Rounded down, so that no outage reads as 100%."""
    return "no data" if share is None else f"{int(share * 100_000 + 1e-6) / 1000:g}%"


def alternatives(words: Iterable[str]) -> str:
    """A pattern for any of the words. It is shaped as a tree, which Python searches far faster than a list."""
    groups = groupby(sorted(set(words), reverse=True), lambda word: word[:1])
    branches = [first and re.escape(first) + alternatives(word[1:] for word in group) for first, group in groups]
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"
