"""Ways in which pages were once lost, false or doubled, through the whole service."""

import asyncio
import contextlib
import json
import socket
import sqlite3
import ssl
from datetime import datetime
from pathlib import Path

import httpx
import pytest

from tests.paging.world import DOCS_GROUPS
from tests.rig import EPOCH, WEBHOOK, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.router import Router

BY_MODEL = [{"by": "model"}]


def site(*models, labels=None, gateway=False, latency=0.3, engine=None, **settings):
    """The engines are e0 and on, and the gateway is the last. `labels` has a list of values for each label."""
    sims = [Simulator(model=model, **engine or {}) for model in models]
    if gateway:
        sims.append(Simulator(router=Router(list(sims), lists=",".join(dict.fromkeys(models)))))
    rig = Rig(*sims, **settings)
    for number, target in enumerate(rig.settings["targets"]):
        target["labels"] = {name: values[number] for name, values in (labels or {}).items() if values[number]}
    rig.network.intercept = lambda request: asyncio.sleep(latency)
    return rig


async def kill(rig, *numbers, wait=30):
    for number in numbers:
        rig.sims[f"e{number}"].kill()
    await rig.pass_(wait)


async def restart(rig, away=1, wait=120):
    await rig.stop()
    await asyncio.sleep(away)
    await rig.start()
    await rig.pass_(wait)


def told(rig, path="/hook"):
    """Each critical notice but the updates, as its kind and its subject."""
    alerts = [(post.body["notification_reason"], post.body["alerts"][0]) for post in rig.pager.at(path)]
    return [
        f"{kind} {alert['annotations'].get('group') or alert['labels']['target']}"
        for kind, alert in alerts
        if alert["labels"]["severity"] == "critical" and kind != "update"
    ]


def hook(name, **match):
    return {"type": "webhook", "url": f"http://127.0.0.1:1/{name}", "match": match}


# Nothing is lost.


@virtual
async def test_a_gateway_that_dies_beside_its_engines_pages():
    async with site("m", "m", gateway=True, labels={"node": "nnn"}, groups=DOCS_GROUPS) as rig:
        await rig.pass_(30)
        await kill(rig, 2, wait=20)
        assert told(rig) == ["firing e2"]


@virtual
async def test_a_models_only_engine_that_fails_its_first_start_on_a_shared_host_pages():
    rig = site("a", "b", labels={"node": "nn"}, groups=DOCS_GROUPS, target={"startup_limit": 60})
    rig.sims["e1"].listening = False
    async with rig:
        await rig.pass_(80)
        assert told(rig) == ["firing e1"]


@virtual
async def test_replicas_that_cannot_be_seen_are_no_redundancy_and_every_count_says_so():
    async def untrusted(request):
        if request.url.host != "e2":
            raise httpx.ConnectError("") from ssl.SSLCertVerificationError(1, "certificate verify failed")

    rig = site("m", "m", "m", labels={"model": "mmm"}, groups=BY_MODEL)
    rig.network.intercept = untrusted
    async with rig:
        await rig.pass_(15)
        (group,) = (await rig.web.get("/api/v1/groups")).json()["groups"]
        assert [member["standing"] for member in group["members"]] == ["unknown", "unknown", "serving"]
        assert 'standing="serving"} 1.0' in (await rig.web.get("/metrics")).text
        assert "1 of 3 serves" in (await rig.web.get("/")).text
        await kill(rig, 2, wait=20)
        assert told(rig) == ["firing model=m"]


@virtual
async def test_the_last_replica_of_a_role_pages_though_its_node_has_paged():
    labels = {"node": "nnnn", "role": ["prefill", "decode", "decode", "decode"]}
    async with site(*"mmmm", labels=labels, groups=[*BY_MODEL, {"by": "node", "page_when": 1}]) as rig:
        await rig.pass_(15)
        await kill(rig, 1)
        await rig.acknowledge("node=n")
        await kill(rig, 0)
        assert told(rig) == ["firing node=n", "firing model=m"]
        assert rig.pager.alerts()[1].labels["last_replica"] == "lost"


