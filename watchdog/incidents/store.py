"""Keeps a copy of the watchdog's memory on disk. Memory is the truth, so a failing disk stops nothing.

Closed incidents are too many for that, and are looked up; without a usable disk, in a database that is in memory.
Everything put within one turn of the event loop is committed together: an incident is never stored without the
alerts that it queued.
"""

import asyncio
import contextlib
import fcntl
import json
import logging
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from .database import LOOKED_UP, Database, is_damage, salvage

T = TypeVar("T")
FILE = "watchdog.db"
RETRY = 10
log = logging.getLogger(__name__)


class StateDirInUse(Exception):
    pass


class Unreadable(Exception):
    pass


class Store:
    def __init__(self, directory: Path | None) -> None:
        self.directory = directory
        self.problem = ""
        self.damaged_copy: Path | None = None
        self.unreadable = 0  # records
        self.durable = False
        self._lock: int | None = None
        self._changes: dict[tuple[str, str], str | tuple[Any, ...] | None] = {}
        self._dirty = asyncio.Event()
        self._waiting: list[asyncio.Future[None]] = []
        self._writing = False
        self._writer = ThreadPoolExecutor(1, "store")  # its own, so that slow lookups cannot hold it up
        self._turn = asyncio.Lock()  # so that no more than one lookup is ever ahead of a write
        self._closed = False
        try:
            self._db = self._open(directory) if directory else Database(None)
            self.durable = directory is not None
        except (OSError, sqlite3.Error) as error:
            self._fail(error)
            self._db = Database(None)

    def _open(self, directory: Path) -> Database:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = os.open(directory, os.O_RDONLY)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise StateDirInUse(f"another vllm-watchdog is using {directory}; give each its own --state-dir") from None
        except OSError as error:
            log.warning("Cannot lock %s (%s); make sure that no other watchdog uses it", directory, error.strerror)
        try:
            return Database(directory / FILE)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            self.damaged_copy = directory / f"{FILE}.damaged-{time.time_ns()}"
            saved = salvage((directory / FILE).absolute())
            for suffix in ("", "-wal", "-shm"):
                with contextlib.suppress(FileNotFoundError):
                    (directory / f"{FILE}{suffix}").rename(f"{self.damaged_copy}{suffix}")
            log.error("The store is corrupt (%s). It is kept as %s", error, self.damaged_copy)
            log.error("A new store begins with the %d records that could be read from it", len(saved))
            with contextlib.closing(Database(directory / FILE)) as fresh:
                fresh.commit(saved)
            return Database(directory / FILE)

    def _fail(self, error: Exception) -> None:
        if not self.problem:
            log.error("Cannot use the store in %s (%s). Carrying on in memory only", self.directory, error)
        self.problem = str(error)

    def restore(self, kind: str, build: Callable[[Any], T]) -> dict[str, T]:
        """What was stored of one kind, in key order. It can be taken once."""
        found: dict[str, T] = {}
        for _, key, body in (row for row in self._db.rows if row[0] == kind):
            try:
                found[key] = build(json.loads(body))
            except (ValueError, TypeError, LookupError, AttributeError):
                self.unreadable += 1
                log.error("The stored %s %r is damaged; it is left in the file and ignored", kind, key)
        self._db.rows = [row for row in self._db.rows if row[0] != kind]
        return found

    def put(self, kind: str, key: str, record: Any) -> None:
        if self.durable or kind in LOOKED_UP:
            self._changes[kind, key] = json.dumps(record)
            self._dirty.set()

    def put_row(self, table: str, key: str, row: tuple[Any, ...]) -> None:
        self._changes[table, key] = row
        self._dirty.set()

    def delete(self, kind: str, key: str) -> None:
        if self.durable:
            self._changes[kind, key] = None
            self._dirty.set()

    def at_start(self, work: Callable[[Database], T]) -> T | None:
        try:
            return work(self._db)
        except sqlite3.Error as error:
            self._fail(error)
            return None

    async def look_up(self, work: Callable[[Database], T], patience: float = 20) -> T:
        """Runs `work` in the store's thread, after what was put."""
        try:
            async with asyncio.timeout(patience), self._turn:
                await self.settled()
                return await asyncio.get_running_loop().run_in_executor(self._writer, work, self._db)
        except (OSError, sqlite3.Error) as error:
            raise Unreadable(f"The store cannot be read: {str(error) or 'it does not answer'}.") from None

    async def settled(self, patience: float = 2) -> None:
        """Wait until what was put is on disk, but not for a disk that hangs or fails."""
        if (self._changes or self._writing) and not (self.problem and self.durable):
            self._waiting.append(asyncio.get_running_loop().create_future())
            self._dirty.set()
            await asyncio.wait([self._waiting[-1]], timeout=patience)

    async def run(self) -> None:
        while not self._closed:
            await self._dirty.wait()
            self._dirty.clear()
            changes, self._changes, waiting, self._waiting = self._changes, {}, self._waiting, []
            self._writing = True
            try:
                await asyncio.get_running_loop().run_in_executor(self._writer, self._db.commit, changes)
                if self.problem and self.durable:
                    log.info("The store works again")
                    self.problem = ""
            except (OSError, sqlite3.Error) as error:
                self._fail(error)
                self._changes = changes | self._changes
            self._writing = False
            for waiter in waiting:
                waiter.set_result(None)
            if self.problem and self.durable:
                await asyncio.sleep(RETRY)
                self._dirty.set()

    def close(self) -> None:
        self._writer.shutdown()
        with contextlib.suppress(sqlite3.Error):
            self._db.commit(self._changes)
        self._db.close()
        if self._lock is not None:
            os.close(self._lock)
        self._closed, self._lock = True, None
