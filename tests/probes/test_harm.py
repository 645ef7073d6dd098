"""Users get the same service with the watchdog as without it."""

import asyncio
import itertools
import json

import httpx
import pytest

from tests.rig import Body, Rig, now, virtual_clock
from tests.virtual_time import virtual
from vllm_watchdog.cli.check import examine
from vllm_watchdog.config import Target
from vllm_watchdog.discovery.pods import read_pod
from vllm_watchdog.probes import Connections
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.page import render
from vllm_watchdog.simulator.router import Router


def posts(sim):
    return sum(number for (method, _), number in sim.requests.items() if method == "POST")


def reply(body, status=200):
    return httpx.Response(status, stream=Body(body.encode() if isinstance(body, str) else json.dumps(body).encode()))


def behind_a_router(target=None, **engine):
    workers = [Simulator(**engine), Simulator(**engine)]
    rig = Rig(Simulator(router=Router(workers)), target=target)
    rig.sims |= {f"w{number}": worker for number, worker in enumerate(workers)}
    return rig


async def user(rig, key=""):
    body = {"model": "sim", "prompt": "Hello", "max_tokens": 2}
    request = httpx.Request("POST", "http://e0/v1/completions", json=body, headers={"authorization": f"Bearer {key}"})
    return (await rig.network.handle_async_request(request)).status_code


@pytest.mark.parametrize(
    ("engine", "target", "verdict"),
    [
        ({}, {}, "healthy/idle"),
        ({"log_stats": False}, {}, "healthy/idle"),
        ({"routes": ("/v1/completions",)}, {}, "healthy/idle"),
        ({}, {"model": "typo"}, "misconfigured/unknown_model"),
        ({"api_key": "users-key"}, {}, "misconfigured/unauthorized"),
    ],
)
@virtual
async def test_a_routers_breakers_stay_closed_through_a_quiet_hour(engine, target, verdict):
    async with behind_a_router(target, **engine) as rig:
        for _ in range(60):
            await rig.pass_(60)
            await rig.service.sweep()
            assert not any(breaker.open_until for breaker in rig.sim.router.breakers.values())
        assert (rig.watch.server, rig.verdict) == ("gateway", verdict)
        assert [await user(rig, "users-key") for _ in range(4)] == [200] * 4


@pytest.mark.parametrize(
    ("pages", "title"),
    [
        ({"/health/liveliness": '"I\'m alive!"'}, "LiteLLM"),
        ({"/metrics": 'vllm:current_qps{server="a"} 0\nvllm:num_requests_running{server="a"} 3\n'}, "the router"),
    ],
)
@virtual
async def test_a_gateway_is_known_by_its_own_routes_and_its_health_is_never_asked(pages, title):
    async def own(request):
        return reply(pages[request.url.path]) if request.url.path in pages else None

    rig = Rig(Simulator(kind="openai"))
    rig.network.intercept = own
    async with rig:
        await rig.service.sweep()
        await rig.pass_(200)
        assert (rig.watch.server, rig.watch.assessment.server.title, rig.verdict) == ("gateway", title, "healthy/idle")
        assert ("GET", "/health") not in rig.sim.requests


@pytest.mark.parametrize("server", ["auto", "ollama", "openai"])
@virtual
async def test_ollama_gets_no_request_and_its_death_still_pages_and_resolves(server):
    async with Rig(Simulator(kind="ollama"), target={"server": server}) as rig:
        await rig.service.sweep()
        await rig.pass_(600)
        assert (rig.watch.server, rig.verdict, posts(rig.sim)) == ("ollama", "healthy/idle", 0)
        (warning,) = rig.watch.warnings
        assert "passively" in warning and "not a hang" in warning
        assert warning in (await rig.web.get("/target?name=e0")).text
        rig.sim.kill()
        await rig.pass_(20)
        assert len(rig.pager.alerts()) == 1
        rig.sim.restart()
        rig.sim.rest(asleep=True)
        await rig.pass_(45)
        assert rig.pager.alerts("resolved") and not posts(rig.sim)


@pytest.mark.parametrize("role", ["prefill", "decode"])
@virtual
async def test_an_sglang_worker_with_a_role_is_watched_by_its_metrics(role):
    async with Rig(Simulator(kind="sglang", role=role, users=2, longest_prompt=500)) as rig:
        await rig.service.sweep()
        await rig.pass_(100)
        assert (rig.verdict, posts(rig.sim), rig.sim.requests["GET", "/health"]) == ("healthy/serving", 0, 0)
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert rig.pager.alerts()[0].annotations["state"] == "hung"


@pytest.mark.parametrize("sim", [{"kind": "ollama"}, {"kind": "sglang", "role": "prefill"}])
@virtual
async def test_check_keeps_to_the_same_policy(sim):
    rig = Rig(Simulator(**sim))
    rig.sim.start()
    watch = await examine(Target(url="e0:8000"), 70, Connections(rig.network), virtual_clock(), show=False)
    rig.sim.stop()
    assert (watch.verdict.state, posts(rig.sim)) == ("healthy", 0) and now() < 10


