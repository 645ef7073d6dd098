"""The failures in which tokens still flow, and what only looks like them."""

import asyncio
import json
import random
import re

import httpx
import pytest

from tests.rig import Body, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.config import Target
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import CPU, Job
from vllm_watchdog.simulator.page import render

STEADY = {"users": 4, "longest_prompt": 300, "bursts": False}
EXPECT = {"expect": {"prompt": "What is 2+2?", "pattern": "4|four"}}


async def learn(rig):
    for engine in rig.sim.engines:
        engine.stride = 0.4
    await rig.pass_(120)


def warnings(rig, reason):
    return [alert for alert in rig.pager.alerts(severity="warning") if alert.annotations["reason"] == reason]


def quiet(rig):
    return not [seen for seen in rig.seen if seen[1].startswith(("degraded", "hung", "dead"))]


@pytest.mark.parametrize(
    "server", [STEADY, {}, STEADY | {"version": (0, 8, 5)}, STEADY | {"ranks": 2}, STEADY | {"kind": "sglang"}]
)
@pytest.mark.parametrize(
    ("times", "warns", "pages"), [(1.4, 0, 0), (2, 1, 0), (5, 1, 0), (12, 1, 0), (20, 0, 1), (40, 0, 1)]
)
@virtual
async def test_slow_warns_at_2_times_and_pages_at_20(server, times, warns, pages):
    async with Rig(Simulator(**server)) as rig:
        await learn(rig)
        rig.sim.engine.slowdown, began = times, now()
        await rig.pass_(400)
        assert [alert.at - began <= 180 for alert in warnings(rig, "slow")] == [True] * warns
        assert [page.at - began <= 100 for page in rig.pager.alerts()] == [True] * pages
        if warns or pages:
            assert re.search(r"\d m?s a token, against a usual [\d.]+ ms at this load", rig.watch.verdict.summary)
            assert await rig.code("/ready") == await rig.code("/live") == 200
        rig.sim.engine.slowdown = 1
        await rig.pass_(70)
        assert not rig.service.book.open


@virtual
async def test_without_latency_series_the_counters_show_it():
    async def bare(request):
        if request.url.path == "/metrics":
            page = "".join(line for line in render(rig.sim).splitlines(keepends=True) if "_seconds_" not in line)
            return httpx.Response(200, stream=Body(page.encode()))
        return None

    async with Rig(Simulator(**STEADY)) as rig:
        rig.network.intercept = bare
        await learn(rig)
        rig.sim.engine.slowdown = 25
        await rig.pass_(100)
        assert rig.pager.alerts()[0].annotations["reason"] == "slow"


@pytest.mark.parametrize("times", [20, 40])
@virtual
async def test_the_backlog_that_a_fault_gathers_does_not_excuse_it(times):
    async def arrive():
        rng = random.Random(1)
        while True:
            rig.sim.engine.submit(Job(rng.randint(100, 1000), 100))
            await asyncio.sleep(rng.expovariate(1))

    async with Rig() as rig:
        rig.sim.engine.slots = 256
        rig.sim.spawn(arrive())
        await learn(rig)
        rig.sim.engine.slowdown = times
        await rig.pass_(100)
        assert rig.pager.alerts()
        await rig.pass_(600)
        assert not rig.pager.alerts("resolved")


@pytest.mark.parametrize("step", [21, 23])
@virtual
async def test_steps_longer_than_a_sample_count_from_their_start(step):
    async with Rig(Simulator(**STEADY), target={"crawl_step": 100}) as rig:
        await learn(rig)
        await rig.pass_(15)
        rig.sim.engine.step_seconds = step
        await rig.pass_(3 * step + 15)
        assert rig.pager.alerts()[0].annotations["reason"] == "slow"


@pytest.mark.parametrize("before", [0, 2])
@pytest.mark.parametrize(
    "load",
    [
        {"users": 200},
        {"users": 12, "shortest_prompt": 20_000, "longest_prompt": 30_000, "longest_reply": 2000},
        {"users": 30, "shortest_prompt": 4000, "longest_prompt": 30_000, "longest_reply": 12},
    ],
    ids=["more", "longer", "prefill-heavy"],
)
@virtual
async def test_another_load_is_not_slow(before, load):
    async with Rig(Simulator(**STEADY | {"users": before})) as rig:
        rig.sim.engine.slots = 256
        await learn(rig)
        usual = rig.watch.assessment.ranks[0].token_seconds
        vars(rig.sim).update(load)
        rig.sim.set_users(load["users"])
        await rig.pass_(240)
        assert quiet(rig)
        assert rig.watch.assessment.ranks[0].token_seconds > 1.3 * usual


