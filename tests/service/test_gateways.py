"""A gateway and its engines: who is paged, and what for."""

import httpx
import pytest

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.router import Router

OUTAGES = [
    (429, "No deployments available for selected model, Try again in 5 seconds."),
    (429, ""),
    (503, "No available workers"),
    (500, "Connection error."),
    (400, "Model qwen not found or vLLM engine is sleeping."),
    (404, "The model `qwen` does not exist."),
    (0, ""),
]


def site(models=("qwen", "qwen"), *, watched=True, engine=None, gateway=None, **settings):
    """The gateway is e0."""
    engines = [Simulator(model=model, **engine or {}) for model in models]
    front = Simulator(router=Router(engines, lists=",".join(dict.fromkeys(models))))
    rig = Rig(front, *engines, **settings)
    rig.settings["targets"][0] |= gateway or {}
    if not watched:
        del rig.settings["targets"][1:]
    return rig, front.router, engines


def paged(rig):
    return [
        (page.labels.get("target") or page.annotations["group"], page.annotations["reason"])
        for page in rig.pager.alerts()
    ]


@pytest.mark.parametrize("refusal", OUTAGES)
@pytest.mark.parametrize("watched", [True, False])
@virtual
async def test_a_gateway_that_refuses_everything_pages_once_in_100_seconds(refusal, watched):
    rig, router, _ = site(watched=watched)
    async with rig:
        await rig.pass_(40)
        router.refusal, began = refusal, now()
        await rig.pass_(300)
        assert paged(rig) == [("e0", "no_backend")]
        assert not rig.pager.alerts(severity="warning")
        (page,) = rig.pager.alerts()
        assert page.at - began <= 100
        assert ("The engines are healthy" in page.annotations["summary"]) is watched
        assert (await rig.code("/ready/e0"), await rig.code("/live/e0")) == (503, 200)
        router.refusal = None
        if refusal[0] == 404:  # canaries that could open its breakers are held back until somebody says so
            await rig.web.post("/api/v1/relearn/e0")
        await rig.pass_(80)
        assert len(rig.pager.alerts("resolved")) == 1


@pytest.mark.parametrize(
    ("refusal", "users"),
    [
        ((429, "Rate limit exceeded for api_key: abc. Limit type: requests."), 0),
        ((400, "Budget has been exceeded! Current cost: 10.1"), 0),
        ((401, "Invalid key"), 0),
        ((429, ""), 2),
        ((503, "The engine is currently busy and cannot accept new requests."), 2),
        ((0, ""), 60),
    ],
)
@virtual
async def test_a_limit_or_full_queues_on_working_engines_page_nobody(refusal, users):
    rig, router, engines = site(engine={"users": users, "longest_prompt": 300, "bursts": False})
    async with rig:
        for engine in engines:
            engine.engine.stride = 0.5
        await rig.pass_(40)
        router.refusal = refusal
        await rig.pass_(1000)
        assert not paged(rig)


@virtual
async def test_one_that_never_served_is_misconfigured():
    rig, router, _ = site()
    router.refusal = 400, "Unknown field"
    async with rig:
        await rig.pass_(200)
        assert (rig.verdict, paged(rig)) == ("misconfigured/bad_endpoint", [])


@pytest.mark.parametrize("fault", ["hang", "crash"])
@pytest.mark.parametrize(
    ("models", "groups", "subject"), [(["qwen"], [], "e1"), (["qwen"] * 3, [{"by": "model"}], "model=qwen")]
)
@virtual
async def test_when_its_engines_are_out_the_page_is_theirs_and_says_that_users_are_affected(
    fault, models, groups, subject
):
    rig, _, engines = site(models, groups=groups)
    async with rig:
        await rig.pass_(40)
        for engine in engines:
            engine.engine.freeze() if fault == "hang" else engine.kill()
        await rig.pass_(300)
        assert rig.verdict == "dead/no_backend"
        for engine in engines:
            engine.restart()
        await rig.pass_(300)
        (page,) = rig.pager.alerts()
        assert paged(rig)[0][0] == subject and "Users are affected" in page.annotations["summary"]
        assert not rig.service.book.open


