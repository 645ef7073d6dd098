"""Replicas held against each other, and a new version against the last."""

import pytest

from tests.detection.test_quality import STEADY
from tests.fleet.test_groups import add, watch_only
from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator


def fleet(size, **settings):
    return Rig(*(Simulator(model="qwen", **STEADY) for _ in range(size)), groups=[{"by": "model"}], **settings)


async def settle(rig, seconds):
    for sim in rig.sims.values():
        sim.engine.stride = 0.4
    await rig.pass_(seconds)


@pytest.mark.parametrize("remedy", ["relearn", "no groups"])
@virtual
async def test_slowness_against_siblings_ends_for_good_with_its_remedy(remedy):
    async with fleet(3) as rig:
        rig.sim.engine.slowdown = 2
        await settle(rig, 330)
        assert rig.verdict == "degraded/slow"
        if remedy == "relearn":
            await rig.web.post("/api/v1/relearn/e0")
        else:
            rig.reload(groups=[])
        await rig.pass_(600)
        assert (len(rig.incidents), rig.service.book.open) == (1, {})


@pytest.mark.parametrize(("times", "warns"), [(1, False), (1.2, False), (1.5, True), (3, True)])
@pytest.mark.parametrize("in_place", [False, True])
@virtual
async def test_a_slower_rollout_is_one_warning_for_the_group(tmp_path, times, warns, in_place):
    async with fleet(3, state_dir=tmp_path) as rig:
        await settle(rig, 200)
        names = list(rig.sims)
        for place in range(3):
            if in_place:
                rig.sims[names[place]].version = (0, 33, 0)
                rig.sims[names[place]].restart()
            else:
                names[place] = f"new{place}"
                add(rig, names[place], version=(0, 33, 0), **STEADY)
                watch_only(rig, *names)
            rig.sims[names[place]].engine.slowdown = times
            await settle(rig, 60)
        await rig.stop()
        await rig.start()
        await rig.pass_(300)
        assert [(i.target, i.reason, i.severity) for i in rig.incidents] == [("model=qwen", "slow", "warning")] * warns
        assert len(rig.pager.alerts(severity="warning")) == warns
        if warns:
            assert f"(0.33.0, on 3 replicas) is {times:.1f} times slower" in rig.incidents[0].summary
            await rig.web.post(f"/api/v1/relearn/{names[0]}")
            await rig.pass_(400)
            assert (len(rig.incidents), rig.service.book.open) == (1, {})
