"""Keeps across restarts of the watchdog which servers its canaries have killed."""

from collections.abc import Container

from ..incidents import Store
from ..observations import CanaryDeaths
from ..target import Watch

KIND = "canary_deaths"


class DeathRecords:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept = store.restore(KIND, lambda record: (int(record["deaths"]), str(record["version"])))

    def recall(self, watch: Watch) -> None:
        if kept := self._kept.get(watch.target.name):
            watch.observe(CanaryDeaths(watch.clock.now(), *kept))

    def keep(self, watch: Watch) -> None:
        name, latest = watch.target.name, watch.assessment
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
