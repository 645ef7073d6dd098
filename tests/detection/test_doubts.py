"""Witnesses that lie, lag or vanish, and the proof that is asked for before paging, killing or resolving."""

import asyncio
import itertools
import random

import httpx
import pytest

from tests.rig import Body, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import SCENARIOS, Simulator
from vllm_watchdog.simulator.engine import CPU, Job


def answering(status, path=None, body=b""):
    async def intercept(request):
        return httpx.Response(status, stream=Body(body)) if path in (None, request.url.path) else None

    return intercept


def paged_after(rig, began):
    (page,) = rig.pager.alerts()
    return page.at - began


@pytest.mark.parametrize("step", [10, 15])
@pytest.mark.parametrize(("prompt", "history"), [(256, 0), (900, 0), (300, 60), (2000, 60), (30_000, 60)])
@virtual
async def test_a_crawl_pages_though_every_step_reads_a_prompt(step, prompt, history):
    async def arrive():
        while True:
            seen = rig.sim.engine.step_began
            if not rig.sim.engine.waiting and all(job.generated for job in rig.sim.engine.running):
                rig.sim.engine.submit(Job(prompt, 9))
            while rig.sim.engine.step_began == seen:
                await asyncio.sleep(0.04)

    async with Rig() as rig:
        rig.sim.engine.step_seconds = 0.05 if history else step
        for _ in range(8):
            rig.sim.engine.submit(Job(40, 10**6))
        rig.sim.spawn(arrive())
        await rig.pass_(history)
        rig.sim.engine.step_seconds = step
        await rig.pass_(400)
        assert paged_after(rig, history) <= 100
        assert rig.verdict == "degraded/crawling"


@pytest.mark.parametrize("prompts", [(1500, 2000), (3000, 7000)])
@virtual
async def test_a_cpu_that_reads_one_prompt_after_another_is_no_crawl(prompts):
    sim = Simulator(hardware=CPU, users=4, shortest_prompt=prompts[0], longest_prompt=prompts[1], longest_reply=12)
    async with Rig(sim) as rig:
        await rig.pass_(900)
        assert not rig.pager.alerts()


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("users", [0, 3])
@pytest.mark.parametrize("silent_for", [0, 0.9, 40])
@virtual
async def test_a_freeze_behind_silent_metrics_pages_in_70_seconds_even_if_the_watchdog_is_late(late, users, silent_for):
    async def drip(request):
        async def body():
            while True:
                yield b"#"
                await asyncio.sleep(0.5)

        return httpx.Response(200, stream=Body(body())) if request.url.path == "/metrics" else None

    async def lag():
        while late:
            rig.service.clock.fall_behind()
            await asyncio.sleep(1)

    async with Rig(Simulator(users=users)) as rig:
        rig.sim.spawn(lag())
        await rig.pass_(10.1)
        rig.network.intercept = drip
        await rig.pass_(silent_for)
        rig.sim.engine.freeze()
        began = now()
        await rig.pass_(80)
        assert paged_after(rig, began) <= 70


@pytest.mark.parametrize("status", [200, 401, 404, 429])
@pytest.mark.parametrize("name", ["crash", "hang-busy", "failing"])
@virtual
async def test_a_proxy_that_takes_over_the_port_ends_no_outage(name, status):
    async with Rig(SCENARIOS[name].simulator()) as rig:
        await rig.pass_(10)
        SCENARIOS[name].begin(rig.sim)
        await rig.pass_(50)
        rig.network.intercept = answering(status)
        await rig.pass_(400)
        assert (len(rig.pager.alerts()), rig.pager.alerts("resolved")) == (1, [])
        rig.network.intercept = None
        SCENARIOS[name].end(rig.sim)
        await rig.pass_(45)
        assert len(rig.pager.alerts("resolved")) == 1


@virtual
async def test_neither_does_a_pause_but_tokens_behind_a_wrong_key_do():
    async with Rig(Simulator(users=2, dev_mode=True)) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(40)
        rig.sim.rest(paused=True)
        await rig.pass_(100)
        assert not rig.pager.alerts("resolved")
        rig.sim.api_key = "other"
        rig.sim.rest()
        await rig.pass_(45)
        assert rig.pager.alerts("resolved")


@pytest.mark.parametrize("path", ["/health", "/v1/chat/completions"])
@virtual
async def test_one_bad_reply_in_a_short_freeze_is_no_ground_to_kill(path):
    async def once(request):
        if request.url.path == path:
            rig.network.intercept = None
            return httpx.Response(503, stream=Body(b'{"error": "EngineDeadError"}'))
        return None

    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        rig.network.intercept = once
        for _ in range(24):
            await rig.pass_(0.5)
            assert await rig.code("/live") == 200
        rig.sim.engine.thaw()
        await rig.pass_(40)
        assert rig.network.intercept is None and not rig.incidents
        assert path != "/health" or rig.first("dead", 0) == float("inf")


