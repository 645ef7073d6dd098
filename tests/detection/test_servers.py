"""Each kind of server, recognised by itself and taken through busy times and faults."""

import asyncio

import httpx
import pytest

from tests.rig import Body, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.probes.metrics import read_page
from vllm_watchdog.replay import play, read_bundle
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job
from vllm_watchdog.simulator.page import render

# The simulator's kind, whether it has metrics, the API's name for it, and the deadline for a hang.
KINDS = [
    ("sglang", True, "sglang", 40),
    ("tgi", True, "tgi", 40),
    ("lmdeploy", True, "lmdeploy", 90),
    ("llama.cpp", True, "llama.cpp", 310),
    ("llama.cpp", False, "llama.cpp", 310),
    ("ray", True, "vllm", 70),
    ("sglang", False, "sglang", 910),
    ("tensorrt-llm", False, "openai", 910),
    ("openai", False, "openai", 970),  # its canaries are a minute apart
]
each_kind = pytest.mark.parametrize(("kind", "metrics", "name", "deadline"), KINDS)


def rig_of(kind, metrics=True, **target):
    elsewhere = {"metrics_url": "e0:8080/node/metrics"} if kind == "ray" else {}
    return Rig(Simulator(kind=kind, log_stats=metrics, longest_prompt=2000), target=elsewhere | target)


@each_kind
@pytest.mark.parametrize("users", [0, 3])
@virtual
async def test_a_hang_pages_once_in_the_servers_own_words(kind, metrics, name, deadline, users, tmp_path):
    async with rig_of(kind, metrics) as rig:
        rig.sim.set_users(users)
        await rig.pass_(45)
        assert rig.watch.to_json()["server"] == name
        assert {verdict.split("/")[0] for _, verdict in rig.seen} <= {"starting", "healthy"}
        rig.sim.engine.freeze()
        await rig.pass_(deadline)
        (page,) = rig.pager.alerts()
        assert ("vLLM" in page.annotations["remedy"]) == (name == "vllm")
        assert len(rig.pager.alerts(severity="warning")) == (deadline > 900)
        if deadline < 900:
            (again,) = play(read_bundle(await rig.bundle(tmp_path)), {})
            assert again.opened_at == pytest.approx(rig.incidents[0].opened_at, abs=0.01)
        rig.sim.engine.thaw()
        await rig.pass_(100)
        assert rig.pager.alerts("resolved")


@each_kind
@virtual
async def test_full_slots_a_full_queue_and_a_long_prefill_page_nobody(kind, metrics, name, deadline):
    async with rig_of(kind, metrics) as rig:
        await rig.pass_(10)
        engine = rig.sim.engine
        engine.slots, engine.stride = 2, 0.5
        for limit in (0, 2):
            rig.sim.queue_limit = limit
            for _ in range(4):
                engine.submit(Job(100, 4000))
            await rig.pass_(480)
        engine.prefill_seconds = [29, 55, 90] if kind == "llama.cpp" else [5]
        engine.submit(Job(16_000, 5))
        await rig.pass_(700)
        assert not rig.pager.alerts() and rig.verdict == "healthy/idle"


@pytest.mark.parametrize("kind", ["sglang", "llama.cpp", "lmdeploy"])
@virtual
async def test_a_server_that_loads_with_its_port_open_is_starting(kind):
    rig = rig_of(kind)
    rig.sim.loading, rig.sim.served_before = True, False
    async with rig:
        await rig.pass_(600)
        assert (rig.verdict, rig.incidents) == ("starting/loading", []) and "proxy" not in rig.watch.verdict.summary
        rig.sim.loading = False
        await rig.pass_(15)
        assert rig.verdict == "healthy/idle"


@pytest.mark.parametrize("kind", ["tgi", "lmdeploy", "tensorrt-llm"])
@virtual
async def test_an_unhealthy_engine_is_dead(kind):
    async with rig_of(kind) as rig:
        await rig.pass_(10)
        rig.sim.engine.die()
        await rig.pass_(20)
        assert rig.pager.alerts()[0].annotations["reason"] == "engine_dead"


@pytest.mark.parametrize("kind", ["llama.cpp", "ollama"])
@virtual
async def test_what_sleeps_is_not_woken(kind):
    async with rig_of(kind) as rig:
        rig.sim.rest(asleep=True)
        await rig.pass_(500)
        await rig.service.sweep()
        await rig.pass_(500)
        assert (rig.sim.asleep, rig.verdict, rig.incidents) == (True, "sleeping/asleep", [])
        rig.sim.rest()
        await rig.pass_(10)
        assert rig.verdict == "healthy/idle"


