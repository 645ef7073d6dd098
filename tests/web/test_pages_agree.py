"""The pages, the report and the downloads tell the same story as what happened."""

import io
import json
import re
import zipfile

import pytest

from tests.rig import Rig
from tests.service.test_gateways import site
from tests.virtual_time import virtual
from tests.web.test_overview import words
from tests.web.test_report import rows
from vllm_watchdog.detection import reasons
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.web.words import in_words

BY_MODEL = [{"by": "model"}]


def page_of(rig, name):
    return f"/incidents/{next(each.id for each in rig.incidents if each.target == name)}"


@virtual
async def test_a_group_that_is_short_of_replicas_is_not_folded_away():
    async with Rig(*(Simulator(dev_mode=True) for _ in range(3)), groups=[{"by": "model", "min_replicas": 3}]) as rig:
        await rig.pass_(20)
        for name in ("e0", "e1"):
            rig.sims[name].rest(asleep=True)
        await rig.pass_(40)
        shown = await words(rig)
    assert "1 serves, 3 are needed" in shown and "nothing broken" not in shown


@virtual
async def test_each_model_shows_how_many_serve_without_any_groups():
    async with Rig(*(Simulator() for _ in range(3)), Simulator(model="other")) as rig:
        await rig.pass_(20)
        for name in ("e0", "e1"):
            rig.sims[name].kill()
        await rig.pass_(30)
        assert "model=sim 1 of 3 serves" in await words(rig)


@virtual
async def test_a_groups_page_shows_nothing_of_another_group_and_a_target_links_to_its_group():
    async with Rig(Simulator(model="broken"), Simulator(model="sound"), groups=BY_MODEL) as rig:
        await rig.pass_(20)
        await rig.web.post("/api/v1/silences", json={"match": {"model": "broken"}, "duration": "1h"})
        rig.sim.kill()
        await rig.pass_(40)
        shown = await words(rig, "/?q=model=sound")
        assert "Nothing is hung" in shown and "broken" not in shown and "Silenced" not in shown
        assert "Silenced" in await words(rig, "/?q=model=broken")
        assert "model=sound node=e1 Member of: model=sound" in await words(rig, "/target?name=e1")


@pytest.mark.parametrize("fault", ["gateway", "hang"])
@virtual
async def test_an_outage_keeps_its_true_length_over_a_restart(fault, tmp_path):
    rig, router, engines = site(("qwen",), state_dir=tmp_path)
    async with rig:
        await rig.pass_(40)
        if fault == "gateway":
            router.refusal = (503, "No available workers")
        else:
            engines[0].engine.freeze()
        await rig.pass_(730)
        await rig.kill()
        await rig.start()
        for seconds, minutes in ((3, "12"), (100, "14")):
            await rig.pass_(seconds)
            summary = rig.service.targets.runners["e0" if fault == "gateway" else "e1"].snapshot.verdict.summary
            assert re.search(r"(\d+) min", summary)[1] == minutes, summary


@virtual
async def test_a_groups_chart_has_a_gap_where_the_watchdog_was_off_and_says_when_it_serves_again(tmp_path):
    async with Rig(groups=BY_MODEL, state_dir=tmp_path) as rig:
        await rig.pass_(60)
        rig.sim.kill()
        await rig.pass_(60)
        await rig.stop()
        await rig.pass_(45)
        await rig.start()
        await rig.pass_(30)
        rig.sim.restart()
        await rig.pass_(15)
        page = (await rig.web.get(page_of(rig, "model=sim"))).text
    chart = page.split("Replicas serving", 1)[1].split("</figure>")[0]
    assert re.findall(r'<rect class="(\w+)"', chart) == ["unwatched", "healthy", "dead", "unwatched", "dead", "healthy"]
    assert re.search(r'class="line1" d="([^"]+)"', chart)[1].count("M") == 2
    assert "The group serves again." in page and "Still dead" not in page


@virtual
async def test_a_removed_member_leads_to_its_incident_which_did_not_recover():
    async with Rig(*(Simulator() for _ in range(3)), groups=BY_MODEL) as rig:
        await rig.pass_(30)
        for name in ("e0", "e1"):
            rig.sims[name].kill()
        await rig.pass_(60)
        group, member = page_of(rig, "model=sim"), page_of(rig, "e0")
        assert "so acknowledge that one" in await words(rig, member)
        assert member in (await rig.web.get(group)).text and group in (await rig.web.get(member)).text
        rig.reload(targets=rig.settings["targets"][1:])
        await rig.pass_(90)
        page = (await rig.web.get("/target?name=e0", follow_redirects=True)).text
    assert "Ended without recovering." in page and "card lead ended" in page


@pytest.mark.parametrize("by", ["command", "settings"])
@virtual
async def test_a_retired_models_availability_stops_falling(by):
    async with Rig(Simulator(), Simulator(model="other"), groups=BY_MODEL) as rig:
        await rig.pass_(300)
        if by == "command":
            await rig.web.post("/api/v1/retire/model=sim")
        else:
            rig.settings["groups"] = [{"by": "model", "retired": ["model=sim"]}]
        rig.reload(targets=rig.settings["targets"][1:])
        await rig.pass_(600)
        assert (await rows(rig))["sim"]["service_availability"] == pytest.approx(1, abs=0.005)


@virtual
async def test_starts_of_the_watchdog_cost_sound_engines_no_availability(tmp_path):
    async with Rig(Simulator(reply_delay=1), state_dir=tmp_path) as rig:
        for _ in range(3):
            await rig.pass_(20)
            await rig.stop()
            await rig.pass_(5)
            await rig.start()
        await rig.pass_(20)
        line = (await rows(rig))["sim"]
    assert (line["service_availability"], line["availability"]) == (1, 1)


@virtual
async def test_a_services_days_use_the_measure_of_its_headline():
    async with Rig(Simulator(), Simulator()) as rig:
        await rig.pass_(60)
        rig.sim.kill()
        await rig.pass_(300)
        (day,) = (await rows(rig))["sim"]["days"]
        row = (await rig.web.get("/report?by=model")).text.split("model=sim</a>")[1].split("By target")[0]
    assert day["service_availability"] == 1 > day["availability"] and '<rect class="dead"' not in row


@virtual
async def test_the_downloads_agree_with_the_page():
    async with Rig(*(Simulator() for _ in range(4)), groups=BY_MODEL) as rig:
        await rig.pass_(30)
        rig.sim.kill()
        await rig.pass_(60)
        rig.sim.restart()
        await rig.pass_(90)
        path = f"/api/v1{page_of(rig, 'e0')}"
        incident = (await rig.web.get(path)).json()
        bundle = zipfile.ZipFile(io.BytesIO((await rig.web.get(f"{path}/evidence")).content))
        assert incident["closed_at"] and json.loads(bundle.read("incident.json")) == incident
        assert incident["severity"] == "warning" and "**Severity:** warning" in await words(rig, f"{path}/summary")


@pytest.mark.parametrize("path", ["/?q=modle=qwen", "/incidents?label=modle=qwen"])
@virtual
async def test_a_mistyped_label_is_named(path):
    async with Rig() as rig:
        await rig.pass_(5)
        assert "No target has a label named modle. Did you mean model?" in await words(rig, path)


def test_every_reason_has_plain_words():
    assert [each.name for each in reasons.REASONS + reasons.GROUP_REASONS if not in_words(each.name)] == []
