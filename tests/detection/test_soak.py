import pytest

from tests.detection.soak import Day
from tests.virtual_time import virtual


@pytest.mark.parametrize("seed", range(8))
@virtual
async def test_an_hour_of_overlapping_events_pages_for_each_fault_and_for_nothing_else(seed):
    tally = await Day(seed).live(3600, spacing=120)
    assert not tally.wrong
    assert tally.caught
