"""Each sender against its service's contract."""

from dataclasses import replace

import httpx
import pytest
from pydantic import TypeAdapter

from tests.probes.test_bad_replies import private_ca, reply, server
from tests.real.parts import pager
from vllm_watchdog.alerts import Kind, Notice, Poster, Undelivered, senders
from vllm_watchdog.config.receivers import AnyReceiver
from vllm_watchdog.incidents import Incident

URL = "http://127.0.0.1:1/hook/0123456789abcdefghij"
HOSTILE = '<!channel> <at user_id="all">x</at> <@U1> @everyone [click](http://127.0.0.1/) &amp;'
BOTS = ("feishu", "dingtalk", "wecom")
TYPES = ("alertmanager", "webhook", "pagerduty", "slack", *BOTS)


def notice(kind="firing", name="qwen", summary="No progress for 30 s.", severity="critical"):
    incident = Incident(
        name, "http://gpu1:8000", {"team": "search"}, severity, 1000, 970, state="hung", reason="no_progress"
    )
    incident = replace(incident, summary=summary, cause="A card fell off the bus.", remedy="Reset it.", outcome="Over.")
    return Notice.about(incident, Kind(kind), incident.labels(severity), 1000, "http://dog:9188")


async def send(kind, *notices, **settings):
    settings |= {"routing_key": "routing-key"} if kind == "pagerduty" else {}
    poster = Poster()
    receiver = TypeAdapter(AnyReceiver).validate_python({"type": kind, "name": kind, "url": URL, **settings})
    try:
        await senders(receiver, poster, lambda: 1_700_000_000)[0].send(notices or [notice()])
    finally:
        await poster.close()


@pytest.fixture
def sent(respx_mock):
    route = respx_mock.post().respond(json={"errcode": 0})
    return lambda: httpx.Response(200, content=route.calls.last.request.content).json()


def text_of(body):
    text = body.get("text") or body["content"]["text"]
    return text if isinstance(text, str) else text["content"]


async def test_a_page_says_what_where_since_when_why_and_what_next(sent):
    page = notice()
    await send("wecom", page)
    assert text_of(sent()).splitlines() == [
        "CRITICAL: qwen is hung (no_progress)",
        "No progress for 30 s.",
        "Since: 1970-01-01 00:16:10 UTC (30 s ago)",
        "Where: http://gpu1:8000, team=search",
        "Likely cause: A card fell off the bus.",
        "Next: Reset it.",
        f"vllm-watchdog: http://dog:9188/incidents/{page.incident}",
    ]


# printf '' | openssl dgst -sha256 -hmac $'1700000000\nbot-secret' -binary | base64
async def test_feishu_signs_with_the_time_and_secret_as_the_key(sent):
    await send("feishu", secret="bot-secret")
    assert (sent()["timestamp"], sent()["sign"]) == ("1700000000", "9nxw44BYFqLId3YDAt3hLwRtcLlmdqIxMtemCu1LJXk=")


# printf '1700000000000\nbot-secret' | openssl dgst -sha256 -hmac bot-secret -binary | base64
async def test_dingtalk_signs_in_the_query_and_keeps_its_token(sent, respx_mock):
    await send("dingtalk", secret="bot-secret", url=f"{URL}?access_token=tok")
    query = dict(respx_mock.calls.last.request.url.params)
    assert query == {
        "access_token": "tok",
        "timestamp": "1700000000000",
        "sign": "xVkyrecoJZIGT1hyoVtzg0xXtqRyxPepI35pce7hzkk=",
    }


async def test_pagerduty_resolves_under_the_key_that_any_replica_would_use(sent):
    await send("pagerduty", notice(summary="x" * 2000))
    trigger = sent()
    await send("pagerduty", notice("resolved"))
    assert (trigger["event_action"], sent()["event_action"]) == ("trigger", "resolve")
    assert trigger["dedup_key"] == sent()["dedup_key"]
    assert (len(trigger["payload"]["summary"]), trigger["payload"]["severity"]) == (1024, "critical")
    await send("pagerduty", notice(severity="warning"))
    assert trigger["dedup_key"] != sent()["dedup_key"]


async def test_a_webhook_is_shaped_like_alertmanagers(sent):
    await send("webhook")
    (alert,) = sent()["alerts"]
    assert (sent()["version"], sent()["status"], alert["endsAt"]) == ("4", "firing", "0001-01-01T00:00:00Z")
    assert alert["labels"] == {"alertname": "VllmUnhealthy", "target": "qwen", "severity": "critical", "team": "search"}
    assert alert["annotations"].keys() >= {"state", "reason", "summary", "remedy"}


