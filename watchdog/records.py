"""The interface through which the pure packages keep values across restarts, without knowing about a disk."""

import json
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Records(Protocol):
    """JSON values by kind and key. No method waits for a disk."""

    def restore(self, kind: str, build: Callable[[Any], T]) -> dict[str, T]:
        """Return what an earlier run stored of one kind. `build` raises for a damaged record, which is skipped."""

    def put(self, kind: str, key: str, record: Any) -> None: ...

    def delete(self, kind: str, key: str) -> None: ...


class Disk(Protocol):
    async def settled(self) -> None:
        """Wait until what has changed is on disk, but not for a disk that hangs or fails."""


class MemoryRecords:
    """Records that last as long as this object does, for a backtest."""

    def __init__(self) -> None:
        self._bodies: dict[tuple[str, str], str] = {}

    def restore(self, kind: str, build: Callable[[Any], T]) -> dict[str, T]:
        return {key: build(json.loads(body)) for (its_kind, key), body in self._bodies.items() if its_kind == kind}

    def put(self, kind: str, key: str, record: Any) -> None:
        self._bodies[kind, key] = json.dumps(record)

    def delete(self, kind: str, key: str) -> None:
        self._bodies.pop((kind, key), None)