@virtual
async def test_an_adapter_that_fails_for_two_teams_pages_each_once():
    receivers = [hook("a", team="a"), hook("b", team="b"), WEBHOOK]
    settings = {"groups": BY_MODEL, "receivers": receivers, "target": {"models": "all"}}
    async with site(*"mmm", labels={"team": "aab"}, engine={"adapters": ("lora",)}, **settings) as rig:
        await rig.pass_(30)
        for sim in rig.sims.values():
            sim.failing_adapters = ("lora",)
        await rig.pass_(180)
        assert [len(told(rig, path)) for path in ("/a", "/b", "/hook")] == [1, 1, 1]


@virtual
async def test_receivers_and_silences_match_on_model_and_node_without_groups():
    async with site("chat", "code", "chat", receivers=[hook("hook", model="chat")]) as rig:
        await rig.pass_(15)
        rig.service.silences.add({"node": "e2"}, 3600, "")
        await kill(rig, 0, 1, 2)
        assert told(rig) == ["firing e0"]


@virtual
async def test_a_page_outlasts_more_notices_than_are_kept_for_a_receiver(monkeypatch):
    monkeypatch.setattr("vllm_watchdog.alerts.reconcile.MOST_ENDS", 3)
    async with site(*"abcdef") as rig:
        rig.pager.reply = lambda post: asyncio.sleep(0, httpx.Response(503))
        await rig.pass_(15)
        await kill(rig, *range(6))
        for number in range(1, 6):
            rig.sims[f"e{number}"].restart()
        await rig.pass_(60)
        rig.pager.reply = None
        await rig.pass_(45)
        assert told(rig).count("firing e0") == 1 and len(told(rig)) == 1 + 2 * 3


@pytest.mark.parametrize("status", [400, 403, 404])
@virtual
async def test_no_reply_is_final_and_the_heartbeat_stops_until_the_page_is_delivered(status):
    async def refuse(post):
        return httpx.Response(status) if post.path == "/pd" else None

    pagerduty = {"type": "pagerduty", "url": "http://127.0.0.1:1/pd", "routing_key": "key-1"}
    async with site("m", receivers=[pagerduty], heartbeat={"url": "http://127.0.0.1:1/ping", "interval": 20}) as rig:
        await rig.pass_(15)
        rig.pager.reply = refuse
        await kill(rig, 0, wait=600)
        assert rig.pager.at("/ping")[-1].at < 15 + 20
        rig.pager.reply = None
        await rig.pass_(25)
        assert [post.body["event_action"] for post in rig.pager.at("/pd")] == ["trigger"]
        assert rig.pager.at("/ping")[-1].at > 615


@virtual
async def test_a_notice_that_a_receiver_never_takes_holds_up_no_other():
    async def refuse_one(post):
        return httpx.Response(400) if post.body["commonLabels"]["target"] != "e2" else None

    async with site(*"abc") as rig:
        rig.pager.reply = refuse_one
        await rig.pass_(15)
        await kill(rig, 0, 1, wait=200)
        await kill(rig, 2, wait=60)
        rig.sims["e2"].restart()
        await rig.pass_(90)
        assert told(rig) == ["firing e2", "resolved e2"]


@virtual
async def test_one_peer_of_alertmanager_is_enough_for_the_heartbeat():
    async def one_is_down(post):
        return httpx.Response(503) if post.path.startswith("/a/") else None

    peers = {"type": "alertmanager", "urls": ["127.0.0.1:1/a", "127.0.0.1:1/b"]}
    async with site("m", receivers=[peers], heartbeat={"url": "http://127.0.0.1:1/ping", "interval": 20}) as rig:
        rig.pager.reply = one_is_down
        await rig.pass_(15)
        await kill(rig, 0, wait=200)
        assert now() - rig.pager.at("/ping")[-1].at <= 21
        last = rig.pager.at("/b/api/v2/alerts")[-1]
        assert datetime.fromisoformat(last.body[0]["endsAt"]).timestamp() - EPOCH - last.at > 3 * 3600


# Nothing is false.


