from hypothesis import given
from hypothesis import strategies as st

from vllm_watchdog import observations as seen
from vllm_watchdog.detection import REASONS, Judge, State

loads = st.tuples(st.integers(0, 20), st.integers(0, 50), st.floats(0, 1))
# Seconds since the last read, the gauges, tokens made, and what the canary does meanwhile.
moments = st.tuples(st.floats(0.1, 5), loads, st.integers(0, 500), st.sampled_from([None, "sent", *seen.Outcome]))


class Story:
    def __init__(self):
        self.judge, self.now, self.tokens = Judge(0), 0.0, 1

    def step(self, seconds, load, tokens, canary):
        if canary == "sent":
            self.judge.observe(seen.CanarySent(self.now, "0", 4))
        elif canary:
            self.judge.observe(seen.CanaryEnded(self.now, "0", canary))
        self.now += seconds
        self.tokens += tokens
        running, waiting, usage = load
        self.judge.observe(
            seen.Scrape(self.now, self.now, {"0": seen.Reading(running, waiting, 1, self.tokens, usage)})
        )
        verdict = self.judge.assess(self.now).verdict
        assert verdict.meaning in REASONS
        return verdict


@given(st.lists(moments, max_size=80))
def test_visible_progress_is_never_hung(steps):
    story = Story()
    for seconds, load, tokens, canary in steps:
        assert story.step(seconds, load, tokens + 1, canary).state not in (State.HUNG, State.STALLED)


@given(st.lists(moments, max_size=40), st.lists(st.floats(0, 1), min_size=1, max_size=5), loads)
def test_pending_work_without_progress_gets_to_hung_whatever_came_before(past, swings, load):
    story = Story()
    for step in past:
        story.step(*step)
    story.step(1, load, 5, "sent")
    story.step(1, load, 0, seen.Outcome.LOST)
    story.step(1, load, 0, "sent")
    states = [story.step(2, (*load[:2], swings[n % len(swings)]), 0, None).state for n in range(165)]
    assert states[-1] is State.HUNG
