import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.alerts.test_delivery import outage
from tests.rig import TOKEN, Rig
from tests.virtual_time import virtual
from vllm_watchdog import redact
from vllm_watchdog.simulator import Simulator

ODD_NAME = 'ns/a "b" \\ <script>é'
NO_TOKEN = {"Authorization": ""}
SILENCE = {"match": {"target": "e0"}, "duration": 60}


@virtual
async def test_targets_and_incidents_have_their_published_fields_and_pages():
    async with Rig(Simulator(ranks=2), Simulator(), Simulator()) as rig:
        await outage(rig)
        target = (await rig.web.get("/api/v1/targets")).json()["targets"][0]
        assert target.keys() >= {"name", "url", "state", "reason", "summary", "since", "engines"}
        assert [engine["engine"] for engine in target["engines"]] == ["0", "1"]
        everything = (await rig.web.get("/api/v1/incidents")).json()["incidents"]
        assert everything[0].keys() >= {"id", "target", "opened_at", "closed_at", "timeline"}
        assert everything == sorted(everything, key=lambda incident: incident["opened_at"], reverse=True)
        assert (await rig.web.get("/api/v1/incidents?limit=1&offset=1")).json() == {
            "incidents": everything[1:2],
            "total": 3,
        }
        paths = ("/ready/e0", "/ready", "/live/nobody", "/incidents/x", "/api/v1/incidents?limit=0")
        assert [await rig.code(path) for path in paths] == [503, 404, 404, 404, 422]


@virtual
async def test_any_name_works_in_routes_metrics_and_pages():
    async with Rig(target={"name": ODD_NAME, "labels": {"team": "<img src=x>"}}) as rig:
        await outage(rig)
        assert await rig.code(f"/live/{ODD_NAME}") == 200
        families = {
            family.name: family for family in text_string_to_metric_families((await rig.web.get("/metrics")).text)
        }
        states = [sample.labels for sample in families["vllm_watchdog_state"].samples if sample.value]
        assert states == [{"target": ODD_NAME, "state": "dead"}]
        assert all(name.startswith("vllm_watchdog_") for name in families)
        for path in (
            "/",
            "/target",
            f"/incidents/{rig.incidents[0].id}",
            "/target?name=<script>é",
            "/?q=<img src=x>",
            "/report",
            "/incidents?target=<img src=x>",
        ):
            reply = await rig.web.get(path)
            assert "<script>é" not in reply.text and "<img src=x" not in reply.text
            assert "default-src 'none'" in reply.headers["content-security-policy"]
            assert not re.search(r'(href|src|action)="(/|http)', reply.text)


@virtual
async def test_changes_need_the_token_and_are_off_without_one():
    async with Rig() as rig:
        for options in ({"headers": NO_TOKEN}, {"headers": {"Authorization": b"Bearer \xff"}}, {"auth": ("", TOKEN)}):
            assert (await rig.web.post("/api/v1/silences", json=SILENCE, **options)).status_code == 401
        made = (await rig.web.post("/api/v1/silences", json=SILENCE)).json()
        assert [(await rig.web.delete(f"/api/v1/silences/{made['id']}")).status_code for _ in "12"] == [204, 404]
    async with Rig(api_token=None) as rig:
        assert (await rig.web.post("/api/v1/drain", headers={"Authorization": "Bearer "})).status_code == 403


@pytest.mark.parametrize(
    "change",
    [
        {"match": {}},
        {"match": {"target": "x" * 301}},
        {"duration": "soon"},
        {"duration": -1},
        {"duration": 1e30},
        {"until": 1},
    ],
)
@virtual
async def test_a_bad_silence_is_refused(change):
    async with Rig() as rig:
        assert (await rig.web.post("/api/v1/silences", json=SILENCE | change)).status_code == 422


@virtual
async def test_protected_reads_leave_the_probe_routes_open():
    async with Rig(protect_reads=True) as rig:
        await rig.pass_(3)
        for path in ("/ready", "/live/e0", "/healthz", "/static/style.css"):
            assert (await rig.web.get(path, headers=NO_TOKEN)).status_code == 200
        for path in ("/", "/metrics", "/api/v1/targets", "/report", "/incidents"):
            assert (await rig.web.get(path, headers=NO_TOKEN)).status_code == 401
            assert (await rig.web.get(path, auth=("anybody", TOKEN))).status_code == 200


@virtual
async def test_a_proxy_may_keep_or_strip_its_prefix():
    async with Rig(external_url="https://ops.example/dog/") as rig:
        await outage(rig)
        assert [await rig.code(path) for path in ("/dog/", "/", "/dog/static/style.css")] == [200] * 3
        assert rig.pager.alerts()[0].generatorURL.startswith("https://ops.example/dog/incidents/")


@virtual
async def test_the_list_is_worst_first_filtered_and_paged():
    async def names(query):
        return re.findall(r'<h2><a href="target\?name=(\w+)"', (await rig.web.get(f"/?{query}")).text)

    rig = Rig(*(Simulator() for _ in range(60)))
    rig.settings["targets"][7]["labels"] = {"team": "Search"}
    async with rig:
        await rig.pass_(6)
        rig.sims["e33"].kill()
        await rig.pass_(6)
        assert (await names(""))[:2] == ["e33", "e0"]
        assert (len(await names("")), len(await names("page=2"))) == (50, 10)
        assert (await names("state=dead"), await names("q=team%3Dsearch"), await names("q=E59")) == (
            ["e33"],
            ["e7"],
            ["e59"],
        )


@virtual
async def test_history_is_bounded():
    async with Rig(Simulator(users=1)) as rig:
        rig.sim.engine.stride = 1
        await rig.pass_(1800)
        assert 360 <= len(rig.runner.recorder.history.series["0"].points(0)) <= 400


@virtual
async def test_a_silence_for_a_name_that_is_also_a_headers_value_mutes_no_other_target():
    redact.register(name := "qwen-72b-instruct-production")
    async with Rig() as rig:
        made = await rig.web.post("/api/v1/silences", json={"match": {"target": name}, "duration": 600})
        assert made.json()["match"] == {"target": name}
        await outage(rig)
        assert rig.pager.alerts()


@virtual
async def test_an_endless_body_is_refused_at_the_limit():
    async def endless():
        while True:
            yield b" " * 10_000

    async with Rig() as rig:
        refusal = await rig.web.post("/api/v1/silences", content=endless())
        assert (refusal.status_code, refusal.json()["detail"]) == (413, "The body is over the limit of 256 kB.")
