"""Longer stories, and faults on top of look-alikes."""

import asyncio

import httpx
import pytest

from tests.rig import Body, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import SCENARIOS, Simulator
from vllm_watchdog.simulator.engine import CPU, Job


@virtual
async def test_a_token_every_two_minutes_for_five_hours_pages_once():
    async with Rig(Simulator(users=1), target={"interval": 5}) as rig:
        await rig.pass_(10)
        rig.sim.engine.step_seconds = 120
        await asyncio.sleep(5 * 3600)
        assert not rig.pager.alerts("resolved")
        rig.sim.engine.step_seconds = 0.05
        await rig.pass_(200)
        assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == len(rig.incidents) == 1
        assert len(rig.incidents[0].timeline) <= 100


@pytest.mark.parametrize("step", [5.6, 7, 15, 28, 45])
@pytest.mark.parametrize("users", [0, 3])
@virtual
async def test_a_crawl_of_any_pace_pages_once_within_100_seconds(step, users):
    async with Rig(Simulator(users=users)) as rig:
        await rig.pass_(10)
        rig.sim.engine.step_seconds = step
        await rig.pass_(600)
        (page,) = rig.pager.alerts()
        assert page.at - 10 <= 100


@pytest.mark.parametrize("users", [0, 3])
@virtual
async def test_slow_hardware_is_no_crawl_even_with_a_compile(users):
    async with Rig(Simulator(users=users)) as rig:
        rig.sim.engine.step_seconds = 4
        await rig.pass_(100)
        rig.sim.engine.freeze()
        await rig.pass_(20)
        rig.sim.engine.thaw()
        await rig.pass_(200)
        assert not rig.incidents


@virtual
async def test_a_hang_on_the_very_first_request_is_hung_after_five_minutes():
    async with Rig(Simulator(served_before=False)) as rig:
        rig.sim.engine.freeze()
        await rig.pass_(295)
        assert {seen for _, seen in rig.seen} == {"starting/warming_up"}
        assert (await rig.code("/ready"), await rig.code("/live")) == (503, 200)
        await rig.pass_(10)
        assert rig.verdict == "hung/no_progress"


@pytest.mark.parametrize("users", [0, 2])
@virtual
async def test_an_engine_that_hung_before_the_watchdog_started(users):
    async with Rig(Simulator(users=users)) as rig:
        await rig.pass_(5)
        await rig.stop()
        rig.sim.engine.freeze()
        await rig.start()
        await rig.pass_(36)
        assert rig.verdict == "hung/no_progress"


@virtual
async def test_loading_past_the_limit_pages_and_is_never_killed():
    async with Rig(Simulator(listening=False)) as rig:
        await asyncio.sleep(1790)
        assert rig.verdict == "starting/loading"
        await rig.pass_(30)
        assert [page.annotations["reason"] for page in rig.pager.alerts()] == ["never_started"]
        assert await rig.code("/live") == 200


@virtual
async def test_ever_longer_prefill_steps_earn_patience_that_ends_with_the_prefill():
    async with Rig(Simulator(hardware=CPU)) as rig:
        await rig.pass_(10)
        rig.sim.engine.prefill_seconds = [20, 32, 55, 90, 120]
        await rig.sim.engine.submit(Job(10_000, 100)).done.wait()
        assert not rig.incidents
        rig.sim.engine.freeze()
        await rig.pass_(36)
        assert rig.verdict == "hung/no_progress"


@virtual
async def test_a_hang_in_the_middle_of_a_prefill_is_caught():
    async with Rig(Simulator(hardware=CPU)) as rig:
        await rig.pass_(10)
        rig.sim.engine.prefill_seconds = [18]
        rig.sim.engine.submit(Job(20_000, 10))
        await rig.pass_(60)
        rig.sim.engine.freeze()
        await rig.pass_(45)
        assert rig.verdict == "hung/no_progress"


@virtual
async def test_a_prefill_that_leaves_no_trace_has_one_witness():
    async with Rig(Simulator(version=(0, 10, 0))) as rig:
        await rig.pass_(10)
        rig.sim.engine.prefill_seconds = [13]
        rig.sim.engine.submit(Job(8000, 10))
        await rig.pass_(80)
        assert not rig.incidents


@virtual
async def test_a_wrong_key_does_not_hide_a_hang_and_the_warning_rises_to_critical():
    async with Rig(Simulator(users=2, api_key="other")) as rig:
        await rig.pass_(30)
        assert (rig.verdict, await rig.code("/ready")) == ("misconfigured/unauthorized", 200)
        rig.sim.engine.freeze()
        await rig.pass_(36)
        told = [(post.body["status"], post.body["commonLabels"]["severity"]) for post in rig.pager.got]
        assert told == [("firing", "warning"), ("resolved", "warning"), ("firing", "critical")]
        assert len(rig.incidents) == 1


