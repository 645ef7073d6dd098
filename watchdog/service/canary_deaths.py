"""Keeps across restarts of the watchdog which servers its canaries have killed."""

from collections.abc import Container

from ..observations import CanaryDeaths
from ..records import Records
from ..snapshot import TargetSnapshot

KIND = "canary_deaths"


class DeathRecords:
    def __init__(self, store: Records) -> None:
        self._store = store
        self._kept = store.restore(KIND, lambda record: (int(record["deaths"]), str(record["version"])))

    def recall(self, name: str, now: float) -> CanaryDeaths | None:
        return CanaryDeaths(now, *self._kept[name]) if name in self._kept else None

    def keep(self, snapshot: TargetSnapshot) -> None:
        name, latest = snapshot.name, snapshot.assessment
        deaths, version = self._kept.get(name, (0, ""))
        if latest.canary_deaths == deaths:
            return
        if latest.canary_deaths:
            version = latest.version or version
            self._kept[name] = (latest.canary_deaths, version)
            self._store.put(KIND, name, {"deaths": latest.canary_deaths, "version": version})
        else:
            self._forget(name)

    def keep_only(self, names: Container[str]) -> None:
        for name in [name for name in self._kept if name not in names]:
            self._forget(name)

    def _forget(self, name: str) -> None:
        del self._kept[name]
        self._store.delete(KIND, name)
