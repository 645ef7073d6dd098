"""What an idle server pays for being watched, and how soon its faults are paged all the same."""

import httpx
import pytest

from tests.rig import Body, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job

DAY = 86_400


async def requests_in(rig, seconds):
    """Return the number of all requests, and that of the completions among them."""
    rig.sim.requests.clear()
    await rig.pass_(seconds)
    posts = sum(number for (method, _), number in rig.sim.requests.items() if method == "POST")
    return rig.sim.requests.total(), posts


@virtual
async def test_an_idle_server_that_may_charge_gets_a_completion_a_minute_at_most():
    async with Rig(Simulator(kind="openai")) as rig:
        requests, completions = await requests_in(rig, 1800)
        assert 0 < completions * DAY / 1800 <= 1500 and requests <= 1800 / 2 + 40
        assert "1,440 completions a day" in (await rig.web.get("/target")).text


@virtual
async def test_probes_thin_out_and_return_with_the_first_user():
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(20)
        rig.sim.set_users(0)
        await rig.pass_(150)
        requests, canaries = await requests_in(rig, 600)
        assert requests <= 100 and canaries <= 11
        rig.sim.engine.submit(Job(100, 20))
        await rig.pass_(10)
        _, canaries = await requests_in(rig, 30)
        assert canaries >= 8


async def idle(rig, seconds, *, counted):
    """The server's open files are trusted to count its users only once they have been seen to move."""
    rig.sim.set_users(2 * counted)
    await rig.pass_(20)
    rig.sim.set_users(0)
    await rig.pass_(seconds)


@pytest.mark.parametrize(("ranks", "counted"), [(1, True), (1, False), (2, False)])
@pytest.mark.parametrize("moment", [50 + 9.1 * step for step in range(16)])
@virtual
async def test_a_hang_that_a_user_runs_into_pages_within_40_s(moment, ranks, counted):
    async with Rig(Simulator(ranks=ranks)) as rig:
        await idle(rig, moment, counted=counted)
        rig.sim.engine.freeze()
        rig.sim.engine.submit(Job(100, 20))
        began = now()
        await rig.pass_(45)
        assert rig.pager.alerts()[0].at - began <= 40


@pytest.mark.parametrize(("fault", "deadline"), [("hang", 100), ("garbage", 100), ("kill", 20)])
@pytest.mark.parametrize("moment", [300 + 8.3 * step for step in range(8)])
@virtual
async def test_a_fault_that_no_user_meets_is_paged_too(moment, fault, deadline):
    async with Rig() as rig:
        await idle(rig, moment, counted=True)
        engine, began = rig.sim.engine, now()
        {"hang": engine.freeze, "kill": rig.sim.kill, "garbage": lambda: setattr(engine, "garbage", "!")}[fault]()
        await rig.pass_(deadline + 5)
        assert rig.pager.alerts()[0].at - began <= deadline


@pytest.mark.parametrize("kind", ["vllm", "openai"])
@pytest.mark.parametrize("status", [400, 401, 404])
@virtual
async def test_a_server_that_refuses_our_requests_gets_fewer_than_a_sound_one(kind, status):
    refused = []

    async def refuse(request):
        if request.method == "POST":
            refused.append(now())
            return httpx.Response(status, stream=Body(b'{"error": "No."}'))
        return None

    async with Rig(Simulator(kind=kind)) as rig:
        await rig.pass_(600)
        _, sound = await requests_in(rig, 1800)
    async with Rig(Simulator(kind=kind)) as rig:
        rig.network.intercept = refuse
        await rig.pass_(600)
        refused.clear()
        await rig.pass_(1800)
    assert 0 < len(refused) < sound


@pytest.mark.parametrize("sleeps_after", [60, 300])
@virtual
async def test_a_llama_cpp_on_another_host_gets_to_sleep(sleeps_after):
    async with Rig(Simulator(kind="llama.cpp")) as rig:
        waking = (("GET", "/metrics"), ("GET", "/slots"), ("POST", "/v1/chat/completions"))
        last, stirred_at = 0, now()
        while now() - stirred_at < sleeps_after:
            assert now() < 1200
            await rig.pass_(1)
            if (total := sum(rig.sim.requests[each] for each in waking)) > last:
                last, stirred_at = total, now()
        rig.sim.rest(asleep=True)
        await rig.pass_(900)
        assert rig.sim.asleep and rig.verdict == "sleeping/asleep" and not rig.pager.got