@pytest.mark.parametrize("routes", [("/v1/chat/completions",), ("/v1/embeddings",)])
@pytest.mark.parametrize("after", [0, 1, 2, 3, 4, 5, 8, 16, 19])
@virtual
async def test_a_lost_canary_and_a_compile_do_not_add_up(after, routes):
    async with Rig(Simulator(routes=routes)) as rig:
        await rig.pass_(10)
        rig.sim.lose_requests = 1
        await rig.pass_(after)
        rig.sim.engine.freeze()
        await rig.pass_(28)
        rig.sim.engine.thaw()
        await rig.pass_(60)
        assert not rig.incidents


@pytest.mark.parametrize(
    "name", ["hang-busy", "hang-idle", "hang-one-rank", "http-silent", "garbage", "failing", "crawl"]
)
@virtual
async def test_an_outage_lasts_through_a_restart_of_the_watchdog_and_is_no_ground_to_kill_unseen(tmp_path, name):
    scenario = SCENARIOS[name]
    async with Rig(scenario.simulator(), state_dir=tmp_path) as rig:
        await rig.pass_(20)
        scenario.begin(rig.sim)
        await rig.pass_(200)
        await rig.stop()
        timeline = list(rig.incidents[0].timeline)
        await rig.start()
        rig.seen.clear()
        await rig.pass_(20)
        assert await rig.code("/live") == 200
        await rig.pass_(130)
        assert [verdict for _, verdict in rig.seen] == [scenario.expect]
        assert rig.incidents[0].timeline == timeline
        scenario.end(rig.sim)
        await rig.pass_(60)
        assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == 1


@pytest.mark.parametrize("name", ["hang-busy", "crash", "garbage", "crawl"])
@virtual
async def test_one_that_ended_while_the_watchdog_was_away_resolves(tmp_path, name):
    async with Rig(SCENARIOS[name].simulator(), state_dir=tmp_path) as rig:
        await rig.pass_(20)
        SCENARIOS[name].begin(rig.sim)
        await rig.pass_(100)
        await rig.stop()
        SCENARIOS[name].end(rig.sim)
        await rig.start()
        await rig.pass_(110 if name == "crawl" else 40)
        assert len(rig.pager.alerts("resolved")) == 1


@virtual
async def test_killing_a_hung_engine_leaves_the_record_of_a_hang():
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(180)
        remedy = rig.incidents[0].remedy
        rig.sim.kill()
        await rig.pass_(100)
        rig.sim.restart()
        await rig.pass_(45)
        (incident,) = rig.incidents
        assert (incident.state, incident.reason, incident.remedy) == ("hung", "no_progress", remedy)
        assert incident.summary.startswith("No progress for 3 min") and incident.summary.count("been killed") == 1
        assert any(event.text.startswith("dead (unreachable)") for event in incident.timeline) and incident.closed_at


