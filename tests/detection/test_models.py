"""Adapters that are asked in turn, and a pause that lasts too long."""

import pytest
from pydantic import ValidationError

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.config import Target
from vllm_watchdog.simulator import Simulator

BUSY = {"users": 3, "longest_prompt": 300, "bursts": False}


def engine(adapters=19, **more):
    return Simulator(adapters=tuple(f"a{n}" for n in range(adapters)), **more)


def states(rig):
    return {model["name"]: model["state"] for model in rig.watch.to_json()["models"]}


def posts(sim):
    return sum(number for (method, _), number in sim.requests.items() if method == "POST")


@pytest.mark.parametrize(("fault", "state"), [("failing", "failing"), ("hanging", "hung"), ("unloaded", "gone")])
@pytest.mark.parametrize("load", [{}, BUSY, {"ranks": 2}], ids=["idle", "busy", "two ranks"])
@virtual
async def test_one_of_twenty_pages_by_name_in_three_minutes_and_resolves(fault, state, load):
    async with Rig(engine(**load), target={"models": "all"}) as rig:
        rig.sim.engine.stride = 0.5
        await rig.pass_(200)
        assert set(states(rig).values()) == {"healthy"} and len(states(rig)) == 20
        name, all_adapters, began = rig.watch.assessment.models.passed, rig.sim.adapters, now()
        if fault == "unloaded":
            rig.sim.adapters = tuple(each for each in all_adapters if each != name)
        else:
            setattr(rig.sim, f"{fault}_adapters", (name,))
        await rig.pass_(400)
        (page,) = rig.pager.alerts()
        assert (page.annotations["reason"], states(rig)[name]) == ("model_failing", state)
        assert page.at - began <= 180 and f"The model {name} " in page.annotations["summary"]
        assert await rig.code("/ready") == await rig.code("/live") == 200
        vars(rig.sim).update(adapters=all_adapters, failing_adapters=(), hanging_adapters=())
        await rig.service.sweep()
        await rig.pass_(200)
        assert len(rig.incidents) == len(rig.pager.alerts("resolved")) == 1


@pytest.mark.parametrize("load", [{}, BUSY], ids=["idle", "busy"])
@virtual
async def test_hundreds_cost_no_more_than_one_and_no_more_than_an_idle_engine_gets(load):
    sims = [engine(0), engine(1, **load), engine(500, **load)]
    rig = Rig(*sims, target={"models": "all"})
    del rig.settings["targets"][0]["models"]
    rig.settings["targets"][0]["canary_idle_interval"] = 3.01  # the pace before probes thin out
    async with rig:
        await rig.pass_(300)
        plain, one, hundreds = map(posts, sims)
        assert hundreds <= one <= plain


@pytest.mark.parametrize("load", [{}, BUSY], ids=["idle", "busy"])
@pytest.mark.parametrize("phase", [0, 1.5, 3, 4.5])
@virtual
async def test_a_hung_engine_pages_as_soon_as_ever_and_blames_no_adapter(load, phase):
    async with Rig(engine(3, **load), target={"models": "all"}) as rig:
        await rig.pass_(60 + phase)
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert [page.annotations["reason"] for page in rig.pager.alerts()] == ["no_progress"]
        await rig.pass_(200)
        rig.sim.engine.thaw()
        await rig.pass_(100)
        assert "degraded/model_failing" not in dict(rig.seen).values() and not rig.service.book.open


@virtual
async def test_an_adapter_that_waits_in_a_moving_queue_is_not_hung():
    async with Rig(engine(3, **BUSY | {"users": 40}), target={"models": "all"}) as rig:
        rig.sim.engine.stride = 0.5
        rig.sim.hanging_adapters = ("a1",)
        await rig.pass_(280)
        assert not rig.pager.alerts()


@virtual
async def test_one_that_is_named_and_not_listed_is_gone_without_being_asked_for():
    async with Rig(engine(2), target={"models": "a1, absent"}) as rig:
        await rig.pass_(60)
        assert states(rig) == {"a1": "healthy", "absent": "gone"}
        assert rig.verdict == "degraded/model_failing" and not rig.sim.responses["/v1/chat/completions", 4]


@virtual
async def test_relearn_accepts_that_an_adapter_has_gone():
    async with Rig(engine(2), target={"models": "all"}) as rig:
        await rig.pass_(30)
        rig.sim.adapters = ("a0",)
        await rig.pass_(60)
        await rig.web.post("/api/v1/relearn")
        await rig.pass_(60)
        assert len(rig.pager.alerts("resolved")) == 1 and list(states(rig)) == ["sim", "a0"]


@virtual
async def test_an_adapter_that_fails_on_all_replicas_is_one_page_and_takes_no_replica_out(tmp_path):
    sims = [engine(2) for _ in range(3)]
    async with Rig(*sims, target={"models": "all"}, groups=[{"by": "model"}], state_dir=tmp_path) as rig:
        await rig.pass_(30)
        for sim in sims:
            sim.failing_adapters = ("a1",)
        await rig.pass_(100)
        await rig.stop()
        await rig.start()
        await rig.pass_(200)
        assert [page.annotations["reason"] for page in rig.pager.alerts()] == ["model_failing"]
        assert not rig.pager.alerts("resolved")
        (group,) = (await rig.web.get("/api/v1/groups")).json()["groups"]
        assert [member["standing"] for member in group["members"]] == ["serving"] * 3


@virtual
async def test_a_target_for_one_adapter_is_no_replica_of_the_base_model():
    rig = Rig(engine(1), engine(1), groups=[{"by": "model"}])
    rig.settings["targets"][1]["model"] = "a0"
    async with rig:
        await rig.pass_(20)
        await rig.service.sweep()
        await rig.pass_(70)
        members = {name: len(group.members) for name, group in rig.service.view.groups.items()}
        assert members == {"model=sim": 1, "model=a0": 1}


@pytest.mark.parametrize(
    ("typed", "read"),
    [("ALL", "all"), (["all"], "all"), ("*", "all"), ("a, b,a", ("a", "b")), ([7, " x "], ("7", "x")), ("", ())],
)
def test_models_as_people_type_them(typed, read):
    assert Target(url="host", models=typed).models == read


@pytest.mark.parametrize(
    ("typed", "why"), [(True, "all, or a list"), ({"a": 1}, "all, or"), (list(range(2001)), "2,000")]
)
def test_models_that_are_no_names_are_refused(typed, why):
    with pytest.raises(ValidationError, match=why):
        Target(url="host", models=typed)


@pytest.mark.parametrize(("load", "warns"), [(BUSY, True), ({}, False)])
@virtual
async def test_a_pause_warns_only_if_it_outlasts_max_pause_with_requests_waiting(load, warns):
    async with Rig(Simulator(dev_mode=True, **load), target={"max_pause": "3m"}) as rig:
        await rig.pass_(20)
        rig.sim.rest(paused=True)
        await rig.pass_(170)
        assert not rig.incidents
        await rig.pass_(30)
        assert [(i.reason, i.severity) for i in rig.incidents] == [("paused_too_long", "warning")] * warns
        assert await rig.code("/ready") == 503
        rig.sim.rest()
        await rig.pass_(60)
        assert not rig.service.book.open