@pytest.mark.parametrize("groups", [[], BY_MODEL])
@pytest.mark.parametrize("away", [7, 55])
@virtual
async def test_a_target_that_discovery_drops_for_a_moment_keeps_its_page(tmp_path, groups, away):
    listing = tmp_path / "targets.yaml"
    listing.write_text(whole := "- targets:\n  - e0:8000\n  - e1:8000\n")
    async with site("m", "m", targets=[], discovery=[{"type": "file", "path": listing}], groups=groups) as rig:
        await rig.pass_(15)
        await kill(rig, 1)
        for cut in ("- targets:\n  - e0:8000\n", "[]"):
            listing.write_text(cut)
            await rig.pass_(away)
            listing.write_text(whole)
            await rig.pass_(100)
        assert len(told(rig)) == 1 and rig.service.view.members["e1:8000"].snapshot.verdict.state == "dead"


@pytest.mark.parametrize("teams", ["aa", "ab"])
@virtual
async def test_a_changed_rule_leaves_its_page_open_until_the_replica_serves(teams, tmp_path):
    async with site("m", "m", labels={"team": teams}, groups=BY_MODEL, state_dir=tmp_path) as rig:
        await rig.pass_(15)
        await kill(rig, 0)
        rig.reload(groups=[{"by": ["model", "team"]}])
        await rig.pass_(100)
        await restart(rig)
        assert told(rig) == ["firing model=m"]
        rig.sim.restart()
        await rig.pass_(45)
        assert told(rig) == ["firing model=m", "resolved model=m"]


@pytest.mark.parametrize("name", ["e0", "new"])
@pytest.mark.parametrize("labels", [{}, {"model": "m"}])
@virtual
async def test_a_replacement_that_still_loads_is_no_recovery(labels, name):
    async with site("m", "m", groups=BY_MODEL) as rig:
        await rig.pass_(15)
        await kill(rig, 0)
        rig.sims["new"] = Simulator(model="m", listening=False)
        rig.reload(targets=[rig.settings["targets"][1], {"name": name, "url": "new:8000", "labels": labels}])
        await rig.pass_(600)
        assert told(rig) == ["firing model=m"]
        rig.sims["new"].restart()
        await rig.pass_(45)
        assert rig.pager.alerts("resolved")[0].annotations["summary"].startswith("Recovered")


@virtual
async def test_one_refused_connection_does_not_lose_the_last_replica():
    async with site("m", "m", groups=BY_MODEL) as rig:
        await rig.pass_(15)
        await kill(rig, 0)
        rig.sims["e1"].listen(False)
        await rig.pass_(6)
        rig.sims["e1"].listen(True)
        await rig.pass_(60)
        assert told(rig) == ["firing model=m"]


@pytest.mark.parametrize(("others", "pages"), [([], []), (["code"], ["firing e1"])])
@virtual
async def test_a_silenced_model_does_not_page_through_its_gateway(others, pages):
    async with site("chat", *others, gateway=True) as rig:
        await rig.pass_(40)
        rig.service.silences.add({"model": "chat"}, 3600, "")
        await kill(rig, 0, wait=200)
        assert not told(rig)
        await kill(rig, *range(1, 1 + len(others)), wait=200)
        assert told(rig) == pages


@virtual
async def test_a_model_that_takes_a_crashed_ones_address_is_not_blamed():
    async with site("old", "new", groups=[{"by": "model", "min_replicas": 0}]) as rig:
        await rig.pass_(15)
        await kill(rig, 0)
        rig.sim.model = "new"
        rig.sim.restart()
        await rig.pass_(100)
        assert told(rig) == ["firing model=old", "resolved model=old"]
        assert {incident.model for incident in rig.incidents} == {"old"}


@pytest.mark.parametrize("port_closes_for", [0, 5])
@pytest.mark.parametrize(
    ("old", "new"), [("vllm", "ollama"), ("vllm", "sglang"), ("openai", "vllm"), ("sglang", "openai")]
)
@virtual
async def test_another_kind_of_server_at_the_same_address_is_recognised_before_any_canary(old, new, port_closes_for):
    async with Rig(Simulator(kind=old)) as rig:
        await rig.pass_(20)
        await kill(rig, 0, wait=port_closes_for)
        rig.sims["e0"] = successor = Simulator(kind=new, model="other")
        successor.start()
        await rig.pass_(70)
        assert (rig.watch.server, rig.watch.snapshot.record.model, told(rig)) == (new, "other", [])
        assert new != "ollama" or not [route for method, route in successor.requests if method == "POST"]


# Nothing comes twice.


