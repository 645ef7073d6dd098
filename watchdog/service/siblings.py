"""Tells each replica in a group how fast a middling one of its kind is."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from weakref import WeakKeyDictionary

from ..detection import CostModel, Work
from ..groups import Group
from ..observations import SiblingSpeed
from ..target import Watch

EVERY = 30


def middling(watches: Sequence[Watch]) -> Sequence[float]:
    """The cost model in the middle, for the work that they have lately had. Of two, the quicker."""
    models = [CostModel(numbers) for watch in watches for numbers in watch.assessment.baseline.costs.values()]
    works = [rank.speed.work for watch in watches for rank in watch.assessment.ranks if rank.speed]
    work = Work._make(map(sum, zip(*works, strict=True))) if works else Work(steps=1)
    believed = sorted((model for model in models if model.believed), key=lambda model: model.seconds(work))
    return believed[(len(believed) - 1) // 2].numbers if believed else ()


def _kind(watch: Watch, labels: Mapping[str, str]) -> tuple[object, ...]:
    """Replicas of one kind should be as fast as each other. A KV cache of another size means another GPU."""
    reading = watch.assessment.ranks[0].reading
    kv_cache = round(math.log(reading.kv_tokens, 1.1)) if reading and reading.kv_tokens else None
    return labels["model"], labels.get("role"), watch.workload, watch.release, kv_cache


class Siblings:
    def __init__(self) -> None:
        self._at = -math.inf
        self._told: WeakKeyDictionary[Watch, tuple[Sequence[float], bool]] = WeakKeyDictionary()

    def introduce(self, groups: Iterable[Group], watches: Mapping[str, Watch], now: float) -> None:
        if now - self._at < EVERY:
            return
        self._at = now
        kinds: defaultdict[tuple[object, ...], dict[str, Watch]] = defaultdict(dict)
        compared_by_group = set()
        for group in groups:
            for member in group.members:
                if member.labels.get("model") and (watch := watches.get(member.name)):
                    kinds[_kind(watch, member.labels)][member.name] = watch
                    if group.is_a_service:
                        compared_by_group.add(member.name)
        references: dict[str, Sequence[float]] = {}
        for alike in kinds.values():
            # One whose speed was accepted is no measure for the others.
            judged = [watch for watch in alike.values() if not watch.assessment.baseline.accepted]
            references |= dict.fromkeys(alike, middling(judged) if len(judged) > 1 else ())
        for name, watch in watches.items():
            news = (references.get(name, ()), name in compared_by_group)
            if news != self._told.get(watch, ((), False)):
                self._told[watch] = news
                watch.observe(SiblingSpeed(now, costs=news[0], grouped=news[1]))
