"""Dates and label filters, which mean the same on every page."""

import re

import pytest

from tests.rig import EPOCH, Rig
from tests.virtual_time import virtual
from vllm_watchdog.config.values import parse_period
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.text import duration

MODELS = ("llama-3", "llama-3-70b", "Qwen/Qwen3-32B", "meta/Llama Guard")
FILTERS = {
    "model=llama-3": "e0",
    "MODEL = Qwen": "e2",
    "model=llama*": "e0 e1",
    "model=guard*": "e3",
    "model=llama-3,model=qwen*": "e0 e2",
    "model=meta/llama guard": "e3",
    'model="qwen"': "",
    "qwen3": "e2",
    "model=llama-3-70b dead": "e1",
    "hung, dead": "e0 e1 e2 e3",
    "node=e1,model=llama-3": "",
}


@virtual
async def test_a_filter_picks_the_same_on_the_overview_in_the_list_and_in_the_api():
    async with Rig(*(Simulator(model=model) for model in MODELS)) as rig:
        await rig.pass_(10)
        for sim in rig.sims.values():
            sim.kill()
        await rig.pass_(30)
        for typed, wanted in FILTERS.items():
            overview = (await rig.web.get("/", params={"q": typed})).text
            listed = (await rig.web.get("/incidents", params={"label": typed})).text
            api = (await rig.web.get("/api/v1/incidents", params={"label": typed})).json()["incidents"]
            assert re.findall(r'<h2><a href="target\?name=(\w+)"', overview) == wanted.split(), typed
            assert sorted(re.findall(r">(e\d): Cannot be reached ", listed)) == wanted.split(), typed
            assert sorted(incident["target"] for incident in api) == wanted.split(), typed
        assert "<h1>4 incidents" in (await rig.web.get("/incidents?until=2027-01-15&state=hung, dead&page=7")).text


@pytest.mark.parametrize("page", ["/incidents", "/report"])
@pytest.mark.parametrize(("query", "words"), [("since=24", "such as 24h"), ("until=soon", "is not a time")])
@virtual
async def test_a_mistake_is_explained_beside_its_form(page, query, words):
    async with Rig() as rig:
        reply = await rig.web.get(f"{page}?{query}")
    assert reply.status_code == 422 and words in reply.text and f'value="{query[6:]}"' in reply.text


@pytest.mark.parametrize("day", ["yesterday", "2027-01-14"])
def test_a_day_is_taken_whole(day):
    midnight = EPOCH - 8 * 3600
    assert parse_period(day, day, EPOCH) == pytest.approx((midnight - 86400, midnight), abs=0.01)


def test_a_long_time_has_two_units():
    assert [duration(hours * 3600) for hours in (59, 157, 168)] == ["2 days 11 h", "6 days 13 h", "7 days"]