@pytest.mark.parametrize("fault", ["kill", "hang"])
@pytest.mark.parametrize(
    ("models", "settings", "subject"),
    [
        ("mmm", {"gateway": True}, "model=m"),
        ("aab", {"gateway": True}, "gateway=e3"),
        ("abb", {"groups": DOCS_GROUPS, "labels": {"node": "nnn"}}, "node=n"),
    ],
)
@virtual
async def test_engines_that_fail_together_are_one_page_also_when_they_return_one_by_one(
    models, settings, subject, fault
):
    async with site(*models, latency=1, **settings) as rig:
        await rig.pass_(40)
        engines = list(rig.sims.values())[:3]
        for sim in engines:
            sim.kill() if fault == "kill" else sim.engine.freeze()
        await rig.pass_(200)
        for sim in engines:
            sim.restart()
            await rig.pass_(150)
        assert told(rig) == [f"firing {subject}", f"resolved {subject}"]


@pytest.mark.parametrize("how", ["reload", "restart"])
@virtual
async def test_a_receiver_hears_only_its_own_alerts_wherever_it_stands_in_the_list(tmp_path, how):
    async with site("m", "m", labels={"team": "ab"}, receivers=[hook("a", team="a")], state_dir=tmp_path) as rig:
        await rig.pass_(15)
        await kill(rig, 0)
        rig.settings["receivers"].insert(0, hook("b", team="b"))
        await restart(rig) if how == "restart" else rig.reload()
        rig.sim.restart()
        await rig.pass_(45)
        assert (told(rig, "/a"), told(rig, "/b")) == (["firing e0", "resolved e0"], [])


# Restarts are invisible.


@virtual
async def test_a_restart_keeps_an_acknowledgement(tmp_path):
    async with site("m", "m", groups=BY_MODEL, state_dir=tmp_path, latency=1.5) as rig:
        await rig.pass_(15)
        await kill(rig, 0)
        await rig.acknowledge("model=m")
        await rig.pass_(5)
        sent = len(rig.pager.got)
        await restart(rig)
        assert len(rig.pager.got) == sent and rig.service.book.open["model=m"].acknowledged_at


@virtual
async def test_a_restart_does_not_page_for_the_gateway_of_a_dead_engine(tmp_path):
    async with site("m", gateway=True, state_dir=tmp_path) as rig:
        await rig.pass_(40)
        await kill(rig, 0, wait=120)
        await restart(rig, wait=400)
        assert told(rig) == ["firing e0"]


@virtual
async def test_a_dead_gateway_keeps_its_role_and_its_model_across_a_restart(tmp_path):
    async with site("m", gateway=True, state_dir=tmp_path) as rig:
        await rig.pass_(40)
        await kill(rig, 1)
        await restart(rig, wait=10)
        card = (await rig.web.get("/")).text.partition('<li class="card lead ')[2].partition("</li>")[0]
        assert card.startswith("dead") and "model=m" in card and "<b>gateway:</b> 0 of 1 serve" in card


@pytest.mark.parametrize("who", ["watchdog", "engine"])
@virtual
async def test_a_slow_engine_is_one_incident_across_a_restart(tmp_path, who):
    async with site("m", engine={"users": 4}, state_dir=tmp_path, latency=0) as rig:
        await rig.pass_(200)
        rig.sim.engine.slowdown = 5
        await rig.pass_(200)
        if who == "engine":
            rig.sim.restart()
            rig.sim.engine.slowdown = 5
        else:
            await restart(rig, wait=0)
        await rig.pass_(400)
        assert [(each.reason, each.closed_at) for each in rig.incidents] == [("slow", None)]
        rig.sim.restart()
        await rig.pass_(95)
        assert rig.incidents[0].recovered


@virtual
async def test_a_drained_target_stays_drained_across_a_restart(tmp_path):
    async with site("m", state_dir=tmp_path) as rig:
        await rig.pass_(15)
        await rig.web.post("/api/v1/drain")
        await kill(rig, 0)
        await restart(rig)
        assert (rig.verdict, told(rig)) == ("sleeping/draining", [])


