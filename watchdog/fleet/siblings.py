"""Finds how fast a middling replica of each kind is, so that a replica's judge can compare."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..detection import CostModel, Work
from ..observations import SiblingSpeed
from ..snapshot import TargetSnapshot
from .group import Group


def middling(replicas: Sequence[TargetSnapshot]) -> Sequence[float]:
    """Return the cost model in the middle, for the work that the replicas have lately had. Of two, the quicker."""
    models = [CostModel(numbers) for each in replicas for numbers in each.assessment.baseline.costs.values()]
    works = [rank.speed.work for each in replicas for rank in each.assessment.ranks if rank.speed]
    work = Work._make(map(sum, zip(*works, strict=True))) if works else Work(steps=1)
    believed = sorted((model for model in models if model.believed), key=lambda model: model.seconds(work))
    return believed[(len(believed) - 1) // 2].numbers if believed else ()


def _kind(replica: TargetSnapshot) -> tuple[object, ...]:
    """Replicas of one kind should be as fast as each other. A KV cache of another size means another GPU."""
    reading = replica.assessment.ranks[0].reading
    kv_cache = round(math.log(reading.kv_tokens, 1.1)) if reading and reading.kv_tokens else None
    return replica.labels["model"], replica.labels.get("role"), replica.record.workload, replica.release, kv_cache


def sibling_speeds(groups: Iterable[Group]) -> dict[str, SiblingSpeed]:
    """Return what to tell the judge of each member of a configured group."""
    kinds: defaultdict[tuple[object, ...], dict[str, TargetSnapshot]] = defaultdict(dict)
    compared_by_group = set()
    for group in groups:
        for member in group.members if group.configured else ():
            if member.listed and member.snapshot.labels.get("model"):
                kinds[_kind(member.snapshot)][member.name] = member.snapshot
                if group.is_a_service:
                    compared_by_group.add(member.name)
    speeds: dict[str, SiblingSpeed] = {}
    for alike in kinds.values():
        # A replica whose speed was accepted is no measure for the others.
        judged = [replica for replica in alike.values() if not replica.assessment.baseline.accepted]
        costs = middling(judged) if len(judged) > 1 else ()
        speeds |= {name: SiblingSpeed(0, costs=costs, grouped=name in compared_by_group) for name in alike}
    return speeds
