"""Keeps a copy of the watchdog's memory on disk. Memory is the truth, so a failing disk stops nothing.

Closed incidents are too many for that, and are looked up; without a usable disk, in a database that is in memory.
Everything put within one turn of the event loop is committed together: an incident is never stored without the
record of its alerts.
"""

import asyncio
import contextlib
import fcntl
import json
import logging
import math
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from ..text import count
from . import rescue, upgrade
from .database import LOOKED_UP, Changes, Database, TooNew, is_damage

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
        self.durable = False  # the database is the one on disk
        self._lost: list[str] = []  # with the damaged copy
        self._borrowed: Changes | None = None  # what was copied from a file that cannot be written yet
        self._lock: int | None = None
        self._changes: Changes = {}
        self._dirty = asyncio.Event()
        self._waiting: list[asyncio.Future[None]] = []
        self._writing = False
        self._writer = ThreadPoolExecutor(1, "store")  # its own, so that other work cannot hold it up
        self._turn = asyncio.Lock()  # so that no more than one lookup is ever ahead of a write
        self._closed = False
        try:
            self._db = self._open(directory) if directory else Database(None)
            self._unrestored = self._db.working_records()
            self.durable = directory is not None
        except (OSError, sqlite3.Error) as error:
            self._fail(error)
            self._db = Database(None)
            if directory and not isinstance(error, TooNew):
                self._borrowed = rescue.read_without_writing(directory / FILE)
                self._db.commit(self._borrowed)
                self._dirty.set()
            self._unrestored = self._db.working_records()
        self._upgrade()

    def _upgrade(self) -> None:
        """Rewrite older records here, and not in a migration, since they may come from a file that is read-only."""
        bodies = {(kind, key): body for kind, key, body in self._unrestored}
        for (kind, key), record in upgrade.upgraded(self._unrestored).items():
            if record is None:
                bodies.pop((kind, key), None)
                self.delete(kind, key)
            else:
                bodies[kind, key] = json.dumps(record)
                self.put(kind, key, record)
        self._unrestored = [(*place, body) for place, body in sorted(bodies.items())]

    def _open(self, directory: Path) -> Database:
        directory.mkdir(parents=True, exist_ok=True, mode=0o700)
        if self._lock is None:
            self._lock = _lock(directory)
        try:
            return Database(directory / FILE)
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
            return self._replace_corrupt(directory, error)

    def _replace_corrupt(self, directory: Path, error: sqlite3.Error) -> Database:
        self.damaged_copy = directory / f"{FILE}.damaged-{time.time_ns()}"
        saved, self._lost = rescue.salvage(directory / FILE)
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                (directory / f"{FILE}{suffix}").rename(f"{self.damaged_copy}{suffix}")
        log.error("The store is corrupt (%s). It is kept as %s", error, self.damaged_copy)
        log.error("A new store begins with %d records from it. Lost: %s", len(saved), "; ".join(self._lost))
        fresh = Database(directory / FILE)
        fresh.commit(saved)
        return fresh

    def _return_to_disk(self) -> None:
        """Write what has happened in memory to the file, and carry on with that. Raises while it cannot."""
        assert self.directory and self._borrowed is not None
        disk = self._open(self.directory)
        try:
            deleted: Changes = dict.fromkeys(self._borrowed)
            disk.commit(deleted | self._db.contents())
        except sqlite3.Error:
            disk.close()
            raise
        self._db.close()
        self._db = disk
        self._borrowed = None
        self.durable = True

    def problems(self) -> list[str]:
        found = []
        if self.problem:
            found.append(f"The store cannot be used, so nothing new survives a restart: {self.problem}")
        if self.damaged_copy:
            found.append(
                f"The store was corrupt. It is kept as {self.damaged_copy.name}. Lost: {'; '.join(self._lost)}."
            )
        if self.unreadable:
            found.append(f"The store has {count(self.unreadable, 'damaged record')}; the log names each.")
        return found

    def _fail(self, error: Exception) -> None:
        if not self.problem:
            log.error("Cannot use the store in %s (%s). Carrying on in memory only", self.directory, error)
        self.problem = str(error)

    def restore(self, kind: str, build: Callable[[Any], T]) -> dict[str, T]:
        """What was stored of one kind, in key order. It can be taken once."""
        found: dict[str, T] = {}
        for _, key, body in (row for row in self._unrestored if row[0] == kind):
            try:
                found[key] = build(json.loads(body))
            except (ValueError, TypeError, LookupError, AttributeError):
                self.unreadable += 1
                log.error("The stored %s %r is damaged; it is left in the file and ignored", kind, key)
        self._unrestored = [row for row in self._unrestored if row[0] != kind]
        return found

    def put(self, kind: str, key: str, record: Any) -> None:
        if self.directory or kind in LOOKED_UP:
            self._changes[kind, key] = json.dumps(record)
            self._dirty.set()

    def put_row(self, table: str, key: str, row: tuple[Any, ...]) -> None:
        self._changes[table, key] = row
        self._dirty.set()

    def delete(self, kind: str, key: str) -> None:
        if self.directory:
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
                return await asyncio.get_running_loop().run_in_executor(self._writer, lambda: work(self._db))
        except (OSError, sqlite3.Error) as error:
            raise Unreadable(f"The store cannot be read: {str(error) or 'it does not answer'}.") from None

    async def settled(self, patience: float = 2) -> None:
        """Wait until what was put is on disk, but not for a disk that hangs or fails."""
        if (self._changes or self._writing) and not (self.problem and self.durable):
            self._waiting.append(asyncio.get_running_loop().create_future())
            self._dirty.set()
            await asyncio.wait([self._waiting[-1]], timeout=patience)

    async def run(self) -> None:
        tried_at = -math.inf
        while not self._closed:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(RETRY if self._borrowed is not None else None):
                    await self._dirty.wait()
            self._dirty.clear()
            await self._write()
            now = asyncio.get_running_loop().time()
            if self._borrowed is not None and now - tried_at >= RETRY:
                tried_at = now
                await self._attempt(self._return_to_disk)
            if self.problem and self.durable:
                await asyncio.sleep(RETRY)
                self._dirty.set()

    async def _write(self) -> None:
        changes, self._changes = self._changes, {}
        waiting, self._waiting = self._waiting, []
        self._writing = True
        if not await self._attempt(lambda: self._db.commit(changes)):
            self._changes = changes | self._changes
        self._writing = False
        for waiter in waiting:
            waiter.set_result(None)

    async def _attempt(self, work: Callable[[], None]) -> bool:
        try:
            await asyncio.get_running_loop().run_in_executor(self._writer, work)
        except (OSError, sqlite3.Error, StateDirInUse) as error:
            self._fail(error)
            return False
        if self.problem and self.durable:
            log.info("The store works again")
            self.problem = ""
        return True

    def close(self) -> None:
        self._writer.shutdown()
        with contextlib.suppress(OSError, sqlite3.Error, StateDirInUse):
            self._db.commit(self._changes)
            if self._borrowed is not None:
                self._return_to_disk()
        self._db.close()
        if self._lock is not None:
            os.close(self._lock)
        self._lock = None
        self._closed = True


def _lock(directory: Path) -> int:
    handle = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(handle)
        raise StateDirInUse(f"another vllm-watchdog is using {directory}; give each its own --state-dir") from None
    except OSError as error:
        log.warning("Cannot lock %s (%s); make sure that no other watchdog uses it", directory, error.strerror)
    return handle
