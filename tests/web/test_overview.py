"""What the status page shows first."""

import re

from tests.rig import Rig
from tests.service.test_gateways import site
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator


async def words(rig, path="/"):
    return " ".join(re.sub(r"<[^>]+>", " ", (await rig.web.get(path)).text).split())


@virtual
async def test_what_is_broken_comes_first_and_every_sound_group_is_folded_in():
    async with Rig(*(Simulator(model=f"m{n}") for n in range(30)), groups=[{"by": "model"}]) as rig:
        await rig.pass_(10)
        rig.sims["e17"].kill()
        await rig.pass_(30)
        first, folded = (await rig.web.get("/")).text.split('<details id="sound-groups">')
    assert "e17 is dead" in first and first.count("<b>model=") == 1 and folded.count("<b>model=") == 29


@virtual
async def test_a_groups_page_lists_its_members_only():
    async with Rig(Simulator(model="llama-3"), Simulator(model="llama-3-70b"), groups=[{"by": "model"}]) as rig:
        await rig.pass_(10)
        rig.reload(targets=rig.settings["targets"][1:])
        await rig.pass_(5)
        assert "e1" not in await words(rig, "/?q=model=llama-3")


@virtual
async def test_too_few_replicas_and_a_silenced_death_are_not_shown_as_sound():
    async with Rig(*(Simulator() for _ in range(3)), groups=[{"by": "model", "min_replicas": 3}]) as rig:
        await rig.pass_(10)
        await rig.web.post("/api/v1/silences", json={"match": {"target": "e0"}, "duration": "1h"})
        rig.sim.kill()
        await rig.pass_(30)
        assert "2 serve, 3 are needed e0 is dead" in await words(rig)
        assert "card lead healthy" not in (await rig.web.get("/")).text
        rig.reload(targets=rig.settings["targets"][1:])
        await rig.pass_(80)
        assert "1 group needs you" in await words(rig)


@virtual
async def test_a_model_is_shown_with_its_gateway_and_roles_without_any_groups():
    rig, _, engines = site(("qwen",) * 3)
    for target, role in zip(rig.settings["targets"][1:], ("prefill", "decode", "decode"), strict=True):
        target["labels"] = {"role": role}
    async with rig:
        await rig.pass_(20)
        engines[0].kill()
        await rig.pass_(20)
        shown = await words(rig)
    assert "model=qwen gateway: 1 of 1 serves prefill: 0 of 1 serve e1 is dead decode: 2 of 2 serve" in shown


@virtual
async def test_a_groups_incident_has_charts_of_its_replicas():
    async with Rig(Simulator(), Simulator(), groups=[{"by": "model"}]) as rig:
        await rig.pass_(60)
        rig.sim.kill()
        await rig.pass_(60)
        shown = await words(rig, f"/incidents/{rig.service.book.open['model=sim'].id}")
    assert "Replicas serving 1 2 " in shown and "e0 Tokens per second" in shown