@virtual
async def test_nor_is_it_on_a_cpu():
    async with Rig(Simulator(hardware=CPU, users=1)) as rig:
        await learn(rig)
        vars(rig.sim).update(shortest_prompt=500, longest_prompt=3000, longest_reply=12)
        rig.sim.set_users(4)
        await rig.pass_(600)
        assert quiet(rig)


@pytest.mark.parametrize("seed", range(4))
@virtual
async def test_nor_are_prompts_beside_a_reply_where_all_earlier_ones_were_read_alone(seed):
    sim = Simulator(hardware=CPU, users=1, longest_prompt=3000, longest_reply=20, bursts=False, seed=seed)
    async with Rig(sim) as rig:
        await learn(rig)
        rig.sim.engine.submit(Job(7000, 20))
        await rig.pass_(400)
        rig.sim.engine.submit(Job(40, 2000))
        await rig.pass_(20)
        for _ in range(5):
            rig.sim.engine.submit(Job(5000, 2))
        await rig.pass_(200)
        assert quiet(rig)


@pytest.mark.parametrize("phase", [0, 3, 7])
@pytest.mark.parametrize("fault", [{"slowdown": 40}, {"first_token_delay": 20}, {"error_share": 0.5}])
@virtual
async def test_a_blip_of_half_a_minute_is_quiet(phase, fault):
    async with Rig(Simulator(**STEADY | {"users": 12})) as rig:
        await learn(rig)
        await rig.pass_(phase)
        ((name, value),) = fault.items()
        subject = rig.sim.engine if name == "slowdown" else rig.sim
        usual = getattr(subject, name)
        setattr(subject, name, value)
        await rig.pass_(30)
        setattr(subject, name, usual)
        await rig.pass_(200)
        assert not rig.incidents


@virtual
async def test_a_slow_decay_does_not_become_usual_though_the_load_wanders():
    async with Rig(Simulator(**STEADY)) as rig:
        await learn(rig)
        for minute in range(60):
            rig.sim.engine.slowdown *= 1.03
            rig.sim.set_users(2 + minute % 7)
            await asyncio.sleep(60)
        assert rig.verdict == "degraded/slow"


@virtual
async def test_an_engine_that_was_slow_while_it_learned_learns_again():
    async with Rig(Simulator(**STEADY)) as rig:
        rig.sim.engine.slowdown = 10
        await learn(rig)
        rig.sim.engine.slowdown = 1
        await rig.pass_(400)
        rig.sim.engine.slowdown = 10
        await rig.pass_(180)
        assert rig.verdict == "degraded/slow"


@pytest.mark.parametrize(
    ("change", "remembers"), [({}, True), ({"model": "other"}, False), ({"version": (0, 33, 0)}, False)]
)
@pytest.mark.parametrize("watchdog_too", [False, True])
@virtual
async def test_the_baseline_outlives_a_restart_but_not_another_model_or_version(
    tmp_path, change, remembers, watchdog_too
):
    async with Rig(Simulator(**STEADY), state_dir=tmp_path) as rig:
        await learn(rig)
        if watchdog_too:
            await rig.stop()
        vars(rig.sim).update(change)
        rig.sim.restart()
        rig.sim.engine.slowdown = 25
        if watchdog_too:
            await rig.start()
        await rig.pass_(200)
        assert len(rig.pager.alerts()) == remembers


@virtual
async def test_relearn_accepts_the_present_speed_for_good(tmp_path):
    async with Rig(Simulator(**STEADY), state_dir=tmp_path) as rig:
        await learn(rig)
        rig.sim.engine.slowdown = 25
        await rig.pass_(100)
        assert "vllm_watchdog_usual_token_seconds{" in (await rig.web.get("/metrics")).text
        assert "Time for a token" in (await rig.web.get("/target")).text
        assert (await rig.web.post("/api/v1/relearn")).json()["state"] == "healthy"
        await rig.pass_(35)
        await rig.stop()
        await rig.start()
        await rig.pass_(300)
        assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == 1


@virtual
async def test_a_page_for_slowness_stays_one_page_while_it_eases():
    async with Rig(Simulator(**STEADY)) as rig:
        await learn(rig)
        for times in (30, 8, 30, 8):
            rig.sim.engine.slowdown = times
            await rig.pass_(150)
        assert (len(rig.incidents), len(rig.pager.alerts()), rig.pager.alerts("resolved")) == (1, 1, [])


@virtual
async def test_a_queue_explains_a_late_first_token():
    async with Rig(Simulator(**STEADY)) as rig:
        rig.sim.engine.slots = 4
        await learn(rig)
        rig.sim.set_users(40)
        await rig.pass_(280)
        assert quiet(rig) and rig.verdict == "saturated/queue_long"


