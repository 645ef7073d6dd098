"""Rare cases, told to the judge directly."""

import inspect
import re
from typing import get_type_hints

import pytest

from vllm_watchdog import observations as seen
from vllm_watchdog.detection import Judge
from vllm_watchdog.detection.panel import OF_A_RANK, OF_A_SERVER, Panel, RankViews, ServerViews


def judged(*observations, **settings):
    judge = Judge(0)
    for observation in (seen.Configured(0, settings), *observations):
        judge.observe(observation)
    return judge.assess(observations[-1].at)


def scrape(at, *readings):
    return seen.Scrape(at, at, {str(rank): reading for rank, reading in enumerate(readings)})


def test_a_bad_certificate_is_a_setting_and_no_outage():
    assert judged(seen.NoAnswer(0, 1, seen.Fault.TLS, "expired")).verdict.summary == "TLS failed: expired."


def test_a_hang_stays_proved_when_the_server_then_falls_silent():
    frozen = [scrape(at, seen.Reading(2, 0, 9, 9)) for at in range(0, 40, 2)]
    verdict = judged(*frozen, seen.NoAnswer(40, 50, seen.Fault.TIMEOUT, "silent")).verdict
    assert (verdict.state, verdict.reason) == ("hung", "no_progress")


def test_a_rank_that_waits_for_anothers_prefill_does_not_crawl():
    def steps(filled):
        for at in range(0, 100, 2):
            reading = seen.Reading(1, 0, 9, 9, 0.1 + at // 10 * filled, kv_tokens=100_000)
            yield scrape(at, seen.Reading(1, 0, 9, 9 + at // 10, 0.1), reading if filled else seen.Reading(0, 0, 9, 9))

    assert [judged(*steps(filled)).ranks[0].verdict.state for filled in (0, 0.02)] == ["degraded", "healthy"]


def test_a_few_preemptions_among_many_requests_are_no_thrashing():
    def reason(every):
        readings = (
            seen.Reading(9, 0, at * 99, at * 99, first_tokens=at * 5, preemptions=at // every) for at in range(60)
        )
        return judged(*(scrape(at, reading) for at, reading in enumerate(readings))).verdict.reason

    assert (reason(8), reason(1)) == ("serving", "preempting")


def test_a_rise_in_corrupted_requests_brings_the_next_canary_forward():
    def due(corrupted):
        canary = (seen.CanarySent(1, "0", 4), seen.CanaryEnded(1.1, "0", seen.Outcome.PASSED))
        busy = (scrape(at, seen.Reading(5, 0, at * 99, at * 99, corrupted=at * corrupted)) for at in range(2, 14, 2))
        return bool(judged(scrape(0, seen.Reading(5, corrupted=0)), *canary, *busy).plan.canaries)

    assert (due(0), due(1)) == (False, True)


def test_a_look_from_before_a_stall_proves_nothing_about_it():
    stopped = (seen.Process("The API server", "", "sleeping"), seen.Process("The engine core", "0", "stopped"))
    looks = [seen.Inside(at, at, stopped) for at in range(1, 9)]
    stall = [scrape(at, seen.Reading(2, 0, 9, 9)) for at in range(10, 20, 2)]
    assert judged(scrape(0, seen.Reading(0, 0, 9, 9)), *looks, *stall).verdict.state == "stalled"


@pytest.mark.parametrize("witness", OF_A_SERVER.kinds + OF_A_RANK.kinds)
def test_a_witness_hears_each_event_that_it_has_a_case_for_and_no_scrape(witness):
    cases = re.findall(r"(?:case|\|) (?:seen\.)?([A-Z]\w+)\(", inspect.getsource(witness.observe))
    assert set(cases) <= {kind.__name__ for kind in witness.hears}
    assert seen.Scrape not in witness.hears


@pytest.mark.parametrize(("seating", "views"), [(OF_A_SERVER, ServerViews), (OF_A_RANK, RankViews)])
def test_witnesses_sit_in_the_order_of_their_views_which_are_frozen(seating, views):
    assert [get_type_hints(kind.view)["return"] for kind in seating.kinds] == list(get_type_hints(views).values())
    assert all(view is None or isinstance(view, tuple) for view in Panel(seating).views(0))


def test_a_canary_for_a_rank_that_has_gone_is_not_held_against_another():
    judge = Judge(0)
    judge.observe(seen.Scrape(1, 1, {"0": seen.Reading(generation_tokens=5)}))
    judge.observe(seen.CanarySent(2, "7", 4))
    assert [(rank.name, rank.canary_since) for rank in judge.assess(2).ranks] == [("0", None)]
