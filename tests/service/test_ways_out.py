"""The same planted secrets and words of a user, looked for on every route and at every receiver."""

import contextlib
import io
import json
import zipfile

import httpx
import pytest

from tests.logs.samples import line
from tests.rig import TOKEN, Rig
from tests.virtual_time import virtual
from vllm_watchdog.web import api, create_app, forms, pages

SECRETS = ("fake-one", "fake-two", "AKIAFAKEFAKEFAKEFAKE", "fake-three", "fake-four", "fake-five")
WORDS = "words of a user"
LOG = (
    "env: OPENAI_API_KEY=fake-one AWS_SECRET_ACCESS_KEY=fake-two AWS_ACCESS_KEY_ID=AKIAFAKEFAKEFAKEFAKE",
    "args: --api-key fake-three fake-four",
    "EngineCore encountered a fatal error.",
    f"ValueError: cannot parse '{WORDS}' from /data/input.json",
)
HOOKS = ("webhook", "slack", "wecom", "feishu", "dingtalk", "alertmanager")
RECEIVERS = [
    *({"type": kind, "url": f"http://127.0.0.1:1/{kind}"} for kind in HOOKS),
    {"type": "pagerduty", "url": "http://127.0.0.1:1/pagerduty", "routing_key": "routing"},
]


@contextlib.asynccontextmanager
async def crashed(folder, **settings):
    log = folder / "vllm.log"
    log.touch()
    target = {"log_file": log, "evidence": {"commands": [["echo", "HF_TOKEN=fake-five"]]}}
    async with Rig(target=target, receivers=RECEIVERS, state_dir=folder / "state", **settings) as rig:
        await rig.pass_(10)
        log.write_text("".join(line(0, text, level="ERROR") for text in LOG))
        rig.sim.kill()
        await rig.pass_(40)
        await rig.acknowledge("e0", "The log has password=fake-five in it.")
        await rig.web.post("/api/v1/silences", json={"match": {"a": "b"}, "duration": 60, "comment": LOG[0]})
        await rig.pass_(20)
        yield rig


async def read_every_route(rig, headers):
    """Return the text of each route. The routes come from the routers, so a new one is tested too."""
    routers = (*api.routers(rig.service), pages.routes(rig.service), forms.routes(rig.service))
    paths = [route.path for router in routers for route in router.routes if "GET" in route.methods]
    client = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(rig.service)), base_url="http://watchdog")
    texts = {}
    for path in paths:
        url = path.replace("{incident_id}", rig.incidents[0].id).replace("{name:path}", "e0")
        reply = await client.get(url + "?name=e0" * (path == "/target"), headers=headers)
        assert reply.status_code in (200, 303, 401, 503) and reply.headers["cache-control"] == "no-store", path
        texts[path] = reply.text
        if reply.headers.get("content-type") == "application/zip":
            bundle = zipfile.ZipFile(io.BytesIO(reply.content))
            texts[path] = "\n".join(bundle.read(name).decode() for name in bundle.namelist())
    assert len(texts) > 15
    return texts


def found_in(texts, planted):
    return [(where, each) for where, text in texts.items() for each in planted if each in text]


@pytest.mark.parametrize(
    ("listen", "headers"), [("127.0.0.1:9188", {}), ("0.0.0.0:9188", {"Authorization": f"Bearer {TOKEN}"})]
)
@virtual
async def test_a_trusted_caller_reads_the_log_but_no_secret(tmp_path, listen, headers):
    async with crashed(tmp_path, listen=listen) as rig:
        texts = await read_every_route(rig, headers)
    assert not found_in(texts, SECRETS)
    assert WORDS in texts["/api/v1/incidents/{incident_id}/evidence"] and WORDS in texts["/incidents/{incident_id}"]


@pytest.mark.parametrize("listen", ["0.0.0.0:9188", "[::]:9188", "10.0.0.5:9188"])
@virtual
async def test_beyond_loopback_a_stranger_gets_only_states_and_metrics(tmp_path, listen):
    async with crashed(tmp_path, listen=listen) as rig:
        texts = await read_every_route(rig, {"Authorization": "Bearer wrong", "X-Forwarded-For": "127.0.0.1"})
    assert not found_in(texts, [*SECRETS, WORDS, "ValueError", "input.json", "The log has"])
    assert json.loads(texts["/api/v1/targets"])["targets"][0]["state"] == "dead"
    assert 'state="dead"' in texts["/metrics"]


@virtual
async def test_no_receiver_gets_a_secret_or_a_users_words(tmp_path):
    async with crashed(tmp_path) as rig:
        texts = {f"{post.path} {number}": json.dumps(post.body) for number, post in enumerate(rig.pager.tried)}
    assert not found_in(texts, [*SECRETS, WORDS])
    told_the_path = {where.split("/")[1].split()[0] for where, _ in found_in(texts, ["/data/input.json"])}
    assert told_the_path == {receiver["type"] for receiver in RECEIVERS}
