"""The SQLite file: its versions, and nothing about what the records mean."""

import sqlite3
from collections.abc import Sequence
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
    (
        "ALTER TABLE incidents ADD COLUMN grouped DEFAULT 0",
        "ALTER TABLE incidents ADD COLUMN recovered DEFAULT 0",
        "UPDATE incidents SET (grouped, recovered) = (SELECT coalesce(json_extract(body, '$.grouped'), 0),"
        " coalesce(json_extract(body, '$.outcome') LIKE 'Recovered%', 0) FROM records"
        " WHERE kind = 'incident' AND records.key = incidents.key AND json_valid(body))",
    ),
    (),  # format 4 has the same tables. `upgrade.py` rewrites the records
)
LOOKED_UP = ("incident", "chart", "retired")  # kinds of record that are read on demand, and not at the start
# A text is a record's body, and a tuple is the rest of a row of the table that the kind names.
Changes = dict[tuple[str, str], str | tuple[Any, ...] | None]


class TooNew(sqlite3.Error):
    pass


class Corrupt(sqlite3.Error):
    sqlite_errorname = "SQLITE_CORRUPT"


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))


def connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=1, uri=isinstance(path, str))
    db.text_factory = lambda data: data.decode(errors="replace")
    return db


class Database:
    def __init__(self, path: Path | None, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
        self._db = connect(path or ":memory:")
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
        except sqlite3.Error:
            self._db.close()
            raise

    def working_records(self) -> list[tuple[str, str, str]]:
        """The kind, key and body of all that is held in memory: everything but charts and closed incidents."""
        return self._db.execute(
            "SELECT kind, key, body FROM records WHERE kind NOT IN (?, ?, ?)"
            " OR (kind = 'incident' AND NOT EXISTS (SELECT 1 FROM incidents WHERE incidents.key = records.key"
            " AND closed_at IS NOT NULL)) ORDER BY kind, key",
            LOOKED_UP,
        ).fetchall()

    def contents(self) -> Changes:
        """All of it, as the changes that would make it."""
        found: Changes = {(kind, key): body for kind, key, body in self._db.execute("SELECT * FROM records")}
        for table in ("incidents", "spans"):
            found |= {(table, row[0]): row[1:] for row in self._db.execute(f"SELECT * FROM {table}")}
        return found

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
