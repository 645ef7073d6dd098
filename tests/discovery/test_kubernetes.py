import asyncio
import json

import certifi
import httpx
import pytest

SERVER = "https://127.0.0.1:6443"


def pod(name, ip="10.0.0.1", version="1", phase="Running", **about):
    return {
        "metadata": {"name": name, "namespace": "ml", "resourceVersion": version, **about},
        "status": {"phase": phase, "podIP": ip, "conditions": [{"type": "Ready", "status": "False"}]},
    }


def listing(*pods, version="1", after=""):
    return httpx.Response(200, json={"metadata": {"resourceVersion": version, "continue": after}, "items": pods})


def stream(*events):
    lines = (json.dumps({"type": kind, "object": subject}, ensure_ascii=False) + "\n" for kind, subject in events)
    body = "".join(lines).encode()

    async def chunks():
        for start in range(0, len(body), 70):
            yield body[start : start + 70]

    return httpx.Response(200, content=chunks())


@pytest.fixture
def token(tmp_path):
    (tmp_path / "namespace").write_text("ml\n")
    (tmp_path / "token").write_text("first-token\n")
    return tmp_path / "token"


@pytest.fixture
def cluster(discover, respx_mock, token, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "6443")

    def start(*replies, url=f"{SERVER}/api/v1/namespaces/ml/pods", **block):
        respx_mock.get(url, params__contains={"labelSelector": "app=vllm"}).mock(side_effect=replies)
        return discover(type="kubernetes", selector="app=vllm", token_file=token, ca_file=certifi.where(), **block)

    return start


def asked(respx_mock, key):
    return [call.request.url.params.get(key) for call in respx_mock.calls]


async def test_pods_that_run_are_targets_ready_or_not(cluster, respx_mock):
    labels = {"app.kubernetes.io/name": "qwen", "pod": "other", "severity": "none", "unasked": "x"}
    gone = [pod("done", phase="Succeeded"), pod("evicted", phase="Failed"), pod("leaving", deletionTimestamp="now")]
    watched = cluster(
        listing(pod("a", labels=labels), pod("unscheduled", ip=None), after="page-2"),
        listing(*gone, pod("b", "fd00::2", phase="Pending")),
        stream(),
        pod_labels=["app.kubernetes.io/name", "pod", "severity", "absent"],
        port=81,
    )
    first, second = (await watched.step()).targets
    assert watched.changes == [["ml/a", "ml/b"]]
    assert (first.url, second.url) == ("http://10.0.0.1:81", "http://[fd00::2]:81")
    assert first.labels == {"app_kubernetes_io_name": "qwen", "namespace": "ml", "pod": "a"}
    assert asked(respx_mock, "continue") == ["", "page-2", None]


async def test_events_apply_at_once_and_the_watch_resumes(cluster, respx_mock, token):
    events = stream(
        ("ADDED", pod("b", ip=None)),
        ("MODIFIED", pod("b", annotations={"note": "a\x85b"})),
        ("MODIFIED", pod("b")),
        ("MODIFIED", pod("a", deletionTimestamp="now")),
        ("DELETED", pod("a")),
        ("DELETED", pod("b")),
        ("BOOKMARK", {"metadata": {"resourceVersion": "9"}}),
    )
    watched = cluster(listing(pod("a"), version="3"), events, stream())
    await watched.step()
    token.write_text("second-token")
    assert (await watched.step()).failures == 0
    assert watched.changes == [["ml/a"], ["ml/a", "ml/b"], ["ml/b"], []]
    assert asked(respx_mock, "resourceVersion") == [None, "3", "9"]
    sent = [call.request.headers["Authorization"] for call in respx_mock.calls]
    assert sent == ["Bearer first-token", "Bearer first-token", "Bearer second-token"]


@pytest.mark.parametrize("gone", [lambda: httpx.Response(410), lambda: stream(("ERROR", {"code": 410}))])
async def test_410_lists_again_and_is_no_failure(cluster, respx_mock, gone):
    watched = cluster(listing(pod("a")), gone(), listing(pod("b"), version="7"), stream())
    await watched.step()
    assert (await watched.step()).failures == 0
    assert watched.changes == [["ml/a"], ["ml/b"]]
    assert asked(respx_mock, "resourceVersion")[-1] == "7"


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (httpx.Response(403, json={"message": "first-token may not"}), "the API server answers 403: *** may not"),
        (httpx.Response(502, text="<html>"), "the API server answers 502: Bad Gateway"),
        (httpx.ReadTimeout(""), "ReadTimeout"),
    ],
)
async def test_a_broken_watch_keeps_the_list_and_resumes(cluster, reply, error):
    watched = cluster(listing(pod("a")), reply, stream())
    assert (await watched.step()).error == error
    assert (await watched.step()).error == ""
    assert watched.changes == [["ml/a"]]