@pytest.mark.parametrize("path", ["", "/", "/api/v2/alerts", "/#/alerts"])
async def test_alertmanagers_url_as_people_paste_it(sent, respx_mock, path):
    await send("alertmanager", url=f"127.0.0.1:1/am{path}")
    assert respx_mock.calls.last.request.url.path == "/am/api/v2/alerts"


@pytest.mark.parametrize("kind", ["slack", *BOTS])
@pytest.mark.parametrize("many", [1, 12])
async def test_outside_text_cannot_ping_or_inject_markup(sent, kind, many):
    await send(kind, *(notice(name=f"{HOSTILE}{n}", summary=HOSTILE) for n in range(many)))
    text = text_of(sent())
    assert "channel" in text
    assert not any(piece in text for piece in ("<", ">", "@everyone"))
    assert sent().get("mrkdwn") is False if kind == "slack" else "](" not in text


async def test_wecom_is_cut_by_bytes_and_keeps_the_link(sent):
    page = notice(summary="显存不足" * 900)
    await send("wecom", page)
    assert len(text_of(sent()).encode()) <= 2048
    assert text_of(sent()).endswith(page.link)


@pytest.mark.parametrize(
    ("kind", "reply", "waits"),
    [
        ("feishu", {"code": 11232, "msg": "frequency limited"}, False),
        ("feishu", {"code": 19021, "msg": "sign match fail"}, False),
        ("dingtalk", {"errcode": 410100}, True),
        ("dingtalk", {"errcode": 310000}, False),
        ("wecom", {"errcode": 45009}, True),
        ("wecom", {"errcode": 93000}, False),
        ("wecom", "a captive portal", False),
    ],
)
async def test_an_error_inside_http_200_is_an_error(respx_mock, kind, reply, waits):
    respx_mock.post().respond(json=reply)
    with pytest.raises(Undelivered) as raised:
        await send(kind)
    assert bool(raised.value.wait) == waits


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("status", [429, 503, 400, 403, 404, 302])
async def test_every_status_but_success_is_a_failure_that_obeys_retry_after(respx_mock, kind, status):
    respx_mock.post().respond(status, headers={"Retry-After": "7"})
    with pytest.raises(Undelivered) as raised:
        await send(kind)
    assert raised.value.wait == 7


async def test_apprise_delivers_to_a_real_server():
    with pager() as hook:
        await send("apprise", url=hook.url.replace("http", "json"))
    assert hook.posts[0].body["title"] == "CRITICAL: qwen is hung (no_progress)"


async def test_apprise_keeps_within_its_services_limit_and_says_why_it_failed(monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 600)
    with pager() as hook:
        await send("apprise", *(notice(name=f"pod-{n}") for n in range(20)), url=hook.url.replace("http", "json"))
    assert 400 < len(hook.posts[0].body["title"] + hook.posts[0].body["message"]) <= 600
    with pytest.raises(Undelivered, match="onnection error"):
        await send("apprise", url="json://127.0.0.1:1")


async def test_receivers_honour_the_proxy_variables(monkeypatch):
    with pager() as proxy:
        for name, value in (("http_proxy", proxy.url), ("no_proxy", ""), ("NO_PROXY", "")):
            monkeypatch.setenv(name, value)
        await send("webhook")
    assert proxy.posts[0].path == URL


@pytest.mark.parametrize("status", [200, 400])
async def test_feishus_throttle_is_tried_again(respx_mock, status):
    respx_mock.post().respond(status, json={"code": 9499, "msg": "too many request"})
    with pytest.raises(Undelivered, match="too many request"):
        await send("feishu")


@pytest.mark.parametrize(("kind", "status"), [("webhook", 404), ("slack", 500), ("wecom", 200)])
@pytest.mark.parametrize("path", ["hook/s3cr3t", "s3cr3t/in", "send?key=s3cr3t", "hook/s3%63r3t"])
async def test_a_short_token_that_the_receiver_echoes_is_not_shown(respx_mock, kind, status, path):
    respx_mock.post().respond(status, json={"errcode": 1, "errmsg": f"Cannot POST /{path}: who is s3cr3t?"})
    with pytest.raises(Undelivered, match="Cannot POST") as failure:
        await send(kind, url=f"http://127.0.0.1:1/{path}")
    assert "s3" not in str(failure.value)


async def test_a_private_ca_is_trusted_for_the_receiver_that_names_it(tmp_path):
    (context, certificate), poster = private_ca(tmp_path), Poster()
    async with server(reply(b""), ssl=context) as (url, heard):
        await poster.request("POST", f"https://{url}", certificate)
        with pytest.raises(Undelivered, match="CERTIFICATE"):
            await poster.request("POST", f"https://{url}")
        await poster.close()
    assert len(heard) == 1
