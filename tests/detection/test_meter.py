"""What the meter makes of two or more replies."""

import pytest

from vllm_watchdog import observations as seen
from vllm_watchdog.detection.events import Balanced, Delta, NewProcess, Ranks, Reconnected, ServerDelta
from vllm_watchdog.detection.meter import Meter
from vllm_watchdog.observations import Fault, Reading


def page(at, *readings, **more):
    return seen.Scrape(at, at, {str(rank): reading for rank, reading in enumerate(readings)}, **more)


def busy(tokens=100, prompts=50, kv=0.1, running=2, **more):
    return Reading(running, 0, prompts, tokens, kv, kv_tokens=1000, **more)


def heard(kind, *observations):
    meter = Meter(http=True)
    return [event for each in observations for event in meter.events(each) if isinstance(event, kind)]


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([busy()], {"seconds": 0, "tokens": 0, "counted": False, "prefilled": False}),
        ([busy(), busy(130, 60)], {"seconds": 2, "tokens": 30, "prompts": 10, "counted": True, "own": False}),
        ([busy(), busy(kv=0.3)], {"counted": False, "prefilled": True, "filled": pytest.approx(200)}),
        ([busy(), busy(kv=0.3, running=0)], {"prefilled": False}),
        ([busy(), busy(kv=0.3), busy(kv=0.25)], {"prefilled": False, "undone": False}),
        ([busy(), busy(kv=0.3), busy(kv=0.1)], {"undone": True}),
        ([busy(), busy(kv=0.3), busy(kv=0.1, running=1)], {"undone": False}),
        ([busy(), busy(kv=0.3), busy(kv=0.1), busy(kv=0.3)], {"prefilled": False}),
        ([busy(throughput=5), busy(throughput=6)], {"counted": True, "own": False}),
        ([busy(throughput=5), busy(throughput=5)], {"counted": False}),
    ],
)
def test_the_last_delta(readings, expected):
    last = heard(Delta, *(page(2 * n, reading) for n, reading in enumerate(readings)))[-1]
    assert {name: getattr(last, name) for name in expected} == expected


def test_a_page_without_gauges_keeps_the_last_load_plus_what_began_less_what_ended():
    bare = busy(running=0, first_tokens=13, finished=9, has_load=False)
    assert heard(Delta, page(0, busy(first_tokens=10, finished=8)), page(2, bare))[-1].new.running == 4


@pytest.mark.parametrize(("tokens", "prompts", "own"), [(4, 7, True), (4, 900, True), (5, 7, False), (4, 2000, False)])
def test_a_canary_accounts_for_its_own_tokens_and_no_more(tokens, prompts, own):
    canary = seen.CanarySent(1, "0", 4), seen.CanaryEnded(1.2, "0", seen.Outcome.PASSED, prompt_tokens=7)
    assert heard(Delta, page(0, busy()), *canary, page(2, busy(100 + tokens, 50 + prompts)))[-1].own is own


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ([page(0, busy()), page(2, busy(200))], []),
        ([page(0, busy()), page(2, busy(3))], [NewProcess]),
        ([page(0, busy(), process_start=9), page(2, busy(), process_start=10)], []),
        ([page(0, busy(), process_start=9), page(2, busy(), process_start=99)], [NewProcess]),
        ([page(0, busy()), page(2), page(4, busy(3))], [NewProcess]),
        ([page(0, responses=90), page(2, responses=2)], [NewProcess]),
        ([page(at, busy(), process_start=start) for at, start in [(0, 9), (2, 99), (4, 9)]], [NewProcess, Balanced]),
        ([page(2 * n, busy(90 - n)) for n in range(4)], [NewProcess, NewProcess, Balanced]),
        ([page(100 * n, busy(90 - n)) for n in range(4)], [NewProcess] * 3),
    ],
)
def test_a_jump_is_a_new_process_until_it_looks_like_a_balancer(pages, expected):
    assert [type(event) for event in heard(NewProcess | Balanced, *pages)] == expected


@pytest.mark.parametrize(
    ("first", "away", "fault", "new"),
    [
        (page(0), 5, Fault.REFUSED, True),
        (page(0), 2, Fault.REFUSED, False),
        (page(0), 5, Fault.TIMEOUT, False),
        (page(0, busy()), 5, Fault.REFUSED, False),
    ],
)
def test_without_counters_a_port_that_was_closed_is_a_new_process(first, away, fault, new):
    story = first, seen.NoAnswer(1, 1, fault, ""), page(1 + away, *first.engines.values())
    assert heard(Reconnected, *story) == [Reconnected(1 + away, 1, fault)]
    assert bool(heard(NewProcess, *story)) is new


def test_refusals_of_a_full_queue_are_no_server_errors():
    before = page(0, busy(), responses=10, server_errors=1, rejections=1)
    after = page(2, busy(), responses=20, server_errors=6, rejections=4)
    assert heard(ServerDelta, before, after)[-1][1:3] == (7, 2)
    assert [delta.rejected for delta in heard(Delta, before, after)] == [False, True]


def test_old_errors_of_servers_behind_a_balancer_are_never_counted_once_it_is_known():
    servers = [(9, 500), (99, 3), (9, 500), (99, 3), (9, 500)]
    pages = [page(2 * n, busy(), process_start=s, responses=900, server_errors=e) for n, (s, e) in enumerate(servers)]
    assert [delta.server_errors for delta in heard(ServerDelta, *pages)] == [0, 0]


def test_a_change_of_ranks_is_told_once():
    pages = page(0, busy()), page(2, busy()), page(4, busy(), busy()), page(6, busy(), busy()), page(8, busy())
    assert [event.names for event in heard(Ranks, *pages)] == [("0",), ("0", "1"), ("0",)]
