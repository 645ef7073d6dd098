"""Who did what, and who may."""

import re

import pytest

from tests.alerts.test_delivery import outage, recovery
from tests.rig import TOKEN, Rig
from tests.virtual_time import virtual
from tests.web.test_changes import signed_in
from vllm_watchdog.incidents import IncidentId
from vllm_watchdog.redact import clean

BROWSER = {"Accept": "text/html"}


@pytest.mark.parametrize(("header", "name"), [(None, "night shift"), ("X-Forwarded-User", "équipe")])
@virtual
async def test_the_record_says_who_and_a_proxys_word_counts_only_when_that_is_set(tmp_path, header, name):
    async with Rig(user_header=header, state_dir=tmp_path) as rig:
        await outage(rig)
        path, headers = f"/api/v1/incidents/{rig.incidents[0].id}", {"X-Forwarded-User": "équipe".encode()}
        await rig.web.post(f"{path}/ack", json={"by": "night shift"}, headers=headers)
        silence = {"match": {"target": "x"}, "duration": "1h", "by": "night shift"}
        await rig.web.post("/api/v1/silences", json=silence, headers=headers)
        await recovery(rig)
        await rig.stop()
        await rig.start()
        await rig.web.post(f"{path}/notes", json={"note": "It was the driver.", "by": "night shift"}, headers=headers)
        await rig.stop()
        await rig.start()
        incident = (await rig.web.get(path)).json()
        assert incident["acknowledged_by"] == name
        assert {"kind": "note", "text": "It was the driver.", "by": name}.items() <= incident["timeline"][-1].items()
        assert (await rig.web.get("/api/v1/silences")).json()["silences"][0]["created_by"] == name
        assert f"It was the driver. ({name})" in (await rig.web.get(f"{path}/summary")).text
        assert (await rig.web.post(f"{path}/notes", json={"note": " "})).status_code == 422


@virtual
async def test_a_note_that_was_typed_while_somebody_else_acknowledged_is_kept_beside_theirs():
    async with Rig() as rig:
        await outage(rig)
        (incident,) = rig.incidents
        await rig.web.post(f"/api/v1/incidents/{incident.id}/ack", json={"by": "first"})
        form = {"proof": await signed_in(rig), "do": "acknowledge", "subject": incident.id, "note": "Mine"}
        await rig.web.post("/change", data=form)
        (incident,) = rig.incidents
        assert (incident.acknowledged_by, incident.last("note")) == ("first", "Mine")


@virtual
async def test_a_second_silence_by_form_replaces_the_first():
    async with Rig() as rig:
        form = {"proof": await signed_in(rig), "do": "silence", "subject": "e0"}
        for time in ("1h", "2h"):
            await rig.web.post("/change", data=form | {"for": time})
        assert [silence.ends_at - silence.starts_at for silence in rig.service.silences.active()] == [7200]


@virtual
async def test_sign_out_ends_a_copy_of_the_cookie_too_and_from_any_tab(tmp_path):
    async with Rig(protect_reads=True, state_dir=tmp_path) as rig:
        await signed_in(rig)
        copy = {"Cookie": "; ".join(f"{k}={v}" for k, v in rig.web.cookies.items()), "Authorization": ""}
        assert (await rig.web.get("/", headers=copy)).status_code == 200
        await rig.web.post("/change", data={"do": "sign-out", "proof": "of an earlier sign-in"})
        await rig.stop()
        await rig.start()
        assert (await rig.web.get("/", headers=copy)).status_code == 401


@virtual
async def test_a_browser_is_sent_to_the_form_and_a_program_may_give_a_password():
    async with Rig(protect_reads=True) as rig:
        refusal = await rig.web.get("/", headers=BROWSER, auth=("", TOKEN))
        assert refusal.status_code == 401 and "Basic" not in refusal.headers["www-authenticate"]
        assert "Basic" in (await rig.web.get("/metrics", auth=("", "wrong"))).headers["www-authenticate"]


@virtual
async def test_a_link_from_another_replica_leads_to_the_same_fault():
    async with Rig() as rig:
        await outage(rig)
        (own,) = rig.incidents
        twin, unseen, stranger = (
            IncidentId.new(name, own.opened_at + later) for name, later in (("e0", 4), ("e0", -5000), ("e9", 0))
        )
        assert re.search(f"incidents/{own.id}/summary", (await rig.web.get(f"/incidents/{twin}")).text)
        assert (await rig.web.post(f"/api/v1/incidents/{twin}/ack")).json()["id"] == own.id
        assert (await rig.web.get(f"/incidents/{unseen}")).headers["location"] == "../target?name=e0"
        assert await rig.code(f"/incidents/{stranger}") == 404


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("Bearer authentication broke; secret: rotation failed", None),
        ("Tried Bearer sk-4f9a81c2 and password: hunter2 too", "Tried Bearer *** and password: *** too"),
        ("api_key=plainword is wrong; password: swordfish", "api_key=*** is wrong; password: ***"),
    ],
)
def test_plain_words_stay_in_a_note_and_secrets_do_not(typed, kept):
    assert clean(typed) == (kept or typed)
