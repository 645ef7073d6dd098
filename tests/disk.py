"""A disk that can fill, as SQLite meets it."""

import contextlib
import sqlite3
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

WRITES = ("INSERT", "DELETE", "UPDATE", "CREATE", "ALTER", "PRAGMA journal_mode")


@contextlib.contextmanager
def fillable_disk():
    disk, connect = SimpleNamespace(full=False), sqlite3.connect

    class OnDisk(sqlite3.Connection):
        def execute(self, statement, *values):
            if disk.full and statement.startswith(WRITES):
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(statement, *values)

    def connect_there(path, **options):
        if not isinstance(path, Path):
            return connect(path, **options)
        db = connect(path, factory=OnDisk, **options)
        db.execute("PRAGMA synchronous = OFF")  # no test loses power
        return db

    with mock.patch("sqlite3.connect", connect_there):
        yield disk
