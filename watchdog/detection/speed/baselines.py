"""What may be done with the cost models that a baseline carries."""

from collections.abc import Sequence

from ...observations import Baseline, SiblingSpeed
from .cost import CostModel

LARGEST_SAMPLE = 1e12


def is_sound(learned: Baseline | SiblingSpeed) -> bool:
    """Whether one that was read from a file holds only numbers that could have been learned."""
    samples: list[Sequence[float]]
    if isinstance(learned, Baseline):
        samples = [*learned.token.values(), *learned.first_token.values()]
        models = [*learned.costs.values(), *filter(None, [learned.before])]
    else:
        samples = [learned.token]
        models = [learned.costs] if learned.costs else []
    in_range = all(0 < number < LARGEST_SAMPLE for row in samples for number in row)
    return in_range and all(CostModel(numbers).sound for numbers in models)


def successor(old: Baseline, at: float) -> Baseline:
    """What a new version of the server begins with: nothing of its own, and the old one's model to compare with."""
    most_learned = max(old.costs.values(), key=lambda numbers: CostModel(numbers).windows, default=old.before)
    return Baseline(at, old.model, old.version, before=most_learned)
