"""The cost model and its windows, without a clock."""

import math
import random

import pytest

from vllm_watchdog import observations as seen
from vllm_watchdog.detection import CostModel, Work
from vllm_watchdog.detection.events import Delta
from vllm_watchdog.detection.meter import Meter
from vllm_watchdog.detection.speed import samples
from vllm_watchdog.detection.speed.windows import Windows

GPU = Work(steps=0.008, decodes=4e-5, spread=0.001, kv_reads=5e-8, prefill=5e-5, attention=2e-9)
CPU = Work(steps=0.05, decodes=0.004, spread=0, kv_reads=1e-6, prefill=0.004, attention=3e-7)


def work(batch, context=1000, prefill=0, steps=100):
    return Work(steps, steps * batch, steps * math.log(batch), steps * batch * context, prefill, prefill * context / 2)


def seconds(truth, done):
    return sum(a * b for a, b in zip(truth, done, strict=True))


def learned(truth, works):
    rng = random.Random(1)
    model = CostModel.first_guess(works[0], seconds(truth, works[0]))
    for done in works:
        model = model.learn(done, seconds(truth, done) * rng.uniform(0.9, 1.1))
    return model


def varied():
    rng = random.Random(2)
    return [work(rng.choice([1, 4, 16, 64]), rng.choice([200, 4000]), rng.choice([0, 500, 8000])) for _ in range(80)]


@pytest.mark.parametrize("truth", [GPU, CPU])
@pytest.mark.parametrize("unseen", [work(2), work(32, 2000), work(8, 1000, 3000), work(100, 500, 20_000)])
def test_it_prices_work_that_it_has_not_seen(truth, unseen):
    assert learned(truth, varied()).price(unseen).seconds == pytest.approx(seconds(truth, unseen), rel=0.1)


@pytest.mark.parametrize("truth", [GPU, CPU])
@pytest.mark.parametrize("unlike", [work(128), work(1, 100_000), work(1, 4000, 30_000)])
def test_a_load_unlike_any_seen_has_a_doubt_that_covers_the_truth(truth, unlike):
    model = learned(truth, [work(1, 100)] * 30)
    assert model.price(work(1, 100)).doubt < 0.05 * seconds(truth, work(1, 100))
    assert model.price(unlike).at_most > seconds(truth, unlike)


def test_no_work_takes_negative_time_though_a_larger_batch_was_quicker():
    model = CostModel.first_guess(work(1), 1)
    for _ in range(20):
        model = model.learn(work(1), 1).learn(work(8), 0.6)
    assert min(model.coefficients) >= 0
    assert model.sound


def test_the_prefill_rate_is_a_lower_bound_and_unknown_until_measured():
    assert learned(GPU, [work(4)] * 30).prefill_rate(0) == 0
    for context in (0, 2000, 100_000):
        true_rate = 1 / (GPU.prefill + context * GPU.attention)
        assert true_rate / 15 < learned(GPU, varied()).prefill_rate(context) < true_rate


def window_of(*readings):
    """Read every 5 s, so that three readings make a window."""
    meter, windows = Meter(http=True), Windows()
    events = [e for n, r in enumerate(readings) for e in meter.events(seen.Scrape(5 * n, 5 * n, {"0": r}))]
    return [windows.add(event) for event in events if isinstance(event, Delta) and event.seconds][-1]


def reading(n, running=4, kv=0.1, step=0.05, tokens_each=1, **more):
    fields = {"steps": 100 * n, "gaps": 400 * n, "gap_seconds": 400 * n * step, "first_tokens": 0, "kv_tokens": 100_000}
    return seen.Reading(running, 0, generation_tokens=400 * n * tokens_each, kv_usage=kv, **fields | more)


@pytest.mark.parametrize(
    ("readings", "busy", "expected"),
    [
        ([reading(n) for n in range(3)], 10, {"steps": 200, "decodes": 800, "kv_reads": 2e6, "prefill": 0}),
        ([reading(n, tokens_each=3) for n in range(3)], 10, {"decodes": 800}),
        ([reading(n, running=0, step=0.01) for n in range(3)], 2, {"steps": 200}),
        ([reading(n, step=0.01) for n in range(3)], 2, {"steps": 200}),
        ([reading(n, steps=None, gaps=None) for n in range(3)], 10, {"steps": 200}),
        (
            [reading(n, prompt_tokens=1000 * n, cached_tokens=600 * n, first_tokens=n) for n in range(3)],
            10,
            {"prefill": 800, "attention": 1000**2 - 600**2},
        ),
        (
            [reading(0), reading(1, kv=0.2), reading(2, kv=0.3, prompt_tokens=20_000, first_tokens=1)],
            10,
            {"prefill": 20_000, "attention": 20_000**2 / 2},
        ),
        ([reading(n, kv=0.1 + n / 10) for n in range(3)], 10, {"prefill": 20_000 - 2 * 432}),
        ([reading(n, prompt_tokens=4000 * n) for n in range(3)], 10, {"prefill": 8000, "attention": 8000**2 / 2}),
    ],
    ids=["busy", "speculative", "idle", "idle between", "bare", "cached", "long", "unfinished", "counted in chunks"],
)
def test_a_window(readings, busy, expected):
    window = window_of(*readings)
    assert window.seconds == pytest.approx(busy)
    assert {name: getattr(window.work, name) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("tokens_each", [1, 3])
def test_older_samples_become_a_model(tokens_each):
    like = window_of(*(reading(n, tokens_each=tokens_each) for n in range(3)))
    model = samples.model_of([1 + 4 / 16, 2, 1, 0.05 / tokens_each] * 11, like)
    assert model.believed
    assert model.seconds(like.work) == pytest.approx(10, rel=0.02)
