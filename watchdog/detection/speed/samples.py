"""Turns a baseline of store format 2 and recording format 1 into a cost model.

It is a list of samples, of four numbers each: 1 + batch / 16, 1 + KV cache usage / 0.1, 1 + prefill for each step / 16,
and the seconds for a token.
"""

import math
from collections.abc import Sequence

from .cost import CostModel, Work
from .windows import Window


def model_of(samples: Sequence[float], like: Window) -> CostModel | None:
    """`like` supplies what the samples lack: the size of the KV cache, and the tokens that a step gives."""
    model = None
    numbers = iter(samples)
    for batch_term, usage_term, prefill_term, token_seconds in zip(numbers, numbers, numbers, numbers, strict=False):
        batch = max(1, (batch_term - 1) * 16)
        kv_tokens = max(0, usage_term - 1) * 0.1 * like.kv_tokens
        step = Work(1, batch, math.log(batch), kv_tokens, prefill=max(0, prefill_term - 1) * 16)
        seconds = token_seconds * like.tokens_per_decode
        model = (model or CostModel.first_guess(step, seconds)).learn(step, seconds)
    return model
