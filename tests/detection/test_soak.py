import pytest

from tests.detection.soak import Day
from tests.virtual_time import virtual


@pytest.mark.parametrize("seed", range(8))
@virtual
async def test_an_hour_of_overlapping_events_pages_for_each_fault_and_for_nothing_else(seed):
    tally = await Day(seed).live(3600, spacing=120)
    assert not tally.wrong
    assert tally.caught


@virtual
async def test_long_prompts_and_compiles_on_a_cpu_are_no_slowdown():
    tally = await Day(1023).live(4400, spacing=300)
    assert not tally.wrong


@virtual
async def test_a_prompt_that_was_read_across_a_sleep_teaches_no_speed():
    tally = await Day(1050).live(6100, spacing=300)
    assert not tally.wrong


@virtual
async def test_canaries_that_slow_replies_hold_while_the_watchdog_runs_late_page_nobody():
    tally = await Day(1029).live(10_600, spacing=300)
    assert not tally.wrong


@virtual
async def test_first_tokens_that_waited_for_other_prompts_excuse_no_slow_step():
    tally = await Day(1034).live(12_300, spacing=300)
    assert not tally.wrong
