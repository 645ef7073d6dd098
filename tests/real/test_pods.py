"""Pod status, logs, evictions and groups, on a real API server with the chart's account.

No kubelet or controller runs. The tests set each pod's status and each budget's, and a small server gives the API
server the logs that it would ask a kubelet for.
"""

import contextlib
import json
import re
import signal
import ssl
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from .parts import alertmanager, alerts, pager, watchdog
from .programs import ROOT, eventually, free_port, get
from .test_deploy import simulated
from .test_kubernetes import installed_config

QUICK = {"interval": "500ms", "stall_after": "1s", "hung_after": "3s", "resolve_after": "1s"}
CRASH = (
    "INFO 01-15 08:00:00 [logger.py:43] Received request c-1: prompt: 'my diagnosis', params: P(n=1)\n"
    "ERROR 01-15 08:00:09 [core.py:700] EngineCore failed to start.\n"
    "ERROR 01-15 08:00:09 [core.py:700] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
)
WAITING = "INFO 01-15 08:00:20 [shm_broadcast.py:1] No available shared memory broadcast block found in 60 seconds.\n"


@pytest.fixture(scope="module", autouse=True)
def kubelet(cluster):
    class Logs(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((CRASH if "previous=true" in self.path else WAITING).encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.ca_file, cluster.ca_file.with_suffix(".key"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Logs) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "status": status})
        yield
        server.shutdown()


def settings(cluster, namespace, folder, values, **more):
    cluster.install(namespace, values)
    config = installed_config(cluster, namespace)
    config["discovery"][0] |= cluster.access(namespace, folder / "token")
    return config | more


def start(cluster, namespace, name, port, **options):
    cluster.start_pod(namespace, name, ports=[{"name": "http", "containerPort": port}], **options)


def container(state, restarts, **ended):
    own = {"name": "vllm", "image": "vllm", "imageID": "", "ready": False, "restartCount": restarts, "state": state}
    return [own | ({"lastState": {"terminated": ended}} if ended else {})]


def port_of(engine):
    return int(engine.url.rpartition(":")[2])


def states(dog):
    return [target["state"] for target in dog.targets()]


@pytest.mark.parametrize("logs", [True, False])
def test_each_failure_of_a_pod_pages_in_30_seconds_with_its_reason(cluster, namespace, tmp_path, logs):
    with pager() as hook, simulated("busy", tmp_path) as killed, simulated("busy", tmp_path) as evicted:
        ports = {"oom": port_of(killed), "evicted": port_of(evicted), "new": free_port(), "loading": free_port()}
        for name, port in ports.items():
            start(cluster, namespace, name, port)
        start(cluster, namespace, "was-ready", free_port(), readinessProbe={"tcpSocket": {"port": 1}})
        ready = {"type": "Ready", "status": "False", "lastTransitionTime": "2026-01-01T01:00:00Z"}
        cluster.set_status(namespace, "was-ready", startTime="2026-01-01T00:00:00Z", conditions=[ready])
        config = settings(cluster, namespace, tmp_path, {"rbac": {"logs": logs}}, groups=[])
        with watchdog(tmp_path, config | {"receivers": [{"type": "webhook", "url": hook.url}]}) as dog:
            eventually(lambda: states(dog).count("healthy") == 2, 30, "two that serve")
            began = time.monotonic()
            killed.process.kill()
            again = container({"running": {}}, 1, reason="OOMKilled", exitCode=137)
            cluster.set_status(namespace, "oom", containerStatuses=again)
            looping = container({"waiting": {"reason": "CrashLoopBackOff"}}, 3, reason="Error", exitCode=1)
            cluster.set_status(namespace, "new", containerStatuses=looping)
            gone = container({"terminated": {"exitCode": 137}}, 0)
            why = {"reason": "Evicted", "message": "The node was low on resource: memory."}
            cluster.set_status(namespace, "evicted", phase="Failed", containerStatuses=gone, **why)
            cluster.kubectl("-n", namespace, "delete", "pod", "evicted", "--wait=false")
            eventually(lambda: len(alerts(hook.posts)) == 4, 30, "four pages")
            warnings = {target["labels"]["pod"]: target["warnings"] for target in dog.targets()}
    pages = {page.labels["pod"]: page for page in alerts(hook.posts)}
    print("MEASURED", {name: round(page.at - began, 1) for name, page in pages.items()})
    notes = {name: page.annotations for name, page in pages.items()}
    assert {name: note["reason"] for name, note in notes.items()} == {
        "oom": "unreachable",
        "evicted": "unreachable",
        "new": "crash_loop",
        "was-ready": "unreachable",
    }
    assert "OOMKilled, exit code 137, on node node" in notes["oom"]["cause"]
    assert "Evicted, exit code 137, on node node. The node was low" in notes["evicted"]["summary"]
    assert "Error, exit code 1, on node node" in notes["new"]["summary"]
    assert ("CUDA out of memory" in notes["new"].get("cause", "")) == logs
    assert ("pods/log" in "".join(warnings["new"])) != logs
    assert "my diagnosis" not in json.dumps([post.body for post in hook.posts])


