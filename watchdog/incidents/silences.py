"""Silences and maintenance windows. They hold back pages and restart commands, never verdicts."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..config.receivers import Maintenance
from ..records import Records
from ..text import rfc3339, utc


def matches(wanted: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    """`*` stands for any text; nothing else is special, so that [::1]:8000 matches itself."""
    return all(
        fnmatchcase(labels.get(name, ""), pattern.replace("[", "[[]").replace("?", "[?]"))
        for name, pattern in wanted.items()
    )


@dataclass(frozen=True)
class Silence:
    id: str
    match: dict[str, str]
    starts_at: float
    ends_at: float
    comment: str
    created_by: str = ""

    def to_json(self) -> dict[str, Any]:
        times = {"starts_at": rfc3339(self.starts_at), "ends_at": rfc3339(self.ends_at)}
        return asdict(self) | times | {"created_by": self.created_by or None}


class Silences:
    def __init__(self, store: Records, wall: Callable[[], float]) -> None:
        self._store = store
        self._wall = wall
        self._silences = store.restore("silence", lambda record: Silence(**record))
        self._windows: Sequence[Maintenance] = ()
        self._open_windows: tuple[int, list[Maintenance]] = (0, [])

    def set_windows(self, windows: Sequence[Maintenance]) -> None:
        self._windows = windows
        self._open_windows = (0, [])

    def add(self, match: Mapping[str, str], seconds: float, comment: str, by: str = "") -> Silence:
        now = self._wall()
        silence = Silence(secrets.token_hex(4), dict(match), now, now + seconds, comment, by)
        self._silences[silence.id] = silence
        self._store.put("silence", silence.id, asdict(silence))
        return silence

    def remove(self, silence_id: str) -> bool:
        """Returns whether it was in force."""
        self._store.delete("silence", silence_id)
        silence = self._silences.pop(silence_id, None)
        return silence is not None and silence.ends_at > self._wall()

    def active(self) -> list[Silence]:
        now = self._wall()
        return [silence for silence in self._silences.values() if silence.ends_at > now]

    def prune(self, now: float) -> None:
        for silence in [silence for silence in self._silences.values() if silence.ends_at <= now]:
            self.remove(silence.id)

    def covering(self, labels: Mapping[str, str]) -> str:
        """Say what silences these labels now, if anything does."""
        if silence := next(iter(self.of(labels)), None):
            by = f" by {silence.created_by}" if silence.created_by else ""
            why = f": {silence.comment}" if silence.comment else ""
            return f"Silenced until {utc(silence.ends_at)}{by}{why}"
        for window in self.open_windows():
            if matches(window.match, labels):
                return f"In the maintenance window {window.cron} ({window.timezone})"
        return ""

    def of(self, labels: Mapping[str, str]) -> list[Silence]:
        return [silence for silence in self.active() if matches(silence.match, labels)]

    def open_windows(self) -> list[Maintenance]:
        now = int(self._wall())
        if self._open_windows[0] != now:
            found = [window for window in self._windows if window.next_start(now - window.duration) <= now]
            self._open_windows = (now, found)
        return self._open_windows[1]
