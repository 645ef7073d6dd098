"""The SQLite file: its versions, and nothing about what the records mean."""

import contextlib
import json
import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# Step N takes version N - 1 to N. Append; never edit a released step.
MIGRATIONS: Sequence[Sequence[str]] = (
    ("CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (kind, key))",),
    (
        "CREATE TABLE incidents (key TEXT PRIMARY KEY, target, opened_at, began_at, ended_at, closed_at, state, reason,"
        " severity, of_group, labels)",
        "CREATE INDEX incidents_by_time ON incidents (opened_at)",
        "CREATE INDEX incidents_by_target ON incidents (target, opened_at)",
        "CREATE TABLE spans (key TEXT PRIMARY KEY, target, since, until, standing, labels)",
        "CREATE INDEX spans_by_target ON spans (target, since)",
        "INSERT INTO incidents SELECT key, json_extract(body, '$.target'),"
        " coalesce(json_extract(body, '$.opened_at'), json_extract(body, '$.began_at'), 0),"
        " coalesce(json_extract(body, '$.began_at'), json_extract(body, '$.opened_at'), 0),"
        " json_extract(body, '$.closed_at'), json_extract(body, '$.closed_at'), json_extract(body, '$.state'),"
        " json_extract(body, '$.reason'), json_extract(body, '$.severity'), 0, json_extract(body, '$.target_labels')"
        " FROM records WHERE kind = 'incident' AND json_valid(body)",
        # Format 1 shows that a target was watched only while it had an incident.
        "INSERT INTO spans SELECT key, target, began_at, closed_at, 'up', labels FROM incidents WHERE closed_at",
    ),
)
LOOKED_UP = ("incident", "chart")  # kinds of record that are too many to load
# A text is a record's body, and a tuple is the rest of a row of the table that the kind names.
Changes = Mapping[tuple[str, str], str | tuple[Any, ...] | None]


class TooNew(sqlite3.Error):
    pass


class Corrupt(sqlite3.Error):
    sqlite_errorname = "SQLITE_CORRUPT"


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=1, uri=isinstance(path, str))
    db.text_factory = lambda data: data.decode(errors="replace")
    return db


class Database:
    def __init__(self, path: Path | None, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
        self._db = _connect(path or ":memory:")
        try:
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version > len(migrations):
                raise TooNew(
                    f"it has format {version}, from a newer vllm-watchdog; this one reads up to {len(migrations)}"
                )
            if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise Corrupt("it fails SQLite's check")
            self._db.execute("PRAGMA journal_mode = WAL")
            for number, statements in enumerate(migrations[version:], version + 1):
                with self._db:
                    self._db.execute("BEGIN")
                    for statement in (*statements, f"PRAGMA user_version = {number}"):
                        self._db.execute(statement)
            self.rows: list[tuple[str, str, str]] = self._db.execute(
                "SELECT kind, key, body FROM records WHERE kind NOT IN (?, ?)"
                " OR (kind = 'incident' AND NOT EXISTS (SELECT 1 FROM incidents WHERE incidents.key = records.key"
                " AND closed_at IS NOT NULL)) ORDER BY kind, key",
                LOOKED_UP,
            ).fetchall()
        except sqlite3.Error:
            self._db.close()
            raise

    def commit(self, changes: Changes) -> None:
        with self._db:
            self._db.execute("BEGIN")
            for key, body in changes.items():
                if body is None:
                    self._db.execute("DELETE FROM records WHERE kind = ? AND key = ?", key)
                elif isinstance(body, str):
                    self._db.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?)", (*key, body))
                else:
                    self._db.execute(f"INSERT OR REPLACE INTO {key[0]} VALUES (?{', ?' * len(body)})", (key[1], *body))

    def execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        return self._db.execute(statement, values)

    def close(self) -> None:
        self._db.close()


def salvage(path: Path) -> dict[tuple[str, str], str]:
    """The records that a corrupt file still gives up. Incidents are picked out of its bytes too, to be resolved."""
    found: dict[tuple[str, str], str] = {}
    events: dict[str, tuple[bool, int]] = {}
    for record in _loose_incidents(path):
        if (age := (record.get("closed_at") is not None, len(record["timeline"]))) > events.get(
            record["id"], (False, -1)
        ):
            events[record["id"]], found["incident", record["id"]] = age, json.dumps(record)
    with contextlib.suppress(sqlite3.Error), contextlib.closing(_connect(f"{path.as_uri()}?mode=ro")) as db:
        for kind, key, body in db.execute("SELECT kind, key, body FROM records WHERE kind != 'chart'"):
            if all(isinstance(text, str) for text in (kind, key, body)):
                found[kind, key] = body
    return found


def _loose_incidents(path: Path) -> Iterator[dict[str, Any]]:
    for file in filter(Path.exists, (path, Path(f"{path}-wal"))):
        with file.open("rb") as stream:
            while pages := stream.read(2**20):
                for start in re.finditer(rb'\{"target": ', pages):
                    with contextlib.suppress(ValueError):
                        record = json.JSONDecoder().raw_decode(
                            pages[start.start() : start.end() + 4096].decode("latin-1")
                        )[0]
                        if isinstance(record.get("id"), str) and isinstance(record.get("timeline"), list):
                            yield record
