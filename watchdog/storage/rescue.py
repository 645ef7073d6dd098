"""Reads what it can from a store that cannot be opened: one that is corrupt, or on a full or read-only disk."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .database import Changes, connect

Rows = Iterator[tuple[tuple[str, str], Any]]


class Salvage(NamedTuple):
    changes: Changes
    lost: list[str]  # in words


def read_without_writing(path: Path) -> Changes:
    """What a run needs to carry on: every record but charts and closed incidents, and the open spans."""
    # SQLite makes an index file for its log even to read. `immutable` needs none, but ignores the log.
    for mode in ("mode=ro", "immutable=1"):
        with contextlib.suppress(sqlite3.Error), _opened(path, mode) as db:
            found = _records(
                db,
                "kind != 'chart' AND NOT"
                " (kind = 'incident' AND json_valid(body) AND json_extract(body, '$.closed_at') IS NOT NULL)",
            )
            changes: Changes = dict(found)
            with contextlib.suppress(sqlite3.Error):  # format 1 has no spans
                changes.update(_spans(db, "until IS NULL"))
            return changes
    return {}


def salvage(path: Path) -> Salvage:
    """Return what SQLite can still read of a corrupt file. Each table is read up to its first bad page."""
    changes: Changes = {}
    lost = []
    parts: dict[str, Callable[[sqlite3.Connection], Rows]] = {
        "incidents, silences and alerts": lambda db: _records(db, "kind != 'chart'"),
        "uptime history": lambda db: _spans(db, "1"),
    }
    for name, read in parts.items():
        try:
            with _opened(path, "mode=ro") as db:
                changes.update(read(db))  # which keeps the rows that came before an error
        except sqlite3.Error:
            lost.append(f"some or all {name}")
    return Salvage(changes, [*lost, "the charts of past incidents"])


def _opened(path: Path, mode: str) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(connect(f"{path.absolute().as_uri()}?{mode}"))


def _records(db: sqlite3.Connection, where: str) -> Rows:
    for kind, key, body in db.execute(f"SELECT kind, key, body FROM records WHERE {where}"):
        if all(isinstance(text, str) for text in (kind, key, body)):
            yield (kind, key), body


def _spans(db: sqlite3.Connection, where: str) -> Rows:
    for row in db.execute(f"SELECT * FROM spans WHERE {where} AND typeof(since) IN ('real', 'integer')"):
        yield ("spans", row[0]), row[1:]