def test_two_replicas_make_one_page_and_evict_one_pod_at_a_time_within_the_budget(cluster, namespace, tmp_path):
    def leaving():
        pods = cluster.get(namespace, "pods")["items"]
        return sorted(pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"])

    def allow(disruptions):
        status = {"disruptionsAllowed": disruptions, "observedGeneration": 1, "currentHealthy": 5, "desiredHealthy": 1}
        patch = json.dumps({"status": status | {"expectedPods": 5}})
        cluster.kubectl("-n", namespace, "patch", "pdb", "vllm", "--subresource=status", "--type=merge", "-p", patch)

    def notes(dog):
        incidents = get(f"{dog.url}/api/v1/incidents").json()["incidents"]
        return " ".join(
            f"{event['text']} {incident['cause']}" for incident in incidents for event in incident["timeline"]
        )

    def holder():
        (lease,) = cluster.get(namespace, "leases")["items"]
        return lease["spec"]["holderIdentity"]

    documented = re.search(r"(?s)```yaml\n(route:.*?)```", (ROOT / "docs/groups.md").read_text())[1]
    defaults = QUICK | {"restart": {"evict": True, "after": "3s"}}
    values = {"rbac": {"evict": True}, "discovery": {"defaults": defaults}}
    values["config"] = {"groups": [{"by": ["model"], "page_when": 2}]}
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": "vllm"}}}
    about = {"name": "vllm", "namespace": namespace}
    cluster.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": about, "spec": spec})
    allow(0)
    with contextlib.ExitStack() as stack:
        hook = stack.enter_context(pager())
        manager = stack.enter_context(alertmanager(tmp_path, hook.url, route=yaml.safe_load(documented)["route"]))
        sound, frozen = (stack.enter_context(simulated("busy", tmp_path)) for _ in range(2))
        for number in range(5):
            start(cluster, namespace, f"m-{number}", port_of(frozen if number < 2 else sound), owner="m")
            cluster.set_status(namespace, f"m-{number}", conditions=[{"type": "Ready", "status": "True"}])
        config = settings(
            cluster, namespace, tmp_path, values, receivers=[{"type": "alertmanager", "urls": manager.url}]
        )
        config["discovery"][0]["defaults"]["one_witness_hung_after"] = "5s"
        dogs = []
        for name in "ab":
            (tmp_path / name).mkdir()
            dogs.append(stack.enter_context(watchdog(tmp_path / name, config)))
            eventually(lambda: states(dogs[-1]) == ["healthy"] * 5, 30, "five that serve")
        leader, follower = dogs
        first_holder = holder()

        frozen.process.send_signal(signal.SIGSTOP)
        eventually(lambda: "disruption budget" in notes(leader), 40, "a refused eviction")
        eventually(lambda: "does not hold the lease" in notes(follower), 10)
        assert not leaving() and "shared memory" in notes(leader)
        assert notes(leader).index("Evidence saved") < notes(leader).index("Evicting")
        allow(3)
        eventually(leaving, 45, "an eviction")
        time.sleep(4)

        leader.process.kill()
        eventually(lambda: holder() != first_holder, 30, "the other replica to take the lease")
        eventually(lambda: "until the last replica of the workload" in notes(follower), 10, "the budget to carry over")
        assert len(leaving()) == 1
        start(cluster, namespace, "m-5", port_of(sound), owner="m")
        follower_waits = "Waiting out the cooldown" in notes(follower)
        eventually(lambda: leaving() == ["m-0", "m-1"], 30, "the second eviction, once a replacement serves")
    assert follower_waits
    (page,) = alerts(hook.posts, path="/pager")
    assert (page.labels["alertname"], page.labels["model"], page.labels["node"]) == (
        "VllmGroupUnhealthy",
        "sim",
        "node",
    )
    chatted = {
        alert["labels"]["severity"] for post in hook.posts if post.path == "/chat" for alert in post.body["alerts"]
    }
    assert chatted == {"warning"}


def test_a_model_whose_prefill_pods_all_hang_pages_once_though_its_decode_pods_are_well(cluster, namespace, tmp_path):
    with contextlib.ExitStack() as stack:
        hook = stack.enter_context(pager())
        engines = {role: stack.enter_context(simulated("busy", tmp_path)) for role in ("prefill", "decode")}
        for role, number in (("prefill", 2), ("decode", 4)):
            for place in range(number):
                start(cluster, namespace, f"{role}-{place}", port_of(engines[role]), labels={"llm-d.ai/role": role})
        more = {"receivers": [{"type": "webhook", "url": hook.url}], "groups": [{"by": "model"}]}
        config = settings(cluster, namespace, tmp_path, {}, **more, defaults=QUICK | {"one_witness_hung_after": "5s"})
        dog = stack.enter_context(watchdog(tmp_path, config))
        eventually(lambda: states(dog) == ["healthy"] * 6, 30, "six that serve")
        engines["prefill"].process.send_signal(signal.SIGSTOP)
        stack.callback(engines["prefill"].process.send_signal, signal.SIGCONT)
        eventually(lambda: len(alerts(hook.posts, severities=["warning"])) == 2, 40, "both warnings")
        time.sleep(3)
    (page,) = alerts(hook.posts)
    assert "of 2 prefill replicas out" in page.annotations["summary"]


def test_a_worker_that_loops_is_named_in_its_leaders_page_with_the_cause_in_its_log(cluster, namespace, tmp_path):
    def of_the_set(index):
        labels = {"name": "qwen", "group-index": "0", "worker-index": str(index)}
        return {f"leaderworkerset.sigs.k8s.io/{key}": value for key, value in labels.items()}

    with pager() as hook, simulated("busy", tmp_path) as head:
        start(cluster, namespace, "qwen-0", port_of(head), labels=of_the_set(0))
        cluster.start_pod(namespace, "qwen-0-1", labels=of_the_set(1), args=["--headless"])
        config = settings(cluster, namespace, tmp_path, {}, receivers=[{"type": "webhook", "url": hook.url}])
        with watchdog(tmp_path, config) as dog:
            eventually(lambda: states(dog) == ["healthy"], 30, "the leader alone")
            looping = container({"waiting": {"reason": "CrashLoopBackOff"}}, 3, reason="Error", exitCode=1)
            cluster.set_status(namespace, "qwen-0-1", containerStatuses=looping)
            head.process.kill()
            (page,) = eventually(lambda: alerts(hook.posts), 30, "the page")
    assert page.labels["model"] == "sim" and "out of memory" in page.annotations["cause"]
    assert f"The worker {namespace}/qwen-0-1 is in CrashLoopBackOff" in page.annotations["summary"]
