"""Histories played to the judge, without a Prometheus server."""

import asyncio
from collections import defaultdict

import pytest

from tests.backtest.history import history, page_of
from tests.detection.soak import Day
from tests.rig import EPOCH, now
from tests.virtual_time import virtual
from vllm_watchdog.backtest import Refused, Trial
from vllm_watchdog.backtest.prometheus import parse_selector
from vllm_watchdog.config import Thresholds
from vllm_watchdog.config.values import parse_moment
from vllm_watchdog.incidents import Subject
from vllm_watchdog.probes.metrics import labels_of
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.moving_faults import MOVING_FAULTS
from vllm_watchdog.simulator.page import render

HOURS = 8 * 3600


def tried(series, interval, seconds=HOURS, **options):
    trial = Trial(Subject("e", "http://e", {}), Thresholds(), interval, **options)
    return trial.run([page_of(series)], EPOCH + seconds)


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("interval", [5, 15, 60])
@pytest.mark.parametrize(
    ("what", "reason", "severity"),
    [
        ("hang", "no_progress", "critical"),
        ("down", "unreachable", "critical"),
        ("slow", "slow", "critical"),
        ("queue", "queue_long", "warning"),
    ],
)
def test_each_fault_is_one_incident_with_its_times(what, reason, severity, interval, old):
    (incident,) = tried(history("e", EPOCH, HOURS, [(what, 15_000, 900)], interval, old), interval)
    assert (incident.reason, incident.severity) == (reason, severity)
    assert incident.began_at == pytest.approx(EPOCH + 15_000, abs=2 * interval + 10)
    assert incident.recovered_at == pytest.approx(EPOCH + 15_900, abs=3 * interval + 20)


@pytest.mark.parametrize("interval", [1, 15, 120, 300])
def test_gaps_a_removal_an_idle_night_and_a_long_queue_page_nobody(interval):
    events = [
        ("down", 0, 600),
        ("gap", 3000, 700),
        ("idle", 5000, 9000),
        ("gap", 15_000, 4000),
        ("queue", 20_000, 1500),
    ]
    series = history("e", EPOCH, 25_000, [*events, ("down", 24_880, 200)], interval)
    assert [incident.severity for incident in tried(series, interval)] == ["warning"]


def test_a_gap_does_not_end_an_outage_and_a_removal_after_a_long_one_does_not_hide_it():
    series = history(
        "e", EPOCH, 9000, [("hang", 3000, 300), ("gap", 3300, 400), ("hang", 3700, 300), ("down", 8000, 999)]
    )
    hang, death = tried(series, 15)
    assert hang.recovered_at > EPOCH + 4000 and death.outcome == "Prometheus no longer scrapes it."


def test_a_second_copy_of_a_series_does_not_count_twice():
    series = history("e", EPOCH, 100)
    copies = [(labels | {"replica": "b"}, samples) for labels, samples in series]
    assert page_of(series + copies).observation(3) == page_of(series).observation(3)


async def scraped(sim, until_done):
    """The series that a Prometheus would hold of this simulated engine."""
    columns, task = defaultdict(list), asyncio.create_task(until_done)
    while await asyncio.sleep(15, not task.done()):
        columns["up"].append((EPOCH + now(), int(sim.listening)))
        for line in render(sim).splitlines() if sim.listening else ():
            columns[line.rpartition(" ")[0]].append((EPOCH + now(), float(line.rpartition(" ")[2])))
    return [({"__name__": head.partition("{")[0]} | labels_of(head.encode()), rows) for head, rows in columns.items()]


@pytest.mark.parametrize("name", MOVING_FAULTS)
@virtual
async def test_a_fault_in_which_tokens_move_shows_in_the_history(name):
    scenario = MOVING_FAULTS[name]

    async def play():
        await asyncio.sleep(900)
        scenario.begin(sim)
        await asyncio.sleep(720)

    sim = Simulator(**scenario.server)
    sim.start()
    sim.engine.stride = 0.5
    incidents = tried(await scraped(sim, play()), 15, now())
    sim.stop()
    found = [f"{incident.state}/{incident.reason}" for incident in incidents]
    assert found == [scenario.expect] * bool(scenario.page_within or scenario.warn_within)


@pytest.mark.parametrize("seed", range(4))
@virtual
async def test_skipping_the_calm_loses_no_page_of_a_simulated_engine(seed):
    day = Day(seed)
    series = await scraped(day.sim, day.live(2 * 3600, spacing=400))
    prefiltered, whole = (
        [
            (i.reason, round(i.opened_at))
            for i in tried(series, 15, now(), prefilter=prefilter)
            if i.severity == "critical"
        ]
        for prefilter in (True, False)
    )
    assert prefiltered == whole


@pytest.mark.parametrize("text", ['{job="a b",pod=~"q.*"}', ' job="a b" , pod=~q.*,', 'up{job = "a b",pod=~"q.*"}'])
def test_a_selector_as_people_type_it(text):
    assert parse_selector(text) == ['job="a b"', 'pod=~"q.*"']


def test_a_selector_cannot_add_to_the_query():
    with pytest.raises(Refused, match="cannot read"):
        parse_selector('job="a"} or {b="c"')


@pytest.mark.parametrize(
    "text",
    ["8h", "now-8h", "8 hours ago", "2027-01-15", "2027-01-15T08:00+08:00", "2027-01-15T08:00 08:00", "1799971200"],
)
def test_a_moment_as_people_type_it(text):
    assert parse_moment(text, EPOCH) == EPOCH - 8 * 3600
