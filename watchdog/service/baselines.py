"""Keeps each target's cost models across restarts of the watchdog."""

from array import array
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..detection import CostModel, is_sound
from ..observations import Baseline
from ..records import Records
from ..snapshot import TargetSnapshot

KIND = "baseline"
SAVE_EVERY = 300  # once it has only new loads to add


def _arrays(table: Any) -> dict[str, Sequence[float]]:
    return {str(rank): array("d", row) for rank, row in dict(table).items()}


def _lists(table: Mapping[str, Sequence[float]]) -> dict[str, list[float]]:
    return {rank: list(row) for rank, row in table.items()}


def _restore(record: dict[str, Any]) -> Baseline:
    """Store format 2 has only `token` and `first_token`."""
    baseline = Baseline(
        at=0,
        model=str(record["model"]),
        version=str(record["version"]),
        token=_arrays(record["token"]),
        first_token=_arrays(record["first_token"]),
        costs=_arrays(record.get("costs", {})),
        before=array("d", record.get("before", ())),
        accepted=bool(record.get("accepted")),
    )
    if not is_sound(baseline):
        raise ValueError
    return baseline


def _record(baseline: Baseline) -> dict[str, Any]:
    return {
        "model": baseline.model,
        "version": baseline.version,
        "token": _lists(baseline.token),
        "first_token": _lists(baseline.first_token),
        "costs": _lists(baseline.costs),
        "before": list(baseline.before),
        "accepted": baseline.accepted,
    }


def _outline(baseline: Baseline) -> tuple[object, ...]:
    """A change in this is saved at once."""
    believed = [CostModel(numbers).believed for numbers in baseline.costs.values()]
    return baseline.model, baseline.version, baseline.accepted, believed


class Baselines:
    def __init__(self, store: Records) -> None:
        self._store = store
        self._kept = store.restore(KIND, _restore)  # by target, as it was last seen
        self._saved_at: dict[str, float] = {}

    def recall(self, name: str, now: float) -> Baseline | None:
        return replace(self._kept[name], at=now) if name in self._kept else None

    def keep(self, snapshot: TargetSnapshot) -> None:
        name, new = snapshot.name, snapshot.assessment.baseline
        old = self._kept.get(name)
        if new is old or not (old or new.costs or new.accepted):
            return
        self._kept[name] = new
        if old is None or new.at - self._saved_at.get(name, 0) > SAVE_EVERY or _outline(new) != _outline(old):
            self._saved_at[name] = new.at
            self._store.put(KIND, name, _record(new))

    def keep_only(self, names: Container[str]) -> None:
        for name in [name for name in self._kept if name not in names]:
            del self._kept[name]
            self._saved_at.pop(name, None)
            self._store.delete(KIND, name)
