"""Queues, storms, silences and the heartbeat, through the whole service."""

import asyncio
from itertools import pairwise

import httpx
import pytest

from tests.rig import WEBHOOK, Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.config.receivers import Maintenance
from vllm_watchdog.incidents import Silences
from vllm_watchdog.records import MemoryRecords
from vllm_watchdog.simulator import Simulator


def receiver(kind, **settings):
    return {"type": kind, "url": f"http://127.0.0.1:1/{kind}", **settings}


async def outage(rig, seconds=20):
    await rig.pass_(5)
    for sim in rig.sims.values():
        sim.kill()
    await rig.pass_(seconds)


async def recovery(rig):
    for sim in rig.sims.values():
        sim.restart()
    await rig.pass_(50)


@virtual
async def test_a_receiver_that_is_down_delays_nobody_and_catches_up_in_order():
    async def hook_hangs(post):
        if post.path == "/hook":
            await asyncio.Event().wait()

    async with Rig(receivers=[WEBHOOK, receiver("slack")]) as rig:
        rig.pager.reply = hook_hangs
        await outage(rig)
        assert len(rig.pager.at("/slack")) == 1
        await recovery(rig)
        assert "no reply" in (await rig.web.get("/api/v1/status")).json()["receivers"][0]["last_error"]
        assert 'delivery_failing{receiver="webhook"} 1' in (await rig.web.get("/metrics")).text
        rig.pager.reply = None
        await rig.pass_(45)
        assert [post.body["status"] for post in rig.pager.at("/hook")] == ["firing", "resolved"]
        assert not rig.service.problems()


@virtual
async def test_retry_after_is_obeyed():
    async def throttle(post):
        return httpx.Response(429, headers={"Retry-After": "45"}) if len(rig.pager.tried) == 1 else None

    async with Rig() as rig:
        rig.pager.reply = throttle
        await outage(rig, 100)
        first, second = rig.pager.tried
        assert second.at - first.at == pytest.approx(45, abs=0.1)


@virtual
async def test_a_page_refused_again_and_again_is_recorded_once_and_sent_once_the_receiver_is_mended():
    async def refuse(post):
        return httpx.Response(404) if post.path == "/slack" else None

    async with Rig(receivers=[receiver("slack")]) as rig:
        rig.pager.reply = refuse
        await outage(rig, 100)
        assert max(b.at - a.at for a, b in pairwise(rig.pager.tried)) < 60 and now() - rig.pager.tried[-1].at < 60
        deliveries = [event.text for event in rig.incidents[0].timeline if event.kind == "delivery"]
        assert deliveries == ["slack: firing failed (HTTP 404); retrying"]
        rig.settings["receivers"] = [receiver("slack", url="http://127.0.0.1:1/mended")]
        rig.service.apply(rig.loaded())
        await rig.pass_(10)
        assert len(rig.pager.at("/mended")) == 1


@pytest.mark.parametrize("interval", [2, 5])
@virtual
async def test_forty_engines_lost_at_once_are_at_most_three_messages(interval):
    receivers = [receiver("dingtalk"), receiver("pagerduty", routing_key="abcd")]
    async with Rig(*(Simulator() for _ in range(40)), receivers=receivers, target={"interval": interval}) as rig:
        await rig.pass_(5)
        await outage(rig, 60)
        await recovery(rig)
        await rig.pass_(20)
        messages = [post.body["text"]["content"] for post in rig.pager.at("/dingtalk")]
        assert len(messages) <= 3
        assert "40 vLLM targets" in messages[0] and "network" in messages[0]
        events = rig.pager.at("/pagerduty")
        assert len(events) == 80
        assert min(b.at - a.at for a, b in pairwise(events)) >= 0.5


@virtual
async def test_routing_by_severity_and_labels():
    receivers = [
        receiver("slack", severities=["warning"]),
        receiver("wecom", match={"team": "se*"}),
        receiver("feishu", match={"team": "ads"}),
    ]
    async with Rig(receivers=receivers, target={"labels": {"team": "search"}}) as rig:
        await outage(rig)
        await recovery(rig)
        assert [post.path for post in rig.pager.got] == ["/wecom", "/wecom"]


@virtual
async def test_an_update_when_it_worsens_reminders_while_it_lasts_and_a_resolve_with_the_duration():
    async with Rig(remind_every="5m") as rig:
        await rig.pass_(5)
        rig.sim.engine.freeze()
        await rig.pass_(55)
        await outage(rig, 640)
        await recovery(rig)
        assert [post.body["notification_reason"] for post in rig.pager.got] == [
            "firing",
            "update",
            "reminder",
            "reminder",
            "resolved",
        ]
        assert len({post.body["groupKey"] for post in rig.pager.got}) == 1
        assert "Recovered after 12 min" in rig.pager.got[-1].body["commonAnnotations"]["summary"]


@virtual
async def test_alertmanager_peers_are_each_refreshed_even_under_a_silence():
    async with Rig(receivers=[{"type": "alertmanager", "urls": ["127.0.0.1:1/a", "127.0.0.1:1/b"]}]) as rig:
        await outage(rig)
        rig.service.silences.add({"target": "*"}, 3600, "")
        await rig.pass_(200)
        for peer in "ab":
            times = [post.at for post in rig.pager.at(f"/{peer}/api/v2/alerts")]
            assert max(b - a for a, b in pairwise([*times, now()])) < 32


