"""What a step should cost. docs/speed.md explains it.

    seconds ≈ a·steps + b·decodes + c·(steps × ln batch) + d·(steps × KV tokens) + e·prefill + f·attention

The six coefficients are fitted as the engine runs, with their covariance: a Bayesian linear regression, updated as a
Kalman filter is. So every price comes with its doubt, which is wide for a load unlike any seen.
"""

import math
from array import array
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple, Self


class Work(NamedTuple):
    steps: float = 0  # each reads the weights
    decodes: float = 0  # one for each request in each step
    spread: float = 0  # steps × ln(batch): a larger batch reaches more of a mixture's experts, but ever fewer new ones
    kv_reads: float = 0  # steps × the tokens in the KV cache
    prefill: float = 0  # prompt tokens that were not cached
    attention: float = 0  # pairs of a prefilled token and one before it


class Price(NamedTuple):
    seconds: float
    doubt: float  # one standard deviation

    @property
    def at_most(self) -> float:
        return self.seconds + 2 * self.doubt


TERMS = len(Work._fields)
# Before anything is learned, as multiples of a bare step. The means are a GPU's, and the doubts reach to a CPU's.
PRIOR = Work(steps=1, decodes=1 / 200, spread=0.1, kv_reads=1 / 200_000, prefill=1 / 200, attention=2e-7)
PRIOR_DOUBT = Work(steps=1, decodes=1 / 12, spread=0.8, kv_reads=1 / 25_000, prefill=1 / 12, attention=4e-6)
CONTEXTS = (250, 1000, 4000, 16_000, 64_000)
SLOWEST_PREFILL = 100  # tokens a second, on one CPU core
PREFILL_MARGIN = 4  # a long step counts as a prefill only at a quarter of the usual rate or better
NOISE = 0.2  # of one window's time
FEWEST_WINDOWS = 8  # before it is believed
# Where a model's parts lie in its numbers. Stores and recordings hold this layout.
_COEFFICIENTS = slice(0, TERMS)
_COVARIANCE = slice(TERMS, TERMS + TERMS * TERMS)  # row by row
_WINDOWS = _COVARIANCE.stop
_LARGEST = 1e15


def _dot(first: Sequence[float], second: Sequence[float]) -> float:
    total: float = sum(map(mul, first, second))
    return total


def _pairs(terms: Sequence[float]) -> list[float]:
    """The product of each with each, laid out as the covariance is."""
    return [first * second for first in terms for second in terms]


def _rows(covariance: Sequence[float]) -> list[Sequence[float]]:
    return [covariance[start : start + TERMS] for start in range(0, TERMS * TERMS, TERMS)]


class CostModel:
    """Never changed: learning gives a new one. Only this class knows what its `numbers` mean."""

    __slots__ = ("numbers",)

    def __init__(self, numbers: Sequence[float]) -> None:
        self.numbers = numbers

    @classmethod
    def first_guess(cls, work: Work, seconds: float) -> Self:
        step = seconds / _dot(PRIOR, work)
        covariance = [(step * PRIOR_DOUBT[i]) ** 2 if i == j else 0 for i in range(TERMS) for j in range(TERMS)]
        return cls(array("d", [*(step * share for share in PRIOR), *covariance, 0]))

    @property
    def sound(self) -> bool:
        """Whether numbers that were read from a file can be a model's."""
        whole = len(self.numbers) == _WINDOWS + 1
        return whole and all(abs(number) < _LARGEST for number in self.numbers) and min(self.coefficients) >= 0

    @property
    def coefficients(self) -> Work:
        return Work._make(self.numbers[_COEFFICIENTS])

    @property
    def windows(self) -> float:
        """How many it has learned from."""
        return self.numbers[_WINDOWS]

    @property
    def believed(self) -> bool:
        return self.windows >= FEWEST_WINDOWS

    def seconds(self, work: Sequence[float]) -> float:
        return _dot(self.numbers[_COEFFICIENTS], work)

    def price(self, work: Work) -> Price:
        variance = _dot(self.numbers[_COVARIANCE], _pairs(work))
        return Price(max(self.seconds(work), 1e-9), math.sqrt(max(variance, 1e-24)))

    def prefill_rate(self, context: float) -> float:
        """The fewest tokens a second that it should prefill, so far into a prompt. 0 until it is measured.

        A token's cost is known best at the contexts that are common. It rises with the context, at most in proportion.
        """
        prices = {common: self.price(Work(prefill=1, attention=common)) for common in CONTEXTS}
        bounds = [p.at_most * max(1, context / common) for common, p in prices.items() if p.doubt < p.seconds]
        return 1 / min(bounds) if bounds and self.windows >= FEWEST_WINDOWS / 2 else 0

    def learn(self, work: Work, seconds: float, unsure: float = 0) -> Self:
        """`unsure` is the seconds by which the count of the work may be off."""
        covariance = self.numbers[_COVARIANCE]
        expected = self.seconds(work)
        noise = (NOISE * (expected + seconds) / 2) ** 2 + unsure**2
        lean = [_dot(row, work) for row in _rows(covariance)]
        variance = max(_dot(work, lean), 0) + noise
        surprise = (seconds - expected) / variance
        means = [mean + share * surprise for mean, share in zip(self.coefficients, lean, strict=True)]
        covariance = [old - pair / variance for old, pair in zip(covariance, _pairs(lean), strict=True)]
        if min(means) < 0:
            means = _not_negative(means, _rows(covariance))
        return type(self)(array("d", [*means, *covariance, self.windows + 1]))


def _not_negative(means: list[float], covariance: Sequence[Sequence[float]]) -> list[float]:
    """No work takes negative time. A coefficient below 0 is moved to 0, and those that trade off with it follow."""
    for _ in range(TERMS):
        negative = [i for i in range(TERMS) if means[i] < 0 and covariance[i][i] > 0]
        if not negative:
            break
        worst = min(negative, key=lambda i: means[i] / math.sqrt(covariance[i][i]))
        shift = means[worst] / covariance[worst][worst]
        means = [mean - shift * related for mean, related in zip(means, covariance[worst], strict=True)]
        means[worst] = 0
    return [max(0, mean) for mean in means]