@pytest.mark.parametrize("usages", list(itertools.permutations([0.2, 0.4, 0.6])))
@pytest.mark.parametrize("period", [1, 2, 5, 7])
@virtual
async def test_kv_usage_that_swings_is_no_prefill(usages, period):
    async with Rig(Simulator(users=3)) as rig:
        await rig.pass_(10 + random.Random(f"{usages}{period}").random() * 2)
        rig.sim.engine.freeze()
        began = now()
        for usage in itertools.islice(itertools.cycle(usages), 90 // period):
            rig.sim.engine.gauges = (3, 0, usage)
            await rig.pass_(period)
        assert rig.first("hung", began) <= 44
        assert rig.verdict == "hung/no_progress"


@virtual
async def test_a_client_that_gives_up_on_a_long_prompt_leaves_the_next_its_patience():
    async with Rig(Simulator(hardware=CPU)) as rig:
        await rig.pass_(10)
        rig.sim.engine.prefill_seconds = [10]
        first, _ = rig.sim.engine.submit(Job(20_000, 5)), rig.sim.engine.submit(Job(3000, 5))
        await rig.pass_(75)
        rig.sim.engine.abort(first)
        await rig.pass_(120)
        assert not rig.incidents


@virtual
async def test_a_canary_that_streams_without_end_fails_at_its_own_limit():
    async with Rig(Simulator(endless=True)) as rig:
        rig.sim.engine.step_seconds = 2
        await rig.pass_(16)
        assert "past max_tokens" in rig.watch.said["canary"].text
        await rig.pass_(50)
        assert rig.verdict == "degraded/failing"


@virtual
async def test_each_local_rank_is_reached_under_hybrid_load_balancing():
    async with Rig(Simulator(ranks=4, first_rank=4)) as rig:
        rig.sim.pick = lambda aim: rig.sim.engines[int(aim or 0)]
        await rig.pass_(20)
        assert [rank.name for rank in rig.watch.assessment.ranks] == ["4", "5", "6", "7"]
        assert all(engine.generation_tokens >= 20 for engine in rig.sim.engines)


@virtual
async def test_health_generate_finds_an_idle_hang_without_a_canary_and_its_end():
    async with Rig(Simulator(ranks=2, version=(0, 35, 0)), target={"canary": False}) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(36)
        assert rig.watch.verdict.summary.startswith("Rank 1 (of 2)") and "/health_generate" in rig.watch.verdict.summary
        rig.sim.engine.thaw()
        await rig.pass_(45)
        assert rig.pager.alerts("resolved")


@virtual
async def test_health_generate_is_not_asked_of_a_vllm_that_lacks_it():
    async with Rig(Simulator(version=(0, 34, 0)), target={"canary": False}) as rig:
        await rig.pass_(30)
        assert rig.sim.requests["GET", "/health"] and not rig.sim.requests["GET", "/health_generate"]


@virtual
async def test_a_proxy_that_hides_health_generate_is_asked_once():
    async with Rig(Simulator(version=(0, 35, 0))) as rig:
        rig.network.intercept = answering(404, "/health_generate")
        await rig.pass_(10)
        rig.sim.engine.die()
        await rig.pass_(6)
        assert rig.verdict == "dead/engine_dead"


@virtual
async def test_a_canary_lost_under_traffic_is_replaced():
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        rig.sim.lose_requests, rig.sim.engine.garbage = 1, "!"
        await rig.pass_(90)
        assert rig.verdict == "degraded/bad_output"


@virtual
async def test_a_canary_that_fails_inside_the_watchdog_is_owed_by_nobody():
    async def no_files(request):
        if request.method == "POST":
            raise httpx.ConnectError("") from OSError(24, "Too many open files")

    async with Rig() as rig:
        await rig.pass_(10)
        rig.network.intercept = no_files
        await rig.pass_(120)
        assert not rig.incidents and rig.first("stalled", 0) == float("inf")


@pytest.mark.xfail(strict=True, reason="from outside, one freeze of over 30 s is a hang")
@virtual
async def test_a_compile_of_45_seconds_pages_nobody():
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(45)
        assert not rig.incidents


@pytest.mark.xfail(strict=True, reason="the metrics do not say whether it is the same request that waits")
@virtual
async def test_one_request_stuck_among_moving_ones_pages():
    async with Rig(Simulator(users=2)) as rig:
        rig.sim.engine.submit(Job(40, 20, held=True))
        await rig.pass_(200)
        assert rig.pager.alerts()


@virtual
async def test_errors_that_a_late_reading_shows_are_not_taken_to_have_lasted():
    async with Rig(Simulator(users=20, longest_prompt=200, longest_reply=20)) as rig:
        await rig.pass_(20)
        rig.sim.error_share = 0.6
        await rig.pass_(10)
        rig.sim.reply_delay = 38
        await rig.pass_(8)
        rig.sim.error_share = rig.sim.reply_delay = 0
        rig.sim.responsive.clear()
        await rig.pass_(28)
        rig.sim.responsive.set()
        await rig.pass_(100)
        assert not rig.incidents


@virtual
async def test_canaries_that_a_silence_swallowed_get_a_successor_at_once():
    async with Rig(target={"interval": 5}) as rig:
        await rig.pass_(20)
        rig.sim.lose_requests = 4
        await rig.pass_(24)
        rig.sim.responsive.clear()
        await rig.pass_(10)
        rig.sim.lose_requests = 0
        rig.sim.responsive.set()
        await rig.pass_(100)
        assert not rig.incidents


@pytest.mark.parametrize("phase", [20, 21.3, 22.6, 23.9])
@virtual
async def test_silence_is_paged_when_its_minute_is_up_whatever_the_interval(phase):
    async with Rig(Simulator(users=2), target={"interval": 5}) as rig:
        await rig.pass_(phase)
        rig.sim.responsive.clear()
        await rig.pass_(67)
        assert rig.pager.alerts()


@virtual
async def test_an_error_and_then_a_closed_port_is_paged_sooner_than_a_closed_port_alone():
    async with Rig(Simulator(), Simulator()) as rig:
        await rig.pass_(10)
        rig.sim.error_share = 1
        await rig.pass_(4)
        for sim in rig.sims.values():
            sim.kill()
        await rig.pass_(20)
        first, second = rig.pager.alerts()
        assert first.labels["target"] == "e0" and second.at - first.at >= 1