@virtual
async def test_an_incident_that_outlasts_its_silence_then_pages(tmp_path):
    async with Rig(state_dir=tmp_path) as rig:
        assert (
            await rig.web.post("/api/v1/silences", json={"match": {"target": "e*"}, "duration": "2m"})
        ).status_code == 201
        await outage(rig, 50)
        await rig.stop()
        await rig.start()
        await rig.pass_(60)
        assert rig.incidents and not rig.pager.got
        await rig.pass_(10)
        assert len(rig.pager.alerts()) == 1


@virtual
async def test_an_incident_within_a_maintenance_window_is_never_heard_of():
    async with Rig(maintenance=[{"cron": "0 16 * * 5", "duration": "1h", "timezone": "Asia/Shanghai"}]) as rig:
        await outage(rig)
        await recovery(rig)
        assert rig.incidents[0].closed_at and not rig.pager.got


SUNDAY_3_UTC = 1_800_154_800  # 2027-01-17


@pytest.mark.parametrize(
    ("cron", "zone", "offset", "inside"),
    [
        ("0 3 * * 0", "UTC", 0, True),
        ("0 3 * * 7", "UTC", 3599, True),
        ("0 3 * * sun", "UTC", 3600, False),
        ("0 3 * * sun", "UTC", -1, False),
        ("0 3 * * 1-6", "UTC", 0, False),
        ("0 22 * * sat", "America/New_York", 60, True),
        ("0 3 * * sat-sun", "UTC", 0, True),
        ("0 3 * * Sunday", "UTC", 0, True),
        ("0 3 17 * mon", "UTC", 0, True),
    ],
)
def test_windows_mean_what_they_do_in_a_crontab(cron, zone, offset, inside):
    silences = Silences(MemoryRecords(), lambda: SUNDAY_3_UTC + offset)
    silences.set_windows([Maintenance(cron=cron, duration="1h", timezone=zone)])
    assert bool(silences.covering({})) == inside


@virtual
async def test_the_heartbeat_and_healthz_stop_when_the_probes_do():
    async with Rig(heartbeat={"url": "http://127.0.0.1:1/ping", "interval": 20}) as rig:
        await outage(rig, 100)
        assert (len(rig.pager.at("/ping")), await rig.code("/healthz")) == (6, 200)
        rig.runner.sources.stop()
        await rig.pass_(60)
        pings = len(rig.pager.at("/ping"))
        await rig.pass_(100)
        assert (len(rig.pager.at("/ping")), await rig.code("/healthz")) == (pings, 503)


@virtual
async def test_draining_closes_the_incident_and_pages_no_more():
    async with Rig() as rig:
        await outage(rig)
        await rig.web.post("/api/v1/drain")
        await rig.pass_(120)
        assert [post.body["status"] for post in rig.pager.got] == ["firing", "resolved"]
        assert (rig.verdict, await rig.code("/ready"), await rig.code("/live")) == ("sleeping/draining", 503, 200)
        await recovery(rig)
        assert rig.verdict == "healthy/idle"


def pagerduty_events(rig):
    return [(post.body["routing_key"], post.body["event_action"]) for post in rig.pager.at("/pagerduty")]


@virtual
async def test_what_ended_before_it_was_sent_wakes_nobody():
    async def down(post):
        return httpx.Response(503)

    async with Rig(receivers=[receiver("pagerduty", routing_key="key-1")]) as rig:
        rig.pager.reply = down
        await outage(rig)
        await recovery(rig)
        rig.pager.reply = None
        await rig.pass_(40)
        assert pagerduty_events(rig) == [("key-1", "resolve")]


@virtual
async def test_pagerduty_gets_no_update_and_a_changed_key_leaves_nothing_open_unsaid(tmp_path):
    async with Rig(receivers=[receiver("pagerduty", routing_key="key-1")], state_dir=tmp_path) as rig:
        rig.sim.engine.freeze()
        await rig.pass_(50)
        await outage(rig)
        rig.settings["receivers"][0]["routing_key"] = "key-2"
        rig.service.apply(rig.loaded())
        await rig.pass_(5)
        assert pagerduty_events(rig) == [("key-1", "trigger"), ("key-1", "resolve"), ("key-2", "trigger")]
        await rig.stop()
        rig.settings["receivers"][0]["routing_key"] = "key-3"
        await rig.start()
        await rig.pass_(5)
        assert pagerduty_events(rig)[3:] == [("key-3", "trigger")]
        assert any("by hand" in event.text for event in rig.incidents[0].timeline)


@pytest.mark.parametrize(("place", "followed"), [("/moved", True), ("http://127.0.0.2:1/moved", False)])
@pytest.mark.parametrize("status", [307, 308])
@virtual
async def test_a_redirect_is_followed_only_within_its_server(status, place, followed):
    async def moved(post):
        return httpx.Response(status, headers={"Location": place}) if post.path == "/hook" else None

    async with Rig() as rig:
        rig.pager.reply = moved
        await outage(rig)
        assert [post.body["status"] for post in rig.pager.at("/moved")] == ["firing"] * followed
        assert ("not followed" in rig.incidents[0].last("delivery")) != followed