@pytest.mark.parametrize("name", ["idle", "busy", "compile", "long-prefill", "slow-http"])
@pytest.mark.parametrize("moment", [0.001, 4.1, 14])
@virtual
async def test_freezing_the_watchdog_for_70_seconds_pages_nobody(name, moment):
    async with Rig(SCENARIOS[name].simulator()) as rig:
        await rig.pass_(10)
        SCENARIOS[name].begin(rig.sim)
        await rig.pass_(moment)
        asyncio.get_running_loop().stand_still(70)
        await rig.pass_(120)
        assert not rig.incidents


@pytest.mark.parametrize("delay", [6, 20, 39.9])
@pytest.mark.parametrize("server", [{}, {"users": 2}, {"log_stats": False}, {"dev_mode": True}])
@virtual
async def test_slow_replies_page_nobody(delay, server):
    async with Rig(Simulator(**server)) as rig:
        await rig.pass_(11)
        rig.sim.reply_delay = delay
        await rig.pass_(400)
        rig.sim.reply_delay = 0
        await rig.pass_(90)
        assert not rig.incidents


@pytest.mark.parametrize("users", [0, 2])
@virtual
async def test_a_network_outage_is_no_hang_and_no_ground_to_kill(users):
    async def black_hole(request):
        await asyncio.sleep(3)
        raise httpx.ConnectTimeout("")

    async with Rig(Simulator(users=users)) as rig:
        await rig.pass_(10)
        rig.network.intercept = black_hole
        await rig.pass_(200)
        assert (rig.verdict, await rig.code("/live")) == ("dead/unreachable", 200)
        rig.network.intercept = None
        await rig.pass_(60)
        assert rig.first("hung", 0) == float("inf")
        assert rig.incidents[0].closed_at


@pytest.mark.parametrize("users", [0, 2])
@virtual
async def test_a_watchdog_past_its_capacity_says_so_and_blames_no_engine(users):
    # The simulator shares the loop, so its steps really become slow.
    async with Rig(Simulator(users=users), target={"slow_ratio": 1e6, "very_slow_ratio": 1e6}) as rig:
        await rig.pass_(10)
        for _ in range(600):
            asyncio.get_running_loop().stand_still(0.9)  # every turn of the loop takes this long
            await asyncio.sleep(0)
        assert "late" in rig.service.problems()[0]
        await rig.pass_(30)
        assert not rig.service.problems()
        assert not rig.incidents


@pytest.mark.parametrize("delay", [12, 25, 38])
@virtual
async def test_canaries_that_slow_replies_hold_while_the_watchdog_runs_late_page_nobody(delay):
    async with Rig() as rig:
        await rig.pass_(20)
        rig.sim.reply_delay = delay
        await rig.pass_(delay / 2)
        asyncio.get_running_loop().stand_still(20)
        await rig.pass_(2 * delay)
        rig.sim.reply_delay = 0
        await rig.pass_(60)
        assert any(seen.startswith("stalled") for _, seen in rig.seen)
        assert not rig.pager.alerts()


@virtual
async def test_a_blip_of_refused_connections_pages_nobody():
    async with Rig() as rig:
        await rig.pass_(10)
        rig.sim.listen(False)
        await rig.pass_(6)
        rig.sim.listen(True)
        await rig.pass_(60)
        assert not rig.incidents


@virtual
async def test_metrics_alone_going_silent_leaves_the_canary_as_witness():
    async def only_metrics_hang(request):
        if request.url.path == "/metrics":
            await asyncio.Event().wait()

    async with Rig() as rig:
        await rig.pass_(10)
        rig.network.intercept = only_metrics_hang
        await rig.pass_(200)
        assert (rig.verdict, rig.incidents) == ("healthy/idle", [])
        rig.sim.engine.freeze()
        await rig.pass_(70)
        assert rig.verdict == "hung/no_progress"


@virtual
async def test_a_crash_loop_is_one_incident():
    async with Rig() as rig:
        for _ in range(8):
            await rig.pass_(12)
            rig.sim.kill()
            await rig.pass_(40)
            rig.sim.restart()
        await rig.pass_(60)
        assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == 1
        assert rig.watch.assessment.restarts == 8
        assert not rig.watch.warnings


@virtual
async def test_slow_flapping_is_held_open_from_the_third_time():
    async with Rig(Simulator(users=1)) as rig:
        for _ in range(8):
            await rig.pass_(90)
            rig.sim.engine.freeze()
            await rig.pass_(45)
            rig.sim.engine.thaw()
        assert len(rig.pager.alerts()) == 3