@pytest.mark.parametrize("why", ["the engines are back", "the engines are silenced"])
@virtual
async def test_a_gateway_pages_after_all_if_nobody_else_does(why):
    rig, router, (engine,) = site(["qwen"])
    async with rig:
        await rig.pass_(40)
        if "silenced" in why:
            rig.service.silences.add({"target": "e1"}, 3600, "")
        engine.kill()
        router.refusal = 503, "No available workers"
        await rig.pass_(100)
        if "back" in why:
            engine.restart()
            await rig.pass_(120)
        assert paged(rig)[-1] == ("e0", "no_backend")


@virtual
async def test_a_hung_engine_behind_a_gateway_says_how_to_take_it_out():
    rig, _, engines = site()
    async with rig:
        await rig.pass_(40)
        engines[0].engine.freeze()
        await rig.pass_(400)
        assert paged(rig) == [("e1", "no_progress")]
        assert "unless the gateway follows /ready/e1" in rig.pager.alerts()[0].annotations["summary"]


@virtual
async def test_a_restart_of_the_watchdog_keeps_a_gateways_outage_one_page(tmp_path):
    rig, router, _ = site(state_dir=tmp_path)
    async with rig:
        await rig.pass_(40)
        router.refusal = OUTAGES[4]
        await rig.pass_(100)
        await rig.stop()
        await rig.start()
        await rig.pass_(300)
        assert (rig.verdict, len(paged(rig)), rig.pager.alerts("resolved")) == ("dead/no_backend", 1, [])


@pytest.mark.parametrize("broken", ["m0", "m1"])
@virtual
async def test_a_gateway_is_asked_for_each_model_that_a_watched_engine_serves_and_no_other(broken):
    async def record(request):
        if request.url.host == "e0" and request.method == "POST":
            asked.append(request.content)

    asked = []
    rig, router, _ = site(["m0", "m1"])
    router.lists += ",paid"
    async with rig:
        rig.network.intercept = record
        await rig.pass_(60)
        router.unrouted = (broken,)
        await rig.pass_(400)
        assert paged(rig) == [("e0", "model_failing")]
        assert f"The model {broken} fails" in rig.incidents[0].summary
        assert await rig.code("/ready/e0") == 200
        assert not any(b"paid" in body for body in asked) and len(asked) <= 460 / 5


@virtual
async def test_a_model_whose_engines_are_out_is_their_page():
    rig, router, engines = site(["m0", "m1"])
    async with rig:
        await rig.pass_(60)
        engines[1].kill()
        router.unrouted = ("m1",)
        await rig.pass_(400)
        assert (rig.verdict, paged(rig)) == ("degraded/model_failing", [("e2", "unreachable")])


@virtual
async def test_among_twenty_models_of_a_gateway_one_pages_in_three_minutes():
    rig, router, _ = site([f"m{n}" for n in range(20)], watched=False, gateway={"models": "all"})
    async with rig:
        await rig.pass_(200)
        last = rig.watch.assessment.models.passed
        router.unrouted, began = (last,), now()
        await rig.pass_(240)
        assert [page.at - began <= 180 for page in rig.pager.alerts()] == [True]


@virtual
async def test_a_server_whose_metrics_fail_is_as_any_without_metrics():
    async def broken_page(request):
        return httpx.Response(500) if request.url.path == "/metrics" else None

    rig = Rig(Simulator(kind="openai"))
    rig.network.intercept = broken_page
    async with rig:
        await rig.pass_(30)
        rig.sim.engine.freeze()
        await rig.pass_(200)
        assert (rig.verdict, paged(rig)) == ("stalled/unanswered", [])