@pytest.mark.parametrize(
    ("kind", "server", "others"), [("tensorrt-llm", "auto", {"/health"}), ("openai", "openai", {"/"})]
)
@virtual
async def test_no_route_is_called_blindly(kind, server, others):
    async with rig_of(kind, server=server) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.service.sweep()
        await rig.pass_(100)
        assert {path for _, path in rig.sim.requests} == {"/v1/models", "/v1/chat/completions", *others}


@virtual
async def test_a_wrong_setting_gets_a_warning():
    async with rig_of("sglang", server="vLLM") as rig:
        await rig.pass_(5)
        assert rig.watch.warnings == ["server is set to vllm, but this is SGLang. Set it to auto."]


@virtual
async def test_a_metrics_url_on_another_port_gets_no_key_and_its_loss_is_no_outage():
    keys = set()

    async def gone(request):
        if request.url.port == 8080:
            keys.add(request.headers.get("authorization"))
            if now() > 10:
                raise ConnectionRefusedError(111, "")

    async with rig_of("ray", api_key="key-of-ray") as rig:
        rig.network.intercept = gone
        await rig.pass_(100)
        assert (keys, rig.incidents) == ({None}, []) and "metrics_url" in rig.watch.warnings[0]


def test_ranks_count_as_one_where_progress_is_not_told_by_rank():
    page = b'sglang:num_running_reqs{dp_rank="0"} 1\nsglang:num_running_reqs{dp_rank="1"} 2\n'
    (reading,) = read_page(page + b"sglang:inter_token_latency_seconds_count 9\n", 0, 0).engines.values()
    assert (reading.running, reading.generation_tokens) == (3, 9)


@pytest.mark.parametrize("listing", ["hangs", "has no owner"])
@virtual
async def test_vllm_keeps_its_deadline_whatever_its_list_of_models_does(listing):
    async def models(request):
        if request.url.path == "/v1/models":
            await asyncio.sleep(3600 * (listing == "hangs"))
            return httpx.Response(200, stream=Body(b'{"data": [{"id": "sim"}]}'))
        return None

    rig = Rig(Simulator(log_stats=listing == "hangs"), target={"model": "sim"})
    rig.network.intercept = models
    async with rig:
        await rig.pass_(100)
        assert (rig.verdict, rig.watch.server, rig.incidents) == ("healthy/idle", "vllm", [])
        rig.sim.engine.freeze()
        rig.sim.set_users(1)
        await rig.pass_(70)
        assert rig.pager.alerts()


@virtual
async def test_metrics_at_another_path_as_on_nim_show_a_freeze_in_the_usual_time():
    async def moved(request):
        if request.url.path == "/metrics":
            return httpx.Response(404, stream=Body(b""))
        return httpx.Response(200, stream=Body(render(rig.sim).encode())) if request.url.path == "/v1/metrics" else None

    async with Rig(Simulator(users=2), target={"metrics_url": "/v1/metrics"}) as rig:
        rig.network.intercept = moved
        await rig.pass_(20)
        assert "metrics" in rig.watch.witnesses
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert rig.pager.alerts()[0].annotations["reason"] == "no_progress"


@virtual
async def test_a_frozen_detokenizer_pages_although_sglangs_scheduler_makes_tokens():
    async with rig_of("sglang") as rig:
        rig.sim.set_users(3)
        await rig.pass_(60)
        rig.sim.freeze_detokenizer()
        await rig.pass_(70)
        assert [alert.annotations["state"] for alert in rig.pager.alerts()] == ["hung"]


@virtual
async def test_sglangs_pause_is_no_hang():
    async with rig_of("sglang") as rig:
        rig.sim.set_users(3)
        await rig.pass_(20)
        rig.sim.rest(paused=True)
        await rig.pass_(300)
        assert (rig.verdict, rig.incidents) == ("sleeping/paused", [])
        rig.sim.rest()
        await rig.pass_(10)
        assert rig.verdict == "healthy/serving"


@virtual
async def test_vllm_1_keeps_health_generate():
    async with Rig(Simulator(version=(1, 0, 0), api_key="other")) as rig:
        await rig.pass_(20)
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert "/health_generate" in rig.pager.alerts()[0].annotations["summary"]


@virtual
async def test_health_generate_is_not_asked_of_sglang_where_it_sends_a_token():
    async with rig_of("sglang") as rig:
        await rig.pass_(20)
        rig.sim.engine.freeze()
        await rig.pass_(60)
        assert rig.pager.alerts()
        assert not rig.sim.requests["GET", "/health_generate"]


def test_the_series_of_nim_1_need_no_prefix():
    page = b'num_requests_running{model_name="m"} 2\ngeneration_tokens_total{model_name="m"} 9\n'
    assert read_page(page, 0, 0).engines["0"].running == 2
