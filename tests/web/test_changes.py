"""Acknowledging and silencing, by the API and by the pages' forms."""

import re

import pytest

from tests.alerts.test_delivery import outage, receiver, recovery
from tests.rig import TOKEN, WEBHOOK, Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator


async def signed_in(rig):
    del rig.web.headers["Authorization"]
    reply = await rig.web.post("/sign-in", data={"token": f" {TOKEN}\n", "back": "//elsewhere"})
    assert reply.headers["location"] == "./" and TOKEN not in reply.headers["set-cookie"]
    return re.search(r'name="proof" value="(\w+)"', (await rig.web.get("/")).text)[1]


@virtual
async def test_an_acknowledgement_stops_reminders_is_told_once_and_survives_a_restart(tmp_path):
    receivers = [WEBHOOK, receiver("slack"), receiver("pagerduty", routing_key="abcd")]
    async with Rig(receivers=receivers, remind_every="2m", state_dir=tmp_path) as rig:
        await outage(rig, 30)
        path = f"/api/v1/incidents/{rig.incidents[0].id}/ack"
        for body in ({"note": "On it <!channel>"}, None):
            assert (await rig.web.post(path, json=body)).json()["acknowledgement"] == "On it <!channel>"
        await rig.pass_(20)
        await rig.stop()
        await rig.start()
        await rig.pass_(400)
        await recovery(rig)
        assert [post.body["notification_reason"] for post in rig.pager.at("/hook")] == ["firing", "update", "resolved"]
        assert [p.body["event_action"] for p in rig.pager.at("/pagerduty")] == ["trigger", "acknowledge", "resolve"]
        assert rig.pager.at("/slack")[1].body["text"].startswith("ACKNOWLEDGED: e0 is dead (unreachable)\nOn it &lt;")
        assert (await rig.web.post(path)).status_code == 409


@virtual
async def test_an_acknowledged_warning_pages_anew_when_it_turns_critical():
    async with Rig(Simulator(api_key="other")) as rig:
        await rig.pass_(20)
        await rig.web.post(f"/api/v1/incidents/{rig.incidents[0].id}/ack")
        await outage(rig)
        assert len(rig.pager.alerts()) == 1 and rig.incidents[0].acknowledged_at is None


@pytest.mark.parametrize("name", ["e0", "model=sim"])
@virtual
async def test_a_target_or_a_group_is_silenced_and_lifted_by_form(name):
    async with Rig(groups=[{"by": "model"}] * (name != "e0")) as rig:
        await rig.pass_(40)
        form = {"proof": await signed_in(rig), "do": "silence", "subject": name, "for": "2h", "back": "target?name=e0"}
        assert (await rig.web.post("/change", data=form)).headers["location"] == "./target?name=e0"
        assert ">silenced</span>" in (await rig.web.get("/")).text
        await outage(rig, 60)
        assert not rig.pager.got and "Silenced until" in (await rig.web.get("/target")).text
        await rig.web.post("/change", data=form | {"do": "lift", "subject": rig.service.silences.active()[0].id})
        await rig.pass_(20)
        assert len(rig.pager.alerts()) == 1 and rig.incidents[-1].last("silence") == "No longer silenced."


@virtual
async def test_no_other_site_and_no_old_sign_in_can_change_anything():
    async with Rig() as rig:
        form = {"proof": await signed_in(rig), "do": "silence", "subject": "e0", "for": "2h"}
        assert (await rig.web.post("/change", data=form | {"proof": "é"})).status_code == 403
        assert (await rig.web.post("/change", data=form, headers={"Sec-Fetch-Site": "same-site"})).status_code == 403
        assert (await rig.web.post("/api/v1/drain")).status_code == 401
        rig.settings["api_token"] = "another-token"
        rig.service.apply(rig.loaded())
        refusal = await rig.web.post("/change", data=form)
        assert (refusal.status_code, rig.service.silences.active()) == (403, []) and "Sign in" in refusal.text


@virtual
async def test_people_get_pages_and_not_json():
    async with Rig(api_token=None) as rig:
        assert "set <code>api_token" in (await rig.web.get("/target")).text
        for path in ("/foo/bar", "/api/v1/incidents/x/evidence"):
            reply = await rig.web.get(path, headers={"Accept": "text/html"})
            assert reply.status_code == 404 and "see all targets" in reply.text
    async with Rig(protect_reads=True) as rig:
        assert 'name="token"' in (await rig.web.get("/", headers={"Authorization": ""})).text
        assert await signed_in(rig)
