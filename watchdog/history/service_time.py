"""A service's availability: the share of watched time in which some replica served."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ..fleet.groups import RETIRING
from .past import Pair, Past, before_first_looks
from .stretches import Stretch, common, joined, without


class Split(NamedTuple):
    up: list[Stretch]
    down: list[Stretch]


@dataclass
class ServiceTime:
    """The serving time of the targets that share one value of one label."""

    pair: Pair
    _serving: defaultdict[str, list[Stretch]] = field(default_factory=lambda: defaultdict(list))  # by role
    _present: list[Stretch] = field(default_factory=list)
    _untested: list[Stretch] = field(default_factory=list)
    _began: float = math.inf  # its first load does not count against it
    _ended: tuple[float, bool] = (-math.inf, False)  # its last spell, and whether another value took its place

    def add(self, past: Past) -> None:
        label, value = self.pair
        wanted = {label: value}
        own = [spell for spell in past.spells if spell.labels.get(label) == value]
        for role in {spell.labels.get("role", "") if label == "model" else "" for spell in own}:
            self._serving[role] += past.spent("up", wanted | ({"role": role} if role else {}))
        outages = past.outages(wanted)
        self._present += [spell.stretch for spell in own] + outages
        self._untested += past.spent("blind", wanted)
        starts = [spell.stretch[0] for spell in own if spell.standing == "up"] + [since for since, _ in outages]
        self._began = min([self._began, *starts])
        if own:
            last = max([own[-1].stretch[1], *(until for _, until in outages)])
            self._ended = max(self._ended, (last, past.labels.get(label, value) != value))

    def split(self, watchdog_ran: list[Stretch], period: Stretch, retired_at: float | None, *, is_older: bool) -> Split:
        """`is_older` says that the service was there before the period began."""
        serving = self._serving_whole()
        if self.pair[0] == "node":  # nodes come and go, so one that is absent is not missed
            expected = joined(self._present)
        else:
            ended_at, replaced = self._ended
            until = ended_at if replaced else period[1]
            if retired_at is not None and ended_at <= retired_at + RETIRING:  # or else it came into use again
                until = min(until, max(ended_at, retired_at))
            expected = [(period[0] if is_older else self._began, until)]
        unwatched = self._untested + before_first_looks(watchdog_ran, self._present)
        return Split(serving, without(common(expected, watchdog_ran), serving + unwatched))

    def _serving_whole(self) -> list[Stretch]:
        """A model that is split into roles serves only while each of them does."""
        roles = [joined(stretches) for role, stretches in self._serving.items() if role]
        split = roles[0] if roles else []
        for other in roles[1:]:
            split = common(split, other)
        return joined(self._serving[""] + split)
