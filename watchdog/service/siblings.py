"""Tells each replica of a model how fast a middling one of its kind is."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from ..groups import Group
from ..observations import SiblingSpeed
from ..watching import Watch

EVERY = 30


class Siblings:
    def __init__(self) -> None:
        self._at = -math.inf
        self._told: dict[str, tuple[Watch, Sequence[float]]] = {}

    def introduce(self, groups: Iterable[Group], watches: Mapping[str, Watch], now: float) -> None:
        if now - self._at < EVERY:
            return
        self._at = now
        chosen: dict[str, Sequence[float]] = {}
        for group in groups:
            kinds: defaultdict[tuple[str, str], list[Watch]] = defaultdict(list)
            for member in group.members:  # another workload may have other cards
                kinds[member.labels.get("model", ""), watches[member.name].workload].append(watches[member.name])
            for alike in (alike for (model, _), alike in kinds.items() if model and len(alike) > 1):
                learned = [rank for watch in alike for rank in watch.assessment.baseline.token.values() if rank]
                if learned:
                    middling = sorted(learned, key=_seconds_at_no_load)[(len(learned) - 1) // 2]
                    chosen |= {watch.target.name: middling for watch in alike}
        told, self._told = self._told, {}
        for name, watch in watches.items():
            before, samples = told.get(name, (None, ())), chosen.get(name, ())
            if samples is not (before[1] if before[0] is watch else ()):
                watch.observe(SiblingSpeed(now, samples))
            self._told[name] = (watch, samples)


def _seconds_at_no_load(samples: Sequence[float]) -> float:
    return median(
        samples[n + 3] / (samples[n] + samples[n + 1] + samples[n + 2] - 2) for n in range(0, len(samples), 4)
    )