@virtual
async def test_a_pod_whose_arguments_name_the_deadly_connector_gets_no_canary():
    spec = {"containers": [{"name": "vllm", "args": ["--kv-transfer-config", '{"kv_connector":"P2pNcclConnector"}']}]}
    async with Rig() as rig:
        rig.place(read_pod({"metadata": {"name": "a", "namespace": "ml"}, "spec": spec}, "vllm", 1800))
        await rig.pass_(100)
        assert not posts(rig.sim) and "P2pNcclConnector" in rig.watch.warnings[0]


def dies_of_a_request(rig, away, manner):
    """Returns the times at which a request killed it."""
    deaths, loop = [], asyncio.get_running_loop()

    async def kill(request):
        if request.method != "POST" or not rig.sim.listening or rig.sim.engine.dead:
            return
        deaths.append(now())
        loop.call_later(0.3 if manner == "exits" else 3, rig.sim.kill)
        loop.call_later(3 + away, rig.sim.restart)
        if manner == "engine dies first":
            rig.sim.engine.die()
            return
        await asyncio.sleep(0.3)
        raise httpx.ReadError("")

    rig.network.intercept = kill
    return deaths


@pytest.mark.parametrize("manner", ["exits", "engine dies first"])
@pytest.mark.parametrize("away", [0.5, 5, 60])
@virtual
async def test_a_server_that_dies_twice_on_a_canary_gets_no_third_and_an_alert_says_why(away, manner, tmp_path):
    rig = Rig(state_dir=tmp_path)
    deaths = dies_of_a_request(rig, away, manner)
    async with rig:
        await rig.pass_(600)
        assert any("died twice right after a canary" in json.dumps(post.body) for post in rig.pager.got)
        await rig.stop()
        await rig.start()
        await rig.pass_(100)
        assert len(deaths) == 2 and "died twice" in rig.watch.warnings[0]
        rig.network.intercept = None
        await rig.web.post("/api/v1/relearn")
        await rig.pass_(10)
        assert "canary" in rig.watch.witnesses and not rig.watch.warnings


@pytest.mark.parametrize("fault", ["crash", "network"])
@virtual
async def test_deaths_that_canaries_did_not_cause_stop_none(fault):
    async with Rig() as rig:
        for wait in (20, 21, 22.5, 20.05):
            await rig.pass_(wait)
            rig.sim.kill() if fault == "crash" else rig.sim.listen(False)
            await rig.pass_(15)
            rig.sim.restart() if fault == "crash" else rig.sim.listen(True)
        await rig.pass_(10)
        assert "canary" in rig.watch.witnesses


@pytest.mark.parametrize("users", [0, 3])
@pytest.mark.parametrize("fault", [{"api_key": "other"}, {"routes": ()}, {"failing_adapters": ("sim",)}])
@virtual
async def test_a_broken_or_refusing_server_gets_no_more_requests_than_a_sound_one(fault, users):
    sound, broken = (Simulator(users=users, longest_prompt=300) for _ in range(2))
    async with Rig(sound, broken) as rig:
        await rig.pass_(10)
        if users and "routes" in fault:
            fault = {"api_key": "another"}  # the simulated users need a route
        vars(broken).update(fault)
        await rig.pass_(200)
        before = posts(sound), posts(broken)
        await rig.pass_(1200)
        assert posts(broken) - before[1] <= posts(sound) - before[0] + 1


@pytest.mark.parametrize("users", [0, 1])
@virtual
async def test_canaries_that_fail_for_an_adapter_are_not_taken_for_users_by_another_target(users):
    sim = Simulator(adapters=("lora",), failing_adapters=("lora",), users=users, longest_prompt=300)
    targets = [{"name": "base", "url": "e0:8000"}, {"name": "lora", "url": "e0:8000/", "model": "lora"}]
    async with Rig(sim, targets=targets) as rig:
        await rig.pass_(1800)
        assert {incident.target for incident in rig.incidents} == {"lora"}


@virtual
async def test_a_gauge_that_is_absent_is_not_zero():
    reads = itertools.count()

    async def clears_gauges(request):
        """As Ray before 2.57 does: a gauge is there only if a step has set it since the last read."""
        if request.url.port != 8080:
            return None
        lines = render(rig.sim).replace("vllm:", "ray_vllm_").splitlines(keepends=True)
        fresh = next(reads) % 2 == 0
        frozen = [f'engine="{n}"' for n, engine in enumerate(rig.sim.engines) if engine.frozen or not fresh]
        return reply("".join(x for x in lines if not ("num_requests" in x and any(rank in x for rank in frozen))))

    sim = Simulator(kind="ray", ranks=2, users=6, longest_prompt=300, version=(0, 11, 0))
    async with Rig(sim, target={"metrics_url": "e0:8080", "canary": False}) as rig:
        rig.network.intercept = clears_gauges
        await rig.pass_(100)
        assert not rig.incidents and "Ray before 2.57" in rig.watch.warnings[0]
        rig.sim.engine.freeze()
        await rig.pass_(70)
        assert "Rank 1" in rig.pager.alerts()[0].annotations["summary"]
