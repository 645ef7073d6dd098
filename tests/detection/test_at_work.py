"""Nothing pages for, or kills, an engine that is doing its job."""

import asyncio

import httpx
import pytest

from tests.logs.samples import line, recording
from tests.rig import Body, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import CPU, Job

SLEEP_ROUTES = ("/is_paused", "/is_sleeping")
CHAT = ("POST", "/v1/chat/completions")


async def left_alone(rig, seconds):
    for _ in range(seconds // 5):
        await rig.pass_(5)
        assert await rig.code("/live") == 200, rig.seen
    assert not rig.pager.alerts(), rig.seen


def answering(paths, status, body=b"{}"):
    async def intercept(request):
        return httpx.Response(status, stream=Body(body)) if request.url.path in paths else None

    return intercept


async def hold_sleep_routes(request):
    if request.url.path in SLEEP_ROUTES:
        await asyncio.Event().wait()


@pytest.mark.parametrize(("users", "idle_for"), [(3, 20), (0, 20), (0, 200)])
@virtual
async def test_a_pause_stands_through_a_weight_update(users, idle_for):
    async with Rig(Simulator(dev_mode=True, users=users)) as rig:
        await rig.pass_(idle_for)
        rig.sim.rest(paused=True)
        await rig.pass_(10)
        rig.network.intercept = hold_sleep_routes
        await left_alone(rig, 200)
        assert rig.verdict == "sleeping/paused"
        rig.network.intercept = None
        rig.sim.rest()
        await left_alone(rig, 30)
        assert rig.verdict.startswith("healthy")


@virtual
async def test_a_pause_that_is_never_heard_of_again_alerts_at_max_pause():
    async with Rig(Simulator(dev_mode=True), target={"max_pause": 300}) as rig:
        await rig.pass_(20)
        rig.sim.rest(paused=True)
        began = now()
        await rig.pass_(10)
        rig.network.intercept = hold_sleep_routes
        await rig.pass_(400)
        (alert,) = rig.pager.alerts() + rig.pager.alerts(severity="warning")
        assert alert.annotations["reason"] == "paused_too_long" and 300 <= alert.at - began <= 400


@virtual
async def test_the_log_tells_of_a_pause_and_a_hang_after_it_pages(tmp_path):
    (log := tmp_path / "vllm.log").touch()
    async with Rig(Simulator(users=3), target={"log_file": log}) as rig:
        await rig.pass_(20)
        rig.sim.rest(paused=True)
        log.write_text(line(20, "setting pause state to PAUSED_ALL"))
        await left_alone(rig, 200)
        assert rig.verdict == "sleeping/paused"
        rig.sim.rest()
        await rig.pass_(30)
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert len(rig.pager.alerts()) == 1


@pytest.mark.parametrize("status", [429, 502, 503])
@virtual
async def test_one_refusal_of_the_pause_route_does_not_end_its_use(status):
    async with Rig(Simulator(dev_mode=True)) as rig:
        rig.network.intercept = answering(SLEEP_ROUTES, status)
        await rig.pass_(5)
        rig.network.intercept = None
        await rig.pass_(30)
        rig.sim.rest(paused=True)
        await left_alone(rig, 150)
        assert rig.verdict == "sleeping/paused"


@virtual
async def test_a_half_woken_engine_gets_no_canary():
    async with Rig(Simulator(dev_mode=True, version=(0, 22, 0))) as rig:
        await rig.pass_(20)
        rig.sim.rest(asleep=True)
        await rig.pass_(20)
        rig.network.intercept = answering(["/is_sleeping"], 200, b'{"is_sleeping": true}')
        rig.sim.rest()
        canaries = rig.sim.requests[CHAT]
        await left_alone(rig, 200)
        assert rig.sim.requests[CHAT] == canaries
        rig.network.intercept = None
        await rig.pass_(20)
        assert rig.sim.requests[CHAT] > canaries


@pytest.mark.parametrize("held_by", ["silence", "maintenance"])
@virtual
async def test_planned_work_holds_back_the_liveness_probe(held_by):
    windows = [{"cron": "0 8 * * *", "duration": 300}] if held_by == "maintenance" else []
    async with Rig(Simulator(users=2), maintenance=windows) as rig:
        if held_by == "silence":
            await rig.web.post("/api/v1/silences", json={"match": {"target": "e0"}, "duration": 300})
        await rig.pass_(20)
        rig.sim.engine.freeze()
        await left_alone(rig, 270)
        assert await rig.code("/ready") == 503
        await rig.pass_(20)
        assert await rig.code("/live") == 503 and len(rig.pager.alerts()) == 1


@pytest.mark.parametrize("idle_for", [10, 300])
@pytest.mark.parametrize("work", ["compile", "prefill"])
@virtual
async def test_canaries_do_not_use_up_a_fresh_engines_patience(work, idle_for):
    async with Rig(Simulator(hardware=CPU, served_before=False)) as rig:
        await rig.pass_(idle_for)
        engine = rig.sim.engine
        engine.submit(Job(7000, 20))
        if work == "compile":
            engine.freeze()
            asyncio.get_running_loop().call_later(140, engine.thaw)
        else:
            engine.prefill_seconds = [40, 45, 50, 20]
        await left_alone(rig, 260)
        assert rig.verdict.startswith("healthy")


@virtual
async def test_a_fresh_engine_that_hangs_pages_at_its_warmup_limit():
    async with Rig(Simulator(served_before=False), target={"warmup_limit": 200}) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        began = now()
        await rig.pass_(220)
        assert 200 <= rig.pager.alerts()[0].at - began <= 215


@virtual
async def test_a_long_queue_that_moves_needs_no_statistics_and_its_hang_still_pages():
    async with Rig(Simulator(log_stats=False)) as rig:
        await rig.pass_(20)
        rig.sim.set_users(300)
        await left_alone(rig, 240)
        rig.sim.engine.freeze()
        await rig.pass_(100)
        assert len(rig.pager.alerts()) == 1


@virtual
async def test_a_stop_that_was_asked_for_pages_as_such(tmp_path):
    (log := tmp_path / "vllm.log").touch()
    async with Rig(target={"log_file": log}) as rig:
        await rig.pass_(20)
        lines = recording("sigterm").splitlines(keepends=True)
        first = next(place for place, text in enumerate(lines) if "hutdown" in text or "hutting" in text)
        log.write_text("".join(lines[first:]))
        rig.sim.kill()
        await rig.pass_(20)
        (page,) = rig.pager.alerts()
        assert "asked to stop" in page.annotations["summary"]
        assert "drain" in page.annotations["remedy"] and "silence" in page.annotations["remedy"]