def respond(rig, per_second, status, in_stream=False):
    """Users whose requests the simulator does not run."""

    async def users():
        while True:
            await asyncio.sleep(1 / per_second)
            code = status(rng)
            rig.sim.responses["/v1/chat/completions", 2 if in_stream else code // 100] += 1
            rig.sim.engine.failed += in_stream and code == 500
            rig.sim.engine.finished += code == 200

    rng = random.Random(2)
    rig.sim.spawn(users())


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize(
    ("rate", "share", "severity"),
    [(20, 0.01, None), (20, 0.08, "warning"), (20, 0.3, "critical"), (0.2, 0.6, "critical"), (0.2, 1, "critical")],
)
@virtual
async def test_users_errors_are_reported_in_100_seconds_though_canaries_pass(rate, share, severity, in_stream):
    async with Rig() as rig:
        broken = False
        respond(rig, rate, lambda rng: 500 if broken and rng.random() < share else 200, in_stream)
        await rig.pass_(100)
        broken = True
        await rig.pass_(100)
        assert [(i.severity, i.reason) for i in rig.incidents] == [(severity, "erroring")] * bool(severity)
        assert not severity or "Server errors" in (await rig.web.get("/target")).text
        broken = False
        await rig.pass_(125)
        assert not rig.service.book.open


@pytest.mark.parametrize("version", [(0, 30, 0), (0, 32, 0)])
@pytest.mark.parametrize("server", [{"bad_request_share": 0.7}, {"queue_limit": 8, "users": 30}])
@virtual
async def test_clients_mistakes_and_refusals_are_no_errors(server, version):
    async with Rig(Simulator(**STEADY | server, version=version)) as rig:
        rig.sim.engine.slots = 4
        await rig.pass_(250)
        assert quiet(rig)


@virtual
async def test_nor_are_two_on_a_quiet_server():
    async with Rig() as rig:
        for _ in range(2):
            await rig.pass_(40)
            rig.sim.responses["/v1/chat/completions", 5] += 1
        await rig.pass_(120)
        assert quiet(rig)


@virtual
async def test_canaries_that_fail_now_and_then_count_as_ours():
    async with Rig(Simulator(error_share=0.4)) as rig:
        await rig.pass_(100)
        assert "of test requests end in a server error" in rig.pager.alerts()[0].annotations["summary"]


@pytest.mark.parametrize("users", [0, 4])
@pytest.mark.parametrize("thinking", [0, 40, 300])
@virtual
async def test_a_wrong_answer_pages_in_100_seconds_whatever_the_reasoning_holds(users, thinking):
    async with Rig(Simulator(**STEADY | {"users": users}, thinking=thinking), target=EXPECT) as rig:
        await rig.pass_(150)
        assert quiet(rig)
        rig.sim.nonsense = True
        await rig.pass_(100)
        assert "it said 'The harbour is calm.'" in rig.pager.alerts()[0].annotations["summary"]
        assert (rig.verdict, await rig.code("/ready"), await rig.code("/live")) == ("degraded/wrong_answer", 503, 200)
        rig.sim.nonsense = False
        await rig.pass_(45 + 2 * thinking * 0.06)
        assert rig.pager.alerts("resolved")


@virtual
async def test_a_model_that_never_stops_reasoning_is_wrong():
    async with Rig(Simulator(thinking=40), target=EXPECT) as rig:
        await rig.pass_(60)
        rig.sim.thinking = 40_000
        await rig.pass_(100)
        assert "still reasoning" in rig.pager.alerts()[0].annotations["summary"]


@pytest.mark.parametrize(
    ("replies", "pages"),
    [(["FOUR"], 0), (["<think>five</think>4"], 0), (["four?</think>five"], 1), (["five", "five", "4"], 0)],
)
@virtual
async def test_case_and_inline_reasoning_are_ignored_and_two_wrong_answers_are_not_enough(replies, pages):
    async def answer(request):
        if b"2+2" in request.content:
            replies.append(replies.pop(0))
            reply = {"choices": [{"message": {"content": replies[-1]}, "finish_reason": "stop"}]}
            return httpx.Response(200, stream=Body(json.dumps(reply).encode()))
        return None

    async with Rig(target=EXPECT) as rig:
        rig.network.intercept = answer
        await rig.pass_(200)
        assert len(rig.pager.alerts()) == pages


@pytest.mark.parametrize("route", ["/v1/embeddings", "/rerank"])
@virtual
async def test_a_server_that_takes_no_questions_is_not_wrong(route):
    async with Rig(Simulator(routes=(route,)), target=EXPECT) as rig:
        await rig.pass_(100)
        assert rig.verdict == "healthy/idle"


def test_no_reply_makes_a_pattern_run_away_and_a_bad_one_is_refused():
    expect = Target(url="a", expect={"prompt": "?", "pattern": "(a+)+$"}).expect
    assert not expect.matches("a" * 100_000 + "!\ud800")
    with pytest.raises(ValueError, match="not a valid pattern"):
        Target(url="a", expect={"prompt": "?", "pattern": "(?=a)"})


@pytest.mark.parametrize("route", ["/v1/rerank", "/score", "/v1/audio/transcriptions"])
@virtual
async def test_other_kinds_of_server_are_found_tested_and_seen_to_hang(route):
    async with Rig(Simulator(routes=(route,))) as rig:
        await rig.pass_(20)
        assert {seen for _, seen in rig.seen} == {"healthy/idle"}
        rig.sim.engine.freeze()
        await rig.pass_(36)
        assert rig.verdict == "hung/no_progress"


@virtual
async def test_a_score_of_nan_is_garbage():
    async with Rig(Simulator(routes=("/score",))) as rig:
        rig.sim.engine.garbage = ""
        await rig.pass_(30)
        assert "a score of NaN" in rig.watch.verdict.summary


@virtual
async def test_a_preemption_now_and_then_is_no_thrashing():
    async with Rig(Simulator(**STEADY)) as rig:
        for _ in range(12):
            await rig.pass_(25)
            rig.sim.engine.preemptions += 3
        assert not [seen for seen in rig.seen if "preempting" in seen[1]]


@pytest.mark.parametrize(("crashes", "drained", "warns"), [(2, False, 0), (6, False, 1), (6, True, 0)])
@virtual
async def test_quick_crashes_warn_from_the_third_and_resolve_after_five_calm_minutes(crashes, drained, warns):
    async with Rig(Simulator(**STEADY)) as rig:
        for _ in range(crashes):
            await rig.pass_(70)
            if drained:
                await rig.web.post("/api/v1/drain")
            rig.sim.kill()
            await rig.pass_(5)
            rig.sim.restart()
        await rig.pass_(340)
        assert (len(warnings(rig, "restarting")), rig.pager.alerts(), rig.service.book.open) == (warns, [], {})


@virtual
async def test_long_prompts_and_compiles_on_a_cpu_are_no_slowdown():
    async with Rig(Simulator(hardware=CPU, ranks=2, users=2, bursts=False)) as rig:
        await learn(rig)
        for _ in range(3):
            rig.sim.engine.freeze()
            await rig.pass_(20)
            rig.sim.engine.thaw()
            for size in (6000, 3000, 5000):
                rig.sim.engine.submit(Job(size, 5))
            await rig.pass_(110)
        assert rig.sim.engine.prompt_tokens > 40_000
        assert quiet(rig)


@virtual
async def test_a_prompt_that_was_prefilled_across_a_sleep_teaches_no_speed():
    async with Rig(Simulator(hardware=CPU, users=1, bursts=False)) as rig:
        await learn(rig)
        for _ in range(10):
            job = rig.sim.engine.submit(Job(2100, 5))
            while job.computed < 2048:
                await rig.pass_(0.25)
            rig.sim.rest(asleep=True)
            await rig.pass_(10)
            rig.sim.rest()
            await rig.pass_(40)
        for _ in range(6):
            rig.sim.engine.submit(Job(5000, 5))
        await rig.pass_(240)
        assert quiet(rig)


@virtual
async def test_first_tokens_that_waited_for_other_prompts_excuse_no_slow_step():
    async with Rig(Simulator(**STEADY)) as rig:
        for _ in range(12):
            for size in (20_000, *[300] * 8):
                rig.sim.engine.submit(Job(size, 5))
            await rig.pass_(15)
        rig.sim.engine.slowdown = 30
        await rig.pass_(100)
        assert [page.annotations["reason"] for page in rig.pager.alerts()] == ["slow"]


@pytest.mark.parametrize("seed", range(3))
@virtual
async def test_old_errors_of_engines_behind_a_balancer_are_quiet(seed):
    async def balance(request):
        request.url = request.url.copy_with(host=rng.choice(sorted(rig.sims)))

    rng = random.Random(seed)
    sims = [Simulator(users=1, longest_prompt=300, started=1.7e9 + 50 * n) for n in range(4)]
    async with Rig(*sims, targets=[{"url": "http://e0:8000"}]) as rig:
        for number, sim in enumerate(sims):
            sim.engine.stride = 0.5
            sim.responses["/v1/completions", 5] = 40 * number**2
        rig.network.intercept = balance
        await rig.pass_(900)
        assert rig.watch.assessment.balanced
        assert not rig.incidents