@virtual
async def test_an_engine_that_should_have_traffic_warns_since_canaries_do_not_count():
    async with Rig(Simulator(users=1), target={"idle_alert_after": "2m"}) as rig:
        await rig.pass_(200)
        rig.sim.set_users(0)
        await rig.pass_(130)
        (warning,) = rig.pager.alerts(severity="warning")
        assert "No user's request" in warning.annotations["summary"]
        rig.sim.set_users(1)
        await rig.pass_(40)
        assert rig.pager.alerts("resolved", "warning")


@virtual
async def test_without_the_canary_nothing_is_posted_and_a_busy_hang_is_still_caught():
    async with Rig(Simulator(users=2), target={"canary": False}) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(36)
        assert rig.verdict == "hung/no_progress"
        assert not [path for method, path in rig.sim.requests if method == "POST"]


@virtual
async def test_sixteen_idle_ranks_take_turns_and_the_frozen_one_is_named():
    async with Rig(Simulator(ranks=16)) as rig:
        await rig.pass_(60)
        assert rig.sim.requests["POST", "/v1/chat/completions"] <= 4 * 21
        rig.sim.engine.freeze()
        await rig.pass_(55)
        assert rig.watch.verdict.summary.startswith("Rank 15 (of 16): No progress")
        assert [rank.verdict.state for rank in rig.watch.assessment.ranks].count("healthy") == 15


@pytest.mark.parametrize("users", [0, 1])
@virtual
async def test_a_rank_that_no_canary_can_reach_is_not_blamed(users):
    async with Rig(Simulator(ranks=2, users=users)) as rig:
        rig.sim.pick = lambda aim=None: rig.sim.engines[0]
        await rig.pass_(400)
        assert not rig.incidents
        assert await rig.code("/ready") == 200


@virtual
async def test_a_load_balancer_is_recognised_and_pages_nobody():
    async def rotate(request):
        rig.network.sims = {"e0": pool[int(now() * 1000) % 7 % 2]}

    pool = [Simulator(users=1), Simulator(users=3, started=1_600_000_000)]
    async with Rig(pool[0]) as rig:
        pool[1].start()
        rig.network.intercept = rotate
        await rig.pass_(400)
        assert "load balancer" in rig.watch.warnings[0]
        assert rig.verdict.startswith("healthy")
        assert not rig.incidents


@virtual
async def test_elastic_scaling_is_a_pause():
    async def scaling(request):
        return httpx.Response(503, stream=Body(b'{"error": "The model is currently scaling. Please try again later."}'))

    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        rig.network.intercept = scaling
        await rig.pass_(120)
        assert rig.verdict == "sleeping/paused"
        rig.network.intercept = None
        await rig.pass_(6)
        assert (rig.verdict, rig.incidents) == ("healthy/serving", [])


@pytest.mark.parametrize("drain_early", [False, True])
@virtual
async def test_stalled_fails_ready_only_with_drain_early(drain_early):
    async with Rig(target={"drain_early": drain_early}) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(12)
        assert await rig.code("/ready") == (503 if drain_early else 200)


@pytest.mark.parametrize("users", [8, 40])
@virtual
async def test_a_crawl_is_seen_among_short_requests_that_come_and_go(users):
    async def short_requests(number):
        while True:
            await rig.sim.engine.submit(Job(40, 3 + number % 5)).done.wait()

    async with Rig() as rig:
        for number in range(users):
            rig.sim.spawn(short_requests(number))
        await rig.pass_(10)
        rig.sim.engine.step_seconds = 8
        await rig.pass_(90)
        assert rig.verdict == "degraded/crawling"


@virtual
async def test_a_hung_target_is_so_since_the_freeze_and_not_since_the_verdict():
    async with Rig(Simulator(users=2, longest_prompt=300, bursts=False)) as rig:
        await rig.pass_(20)
        rig.sim.engine.freeze()
        froze_at = rig.service.clock.wall()
        await rig.pass_(45)
        assert rig.verdict == "hung/no_progress"
        assert abs(rig.watch.since - froze_at) < 3


@virtual
async def test_a_queue_that_empties_for_moments_is_told_by_its_whole_length():
    async with Rig(Simulator(users=40, longest_prompt=300, bursts=False)) as rig:
        rig.sim.engine.stride = 0.5
        for _ in range(6):
            await rig.pass_(60)
            rig.sim.engine.slots = 100
            await rig.pass_(3)
            rig.sim.engine.slots = 32
        await rig.pass_(30)
        assert rig.incidents[0].numbers["queued_seconds"] > 290
