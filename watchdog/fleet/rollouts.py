"""Compares a group's new version with the one that it replaces, once for all of its replicas."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from ..detection import ROLLOUT_RATIO, CostModel
from ..records import Records
from ..snapshot import TargetSnapshot
from ..text import count
from .group import Group
from .siblings import middling

KIND = "rollout"
SAVE_EVERY = 600
ACCEPTED_AFTER = 86400  # a version that has been alone for a day is the one to compare with
SURE = 0.15  # the most doubt, as a share of a price, with which two are compared


@dataclass
class _Standard:
    """The version that others are compared with."""

    release: str
    costs: Sequence[float]
    seen_at: float  # on the wall clock
    warning: str = ""  # while a new version is slower


def _restore(record: dict[str, Any]) -> _Standard:
    standard = _Standard(str(record["release"]), array("d", record["costs"]), float(record["seen_at"]))
    standard.warning = str(record["warning"])
    if not CostModel(standard.costs).sound:
        raise ValueError
    return standard


def _slowdown(old: CostModel, newcomers: Sequence[TargetSnapshot]) -> float | None:
    """Prices each newcomer's recent work with its own model and with the old one. None until both are sure."""
    ratios = []
    for replica in newcomers:
        for rank in replica.assessment.ranks:
            numbers = replica.assessment.baseline.costs.get(rank.name)
            if rank.speed and numbers and CostModel(numbers).believed:
                new_price, old_price = CostModel(numbers).price(rank.speed.work), old.price(rank.speed.work)
                if all(price.doubt < SURE * price.seconds for price in (new_price, old_price)):
                    ratios.append(new_price.seconds / old_price.seconds)
    return median(ratios) if ratios else None


class Rollouts:
    def __init__(self, store: Records) -> None:
        self._store = store
        self._standards = store.restore(KIND, _restore)  # by group, role and workload

    def compare(self, groups: Iterable[Group], wall: float) -> dict[str, str]:
        """Return, by group, the warning that a new version is slower, or an empty text."""
        warnings = {}
        for group in groups:
            lines: defaultdict[str, list[TargetSnapshot]] = defaultdict(list)
            for member in group.members if group.is_a_service else ():
                line = f"{group.name} {member.labels.get('role', '')} {member.snapshot.record.workload}"
                lines[line].append(member.snapshot)
            warnings[group.name] = " ".join(filter(None, [self._compare(*line, wall) for line in lines.items()]))
        return warnings

    def prune(self, before: float) -> None:
        for key in [key for key, standard in self._standards.items() if standard.seen_at < before]:
            del self._standards[key]
            self._store.delete(KIND, key)

    def _compare(self, key: str, members: list[TargetSnapshot], wall: float) -> str:
        """Returns the warning, if there is one."""
        standard = self._standards.get(key)
        members = [replica for replica in members if replica.release]
        if not members:
            return standard.warning if standard else ""
        if standard is None:
            self._set(key, members, min(members, key=lambda replica: replica.watched_since).release, wall)
            return ""
        newcomers = [replica for replica in members if replica.release != standard.release]
        alone = len(newcomers) == len(members)
        age = wall - standard.seen_at
        if not alone and age > SAVE_EVERY:
            self._set(key, members, standard.release, wall)
        accepted = any(replica.assessment.baseline.accepted for replica in newcomers) or (
            alone and age > ACCEPTED_AFTER
        )
        slowdown = _slowdown(CostModel(standard.costs), newcomers)
        as_fast = slowdown is not None and slowdown < (ROLLOUT_RATIO * 0.9 if standard.warning else ROLLOUT_RATIO)
        warning = standard.warning
        if accepted or as_fast or not newcomers:
            warning = ""
        elif slowdown is not None:
            warning = (
                f"The new version ({newcomers[0].release}, on {count(len(newcomers), 'replica')}) is {slowdown:.1f}"
                f" times slower for the same work than the one that it replaces ({standard.release})."
            )
        if alone and (accepted or as_fast):
            self._set(key, newcomers, newcomers[0].release, wall)
        if warning != self._standards[key].warning:
            self._save(key, replace(self._standards[key], warning=warning))
        return warning

    def _set(self, key: str, members: list[TargetSnapshot], release: str, wall: float) -> None:
        if costs := middling([replica for replica in members if replica.release == release]):
            warning = self._standards[key].warning if key in self._standards else ""
            self._save(key, _Standard(release, costs, wall, warning))

    def _save(self, key: str, standard: _Standard) -> None:
        self._standards[key] = standard
        self._store.put(KIND, key, vars(standard) | {"costs": list(standard.costs)})
