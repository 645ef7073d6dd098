"""Keeps each target's usual speed across restarts of the watchdog."""

from array import array
from collections.abc import Container
from typing import Any

from ..incidents import Store
from ..observations import Baseline
from ..watching import Watch

KIND = "baseline"


def _restore(record: dict[str, Any]) -> Baseline:
    tables = [
        {str(rank): array("f", row) for rank, row in dict(record[key]).items()} for key in ("token", "first_token")
    ]
    baseline = Baseline(0, str(record["model"]), str(record["version"]), *tables)
    if not baseline.sound:
        raise ValueError
    return baseline


class Baselines:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept = store.restore(KIND, _restore)

    def recall(self, watch: Watch) -> None:
        if kept := self._kept.get(watch.target.name):
            watch.observe(Baseline(watch.clock.now(), kept.model, kept.version, kept.token, kept.first_token))

    def keep(self, watch: Watch) -> None:
        name, new = watch.target.name, watch.assessment.baseline
        if new is not self._kept.get(name) and (new.token or name in self._kept):
            self._kept[name] = new
            token, first = ({rank: list(row) for rank, row in table.items()} for table in (new.token, new.first_token))
            self._store.put(
                KIND, name, {"model": new.model, "version": new.version, "token": token, "first_token": first}
            )

    def keep_only(self, names: Container[str]) -> None:
        for name in [name for name in self._kept if name not in names]:
            del self._kept[name]
            self._store.delete(KIND, name)
