"""Keeps each target's usual speed across restarts of the watchdog."""

from array import array
from collections.abc import Container
from typing import Any

from ..incidents import Store
from ..observations import Baseline
from ..watching import Watch

KIND = "baseline"
SAVE_EVERY = 300  # once it has only new loads to add


def _restore(record: dict[str, Any]) -> Baseline:
    tables = [
        {str(rank): array("f", row) for rank, row in dict(record[key]).items()} for key in ("token", "first_token")
    ]
    baseline = Baseline(0, str(record["model"]), str(record["version"]), *tables)
    if not baseline.sound:
        raise ValueError
    return baseline


def _size(baseline: Baseline) -> tuple[str, str, int]:
    rows = (*baseline.token.values(), *baseline.first_token.values())
    return baseline.model, baseline.version, sum(map(len, rows))


class Baselines:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept = store.restore(KIND, _restore)

    def recall(self, watch: Watch) -> None:
        if kept := self._kept.get(watch.target.name):
            watch.observe(Baseline(watch.clock.now(), kept.model, kept.version, kept.token, kept.first_token))

    def keep(self, watch: Watch) -> None:
        name, new = watch.target.name, watch.assessment.baseline
        old = self._kept.get(name)
        if (
            new is not old
            and (new.token or old)
            and (not old or _size(new) != _size(old) or new.at - old.at > SAVE_EVERY)
        ):
            self._kept[name] = new
            token, first = ({rank: list(row) for rank, row in table.items()} for table in (new.token, new.first_token))
            self._store.put(
                KIND, name, {"model": new.model, "version": new.version, "token": token, "first_token": first}
            )

    def keep_only(self, names: Container[str]) -> None:
        for name in [name for name in self._kept if name not in names]:
            del self._kept[name]
            self._store.delete(KIND, name)