@pytest.mark.parametrize("text", ["<html>", "[]", "{}", '{"type": "ERROR", "object": {"code": 500}}'])
async def test_a_malformed_reply_keeps_the_list_until_a_whole_new_one(cluster, text):
    bad = [httpx.Response(200, text=text) for _ in range(2)]
    watched = cluster(listing(pod("a")), bad[0], listing(pod("b"), after="2"), bad[1], listing(pod("c")), stream())
    assert [bool((await watched.step()).error) for _ in range(3)] == [True, True, False]
    assert watched.changes == [["ml/a"], ["ml/c"]]


async def test_every_namespace(cluster):
    watched = cluster(
        listing(pod("a"), pod("a", namespace="lab")), stream(), url=f"{SERVER}/api/v1/pods", namespace="*"
    )
    await watched.step()
    assert watched.names == ["ml/a", "lab/a"]


async def test_plain_http_gets_no_token_unless_one_is_named(discover, respx_mock):
    respx_mock.get("http://127.0.0.1:8001/api/v1/pods").mock(side_effect=[listing(), stream()])
    source = await discover(type="kubernetes", selector="a", namespace="*", api_server="127.0.0.1:8001").step()
    assert source.targets == []
    assert "Authorization" not in respx_mock.calls.last.request.headers


@pytest.mark.parametrize(
    ("block", "mend"),
    [
        ({}, "set api_server"),
        ({"api_server": SERVER}, "set namespace"),
        ({"api_server": SERVER, "namespace": "ml"}, "ca_file: cannot load certificates"),
        ({"api_server": SERVER, "namespace": "ml", "ca_file": certifi.where()}, "cannot read the token_file"),
    ],
)
async def test_outside_a_cluster_the_error_names_the_setting(discover, monkeypatch, tmp_path, block, mend):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    missing = {"token_file": tmp_path / "token", "ca_file": tmp_path / "ca.crt"}
    source = await discover(type="kubernetes", selector="app=vllm", **missing | block).step()
    assert source.targets is None
    assert mend in source.error


@pytest.mark.parametrize(
    ("labels", "role"),
    [
        ({"llm-d.ai/role": "prefill"}, "prefill"),
        ({"llm-d.ai/role": "prefill-decode", "model": "qwen-decode"}, None),
        ({"model": "llama-decode"}, "decode"),
        ({"component": "prefill"}, "prefill"),
        ({"role": "leader", "leaderworkerset.sigs.k8s.io/name": "r1-prefill-main"}, "prefill"),
        ({"model": "decoder-7b"}, None),
    ],
)
async def test_a_role_is_taken_from_the_labels_that_others_set(cluster, labels, role):
    source = await cluster(listing(pod("a", labels=labels)), stream()).step()
    assert source.targets[0].labels.get("role") == role


@pytest.mark.parametrize(
    ("arguments", "own_target"),
    [(["--headless"], False), (["ray", "start"], False), (["--data-parallel-hybrid-lb"], True)],
)
async def test_a_worker_belongs_to_its_leader_unless_it_takes_requests(cluster, arguments, own_target):
    def member(name, index):
        labels = {"name": "qwen", "group-index": "0", "worker-index": index}
        found = pod(name, labels={f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in labels.items()})
        return found | {"spec": {"containers": [{"name": "vllm", "args": arguments}]}}

    stepped = cluster(
        listing(member("qwen-0-1", "1"), member("qwen-0", "0")), stream(("DELETED", member("qwen-0-1", "1")))
    )
    source = await stepped.step()
    assert ["ml/qwen-0-1" in names for names in stepped.changes[:1]] == [own_target]
    assert [w.status.reason for w in source.pods["ml/qwen-0"].workers] == ["its pod was deleted"] * (not own_target)


async def test_a_watch_that_is_doubted_gives_way_to_a_new_listing(cluster):
    async def stale():
        doubted.append(stepped.source.list_again())
        await asyncio.Event().wait()
        yield b""

    doubted = []
    stepped = cluster(listing(pod("a")), httpx.Response(200, content=stale()), stream(), listing(version="2"), stream())
    source = await stepped.step()
    assert stepped.names == ["ml/a"] and source.listed < doubted[0]
    await stepped.step()
    assert stepped.names == [] and source.listed == doubted[0] and not source.error
