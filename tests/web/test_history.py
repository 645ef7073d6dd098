"""Lists, reports, summaries and charts of what has ended."""

import asyncio
import io
import re
import zipfile
from xml.dom import minidom

import pytest

from tests.alerts.test_delivery import outage, recovery
from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator


async def get(rig, path):
    return (await rig.web.get(path)).json()


@pytest.mark.parametrize("durable", [True, False])
@virtual
async def test_incidents_are_filtered_even_after_their_target_and_their_place_in_memory_have_gone(tmp_path, durable):
    async def targets(query):
        return [incident["target"] for incident in (await get(rig, f"/api/v1/incidents?{query}"))["incidents"]]

    rig = Rig(
        *(Simulator(model="Qwen3" if n == 0 else "sim") for n in range(60)), state_dir=tmp_path if durable else None
    )
    async with rig:
        await outage(rig)
        del rig.settings["targets"][:58]
        rig.service.apply(rig.loaded())
        await rig.pass_(100)
        await rig.service.sweep()
        assert len(rig.service.book.by_id) == 52
        assert len(await targets("limit=500")) == len(await targets("limit=500&since=10m&state=dead")) == 60
        assert sorted(await targets("since=1m")) == sorted(await targets("state=open")) == ["e58", "e59"]
        assert (await targets("label=model%3Dqwen*"), await targets("until=1h")) == (["e0"], [])
        every = (await get(rig, "/api/v1/incidents?limit=500"))["incidents"]
        assert {await rig.code(f"/incidents/{incident['id']}") for incident in every} == {200}
        assert (await rig.web.get("/incidents?page=2")).text.count('href="./incidents/') == 10
        for query in ("since=soon", "state=sad", "label=" + "a," * 21, "since=1h&until=2h"):
            assert await rig.code(f"/api/v1/incidents?{query}") == await rig.code(f"/incidents?{query}") == 422


@virtual
async def test_a_report_counts_outages_and_never_counts_unwatched_time_as_up(tmp_path):
    async with Rig(Simulator(), Simulator(), Simulator(api_key="other"), state_dir=tmp_path) as rig:
        await rig.pass_(300)
        rig.sim.engine.freeze()
        await rig.pass_(100)
        rig.sim.engine.thaw()
        await rig.pass_(200)
        await rig.stop()
        await asyncio.sleep(1000)
        await rig.start()
        await rig.pass_(200)
        asyncio.get_running_loop().stand_still(1000)
        await rig.pass_(200)
        report = await get(rig, "/api/v1/report?since=1h")
        assert "not watched 43 min" in (await rig.web.get("/report?since=1h")).text
    hung, well, blind = report["targets"]
    assert (hung["name"], hung["incidents"], well["availability"], blind["availability"]) == ("e0", 1, 1, None)
    figures = [hung[f"{name}_seconds"] for name in ("up", "down", "unwatched")] + [hung["mean_seconds_to_recover"]]
    assert figures == pytest.approx([900, 100, 2600, 100], abs=8)
    assert blind["unwatched_seconds"] == pytest.approx(3600, abs=2)
    model = next(line for line in report["labels"] if line["label"] == "model")
    assert (model["availability"], model["days"][0]["date"]) == (pytest.approx(0.95, abs=0.005), "2027-01-15")


@virtual
async def test_a_long_incident_keeps_its_charts_through_a_restart_and_in_its_evidence(tmp_path):
    async with Rig(Simulator(users=3), state_dir=tmp_path) as rig:
        await rig.pass_(400)
        rig.sim.engine.freeze()
        await rig.pass_(1100)
        path = f"/incidents/{rig.incidents[0].id}"
        for page in (path, "/target"):
            text = (await rig.web.get(page)).text
            assert '<rect class="healthy" x="0' in text and "unanswered" in text and "08:01:" in text
        await rig.stop()
        await asyncio.sleep(100)
        await rig.start()
        await rig.pass_(100)
        rig.sim.engine.thaw()
        await rig.pass_(60)
        await rig.stop()
        rig.settings["targets"] = []
        await rig.start()
        first = (await rig.web.get(path)).text.split("</svg>")[0]
        looks = [look for look in re.findall(r'<rect class="(\w+)"', first) if look not in ("stalled", "prefilling")]
        assert list(dict.fromkeys(looks))[:3] == ["healthy", "hung", "unwatched"] and looks[-1] == "healthy"
        bundle = zipfile.ZipFile(io.BytesIO((await rig.web.get(f"/api/v1{path}/evidence")).content))
        assert len(minidom.parseString(bundle.read("charts.svg")).getElementsByTagName("path")) >= 5


@virtual
async def test_a_dead_engines_last_numbers_are_not_shown_as_current():
    async with Rig(Simulator(users=3)) as rig:
        await outage(rig, 30)
        assert set(re.findall(r'<span><b class="\w+">([^<]+)', (await rig.web.get("/target")).text)) == {"no reading"}


@virtual
async def test_the_summary_is_markdown_in_which_outside_text_stays_text():
    async with Rig(target={"labels": {"team": "[x](y) <b>|"}}) as rig:
        await outage(rig)
        await recovery(rig)
        text = (await rig.web.get(f"/api/v1/incidents/{rig.incidents[0].id}/summary")).text
    assert text.startswith("# e0: dead (unreachable)") and "Recovered after" in text
    assert r"team=\[x\](y) \<b\>\|" in text


@pytest.mark.parametrize("query", ["model=qwen", "gpu-1*", "dead", "8000 gpu-12", "state=dead"])
@virtual
async def test_the_filter_takes_what_people_type(query):
    rig = Rig(Simulator(model="Qwen3-32B"), Simulator())
    rig.settings["targets"][0]["name"] = "gpu-12"
    async with rig:
        await rig.pass_(5)
        rig.sim.kill()
        await rig.pass_(8)
        text = (await rig.web.get("/", params={"q": query, "page": "abc"})).text
        assert re.findall(r'href="target\?name=([\w-]+)"', text) == ["gpu-12"]


@virtual
async def test_the_headline_gives_no_all_clear_beside_warnings():
    async with Rig(Simulator(api_key="other"), Simulator()) as rig:
        await rig.pass_(20)
        assert "<h1>1 cannot be tested, 1 open warning</h1>" in (await rig.web.get("/")).text
