"""Compares a group's new version with the one that it replaces, once for all of its replicas."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from ..clock import Clock
from ..detection import ROLLOUT_RATIO, CostModel
from ..groups import Group
from ..incidents import Store
from ..target import Watch
from ..text import count
from .siblings import middling

KIND = "rollout"
EVERY = 10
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


def _slowdown(old: CostModel, newcomers: Sequence[Watch]) -> float | None:
    """Prices each newcomer's recent work with its own model and with the old one. None until both are sure."""
    ratios = []
    for watch in newcomers:
        for rank in watch.assessment.ranks:
            numbers = watch.assessment.baseline.costs.get(rank.name)
            if rank.speed and numbers and CostModel(numbers).believed:
                new_price, old_price = CostModel(numbers).price(rank.speed.work), old.price(rank.speed.work)
                if all(price.doubt < SURE * price.seconds for price in (new_price, old_price)):
                    ratios.append(new_price.seconds / old_price.seconds)
    return median(ratios) if ratios else None


class Rollouts:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._at = -math.inf
        self._standards = store.restore(KIND, _restore)  # by group, role and workload

    def compare(self, groups: Iterable[Group], watches: Mapping[str, Watch]) -> None:
        if self._clock.now() - self._at < EVERY:
            return
        self._at = self._clock.now()
        for group in groups:
            lines: defaultdict[str, list[Watch]] = defaultdict(list)
            for member in group.members if group.is_a_service else ():
                if watch := watches.get(member.name):
                    lines[f"{group.name} {member.labels.get('role', '')} {member.workload}"].append(watch)
            group.slower = " ".join(filter(None, [self._compare(key, members) for key, members in lines.items()]))

    def prune(self, before: float) -> None:
        for key in [key for key, standard in self._standards.items() if standard.seen_at < before]:
            del self._standards[key]
            self._store.delete(KIND, key)

    def _compare(self, key: str, members: list[Watch]) -> str:
        """Returns the warning, if there is one."""
        standard = self._standards.get(key)
        members = [watch for watch in members if watch.release]
        if not members:
            return standard.warning if standard else ""
        if standard is None:
            self._set(key, members, min(members, key=lambda watch: watch.created_at).release)
            return ""
        newcomers = [watch for watch in members if watch.release != standard.release]
        alone = len(newcomers) == len(members)
        age = self._clock.wall() - standard.seen_at
        if not alone and age > SAVE_EVERY:
            self._set(key, members, standard.release)
        accepted = any(watch.assessment.baseline.accepted for watch in newcomers) or (alone and age > ACCEPTED_AFTER)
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
            self._set(key, newcomers, newcomers[0].release)
        if warning != self._standards[key].warning:
            self._save(key, replace(self._standards[key], warning=warning))
        return warning

    def _set(self, key: str, members: list[Watch], release: str) -> None:
        if costs := middling([watch for watch in members if watch.release == release]):
            warning = self._standards[key].warning if key in self._standards else ""
            self._save(key, _Standard(release, costs, self._clock.wall(), warning))

    def _save(self, key: str, standard: _Standard) -> None:
        self._standards[key] = standard
        self._store.put(KIND, key, vars(standard) | {"costs": list(standard.costs)})