@virtual
async def test_a_kill_just_as_the_page_is_sent_leaves_one_alert_that_is_resolved(tmp_path):
    arrived = asyncio.Event()

    async def take_it_and_say_nothing(post):
        arrived.set()
        await asyncio.Event().wait()

    async with site("m", state_dir=tmp_path) as rig:
        await rig.pass_(15)
        rig.pager.reply = take_it_and_say_nothing
        rig.sim.kill()
        await arrived.wait()
        await rig.kill()
        rig.pager.reply = None
        rig.sim.restart()
        await rig.start()
        await rig.pass_(60)
        assert len({post.body["groupKey"] for post in rig.pager.tried}) == 1
        assert rig.pager.got[-1].body["status"] == "resolved"


@virtual
async def test_an_upgrade_from_format_3_in_an_outage_pages_nobody_twice_and_resolves_each_page(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "watchdog.db")) as db:
        db.executescript((Path(__file__).parents[1] / "data/store-3.sql").read_text())
        stored = [json.loads(body) for (body,) in db.execute("SELECT body FROM records WHERE kind = 'incident'")]
    pagerduty = {"type": "pagerduty", "url": "127.0.0.1:1/pd", "routing_key": "key-1", "severities": ["critical"]}
    settings = {"receivers": [WEBHOOK, pagerduty, hook("late")], "groups": BY_MODEL, "state_dir": tmp_path}
    rig = site("qwen", "qwen", "llama", "phi", "gemma", **settings)
    rig.sims["e5"] = Simulator(router=Router([rig.sims["e2"]], lists="llama"))
    rig.settings["targets"].append({"name": "e5", "url": "http://e5:8000"})
    await asyncio.sleep(250)
    async with rig:
        rig.sims["e2"].engine.freeze()
        await kill(rig, 0, 1, wait=200)
        await restart(rig)
        assert (told(rig), rig.pager.at("/pd")) == ([], [])
        late = [each for each in told(rig, "/late") if not each.startswith("superseded")]  # it was down until now
        assert sorted(set(late)) == ["firing model=llama", "firing model=qwen", "resolved model=phi"]
        assert rig.service.book.open["model=qwen"].acknowledgement == "mine"
        assert [silence.comment for silence in rig.service.silences.active()] == ["new cards"]
        for record in stored:
            shown = (await rig.web.get(f"/api/v1/incidents/{record['id']}")).json()
            assert shown["severity"] == ("warning" if record["grouped"] else "critical")
            assert [event["text"] for event in shown["timeline"]][: len(record["timeline"])] == [
                event["text"] for event in record["timeline"]
            ]
        for name in ("e0", "e1", "e2"):
            rig.sims[name].restart()
        await rig.pass_(200)
        resolved = sorted((post.body["event_action"], post.body["dedup_key"][-16:]) for post in rig.pager.at("/pd"))
        assert resolved == [("resolve", "6128c025165c5af6"), ("resolve", "e76274fdcb7f0c92")]  # as 750b78b opened them
        assert not rig.service.book.open and not rig.service.problems()


# DNS.


@pytest.fixture
def addresses(monkeypatch):
    listed = ["e0", "e1"]

    def resolve(name, port, **_):
        if not listed:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET, 1, 6, "", (host, port)) for host in listed]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return listed


def found_by_dns():
    return site("m", "m", targets=[], discovery=[{"type": "dns", "name": "vllm.test"}])


@virtual
async def test_a_hung_engine_that_leaves_dns_pages_until_it_is_gone(addresses):
    async with found_by_dns() as rig:
        await rig.pass_(15)
        rig.sim.engine.freeze()
        await rig.pass_(20)
        addresses.remove("e0")
        await rig.pass_(300)
        assert told(rig) == ["firing e0:8000"]
        await kill(rig, 0, wait=80)
        assert told(rig) == ["firing e0:8000", "resolved e0:8000"]


@pytest.mark.parametrize(("leaves_after", "pages"), [(30, 0), (100, 2)])
@virtual
async def test_a_stopped_engine_pages_only_if_it_outstays_a_usual_ttl(addresses, leaves_after, pages):
    async with found_by_dns() as rig:
        await rig.pass_(15)
        await kill(rig, 0, 1, wait=leaves_after)
        addresses.clear()
        await rig.pass_(30)
        assert (len(told(rig)), rig.service.problems(), rig.service.targets.runners) == (pages, [], {})
