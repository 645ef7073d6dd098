"""Every scenario through the whole service at default settings, against the published deadlines."""

import pytest

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import SCENARIOS

FAULTS = [name for name, scenario in SCENARIOS.items() if scenario.page_within]
LOOK_ALIKES = [name for name, scenario in SCENARIOS.items() if not (scenario.page_within or scenario.warn_within)]
PHASES = [0.0, 0.7, 1.3, 2.1, 2.8]
# These are averages, so their end takes a while to show. The docs give both deadlines.
AVERAGED = ("degraded/slow", "degraded/erroring", "degraded/corrupt_output")


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("name", FAULTS)
@virtual
async def test_a_fault_pages_once_in_time_and_resolves(name, phase):
    scenario = SCENARIOS[name]
    async with Rig(scenario.simulator(), target=scenario.target) as rig:
        await rig.pass_(scenario.settle + phase)
        before = rig.verdict
        assert not before.startswith(("stalled", "degraded", "hung", "dead"))
        scenario.begin(rig.sim)
        began = now()
        await rig.pass_(lasts := max(150, scenario.page_within))
        assert rig.verdict == scenario.expect
        (page,) = rig.pager.alerts()
        assert page.at - began <= scenario.page_within
        if scenario.expect.startswith("hung"):
            assert rig.first("stalled", began) <= 10
            assert rig.first("hung", began) <= scenario.page_within - 4
        if scenario.expect.startswith("dead"):
            assert rig.first("dead", began) <= 6
        if name.startswith("garbage") and not rig.sim.users:
            assert rig.first("degraded", began) <= 30

        scenario.end(rig.sim)
        ended = now() + max(0, rig.sim.engine.step_began + rig.sim.engine.step_length - now())  # the step under way
        await rig.pass_(100)
        more = 50 * (scenario.expect in AVERAGED)
        assert rig.first(("healthy", "saturated", before), began + lasts) + began + lasts - ended <= 10 + more
        (resolve,) = rig.pager.alerts("resolved")
        assert resolve.at - ended <= 45 + more
        assert resolve.labels == page.labels
        assert len([incident for incident in rig.incidents if incident.severity == "critical"]) == 1


@pytest.mark.parametrize("name", [name for name, scenario in SCENARIOS.items() if scenario.warn_within])
@virtual
async def test_a_lesser_fault_warns_once_in_time(name):
    scenario = SCENARIOS[name]
    async with Rig(scenario.simulator()) as rig:
        await rig.pass_(scenario.settle)
        scenario.begin(rig.sim)
        await rig.pass_(scenario.warn_within)
        assert (rig.verdict, len(rig.pager.alerts(severity="warning")), rig.pager.alerts()) == (scenario.expect, 1, [])


@pytest.mark.parametrize("phase", PHASES[:3])
@pytest.mark.parametrize("name", LOOK_ALIKES)
@virtual
async def test_a_look_alike_never_pages(name, phase):
    scenario = SCENARIOS[name]
    async with Rig(scenario.simulator(), target=scenario.target) as rig:
        await rig.pass_(scenario.settle + phase)
        scenario.begin(rig.sim)
        await rig.pass_(330)
        assert scenario.expect in [verdict for _, verdict in rig.seen]
        warns = scenario.expect.startswith(("saturated", "misconfigured"))
        assert len(rig.pager.alerts(severity="warning")) == warns
        scenario.end(rig.sim)
        await rig.pass_(60)
        assert rig.verdict.startswith("healthy") or name == "wrong-model"
        assert not [seen for seen in rig.seen if seen[1].startswith(("hung", "dead", "degraded"))]
        assert not rig.pager.alerts()


@pytest.mark.parametrize("name", ["idle", "busy", "hang-busy", "hang-idle", "hang-dev-mode", "paused", "asleep"])
@virtual
async def test_the_engine_gets_under_one_get_a_second(name):
    scenario = SCENARIOS[name]
    async with Rig(scenario.simulator()) as rig:
        await rig.pass_(10)
        scenario.begin(rig.sim)
        await rig.pass_(30)
        rig.sim.requests.clear()
        for _ in range(5):
            await rig.service.sweep()
            await rig.pass_(60)
        assert sum(n for (method, _), n in rig.sim.requests.items() if method == "GET") < 300
        most = {"idle": 100, "paused": 0, "asleep": 0}.get(name, 5)
        assert rig.sim.requests["POST", "/v1/chat/completions"] <= most
