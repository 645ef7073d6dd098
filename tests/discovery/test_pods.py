"""What a pod's status says, and what the judge makes of it."""

import time

import pytest

from tests.rig import Rig
from tests.virtual_time import virtual
from vllm_watchdog.discovery.pod_spec import serving_container
from vllm_watchdog.discovery.pods import read_pod, workload
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.text import rfc3339

LOOPING = {"waiting": {"reason": "CrashLoopBackOff"}}
OOM = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}


def pod(state=None, restarts=0, last=None, probe=False, key="containerStatuses", **status):
    own = {"name": "vllm", "state": state or {"running": {}}, "restartCount": restarts, "lastState": last or {}}
    spec = {"nodeName": "gpu-1", "containers": [{"name": "vllm"} | ({"readinessProbe": {}} if probe else {})]}
    return read_pod(
        {"metadata": {"name": "a", "namespace": "ml"}, "spec": spec, "status": {key: [own], **status}}, "vllm", 1800
    )


@pytest.mark.parametrize(
    ("wanted", "ports", "found"),
    [
        (None, {}, ("vllm", 8000)),
        (None, {"proxy": ("http", 80), "vllm": ("http", 8080)}, ("vllm", 8080)),
        (None, {"proxy": ("http", 80), "server": ("other", 8000)}, ("server", 8000)),
        ("openai", {"server": ("openai", 5000)}, ("server", 5000)),
        ("openai", {"vllm": ("http", 8000)}, ("vllm", None)),
        (81, {"vllm": ("http", 8000)}, ("vllm", 81)),
    ],
)
def test_the_port_is_found_by_number_or_name(wanted, ports, found):
    listed = [{"name": name, "ports": [{"name": port, "containerPort": n}]} for name, (port, n) in ports.items()]
    assert serving_container({"spec": {"containers": listed or [{"name": "vllm"}]}}, wanted) == found


@pytest.mark.parametrize("labels", [{}, {"pod-template-hash": "5d4f8c7b9"}])
def test_the_replica_sets_of_a_deployment_are_one_workload(labels):
    owners = [{"kind": "ReplicaSet", "name": "qwen-32b-5d4f8c7b9", "controller": True}]
    assert (
        workload({"metadata": {"namespace": "ml", "labels": labels, "ownerReferences": owners}})
        == "ml/Deployment/qwen-32b"
    )


@pytest.mark.parametrize(
    ("probe", "ready", "started", "changed", "served"),
    [
        (True, "True", 60, 10, True),
        (True, "False", 600, 598, False),
        (True, "False", 600, 60, True),
        (False, "True", 600, 598, False),
        (False, "True", 4000, 3998, True),
        (False, "False", 600, 60, False),
    ],
)
def test_ready_means_served_behind_a_probe_or_after_the_longest_load(probe, ready, started, changed, served):
    conditions = [{"type": "Ready", "status": ready, "lastTransitionTime": rfc3339(time.time() - changed)}]
    assert pod(probe=probe, conditions=conditions, startTime=rfc3339(time.time() - started)).status.served == served


@pytest.mark.parametrize(
    ("serves", "status", "reason", "words"),
    [
        (False, pod(LOOPING, 3, OOM), "crash_loop", "after 3 restarts: OOMKilled, exit code 137, on node gpu-1"),
        (False, pod(LOOPING, 3, key="initContainerStatuses"), "crash_loop", "on node gpu-1"),
        (False, pod({"waiting": {"reason": "ImagePullBackOff", "message": "no tag"}}), "startup_failed", "no tag"),
        (False, pod(None, 1, OOM), "startup_failed", "OOMKilled"),
        (True, pod(OOM), "unreachable", "OOMKilled"),
        (True, pod(phase="Failed", reason="Evicted"), "unreachable", "Evicted, on node gpu-1"),
    ],
)
@virtual
async def test_each_failure_pages_once_and_ends_when_it_serves(serves, status, reason, words):
    async with Rig(Simulator(listening=serves)) as rig:
        rig.place(pod())
        await rig.pass_(10)
        rig.sim.kill()
        rig.place(status)
        await rig.pass_(15)
        (page,) = rig.pager.alerts()
        assert page.annotations["reason"] == reason and words in page.annotations["summary"]
        if status.status.trouble != "failed":
            rig.place(pod(None, status.status.restarts))
        await rig.pass_(100)
        assert (rig.incidents[0].reason, rig.incidents[0].closed_at, await rig.code("/live")) == (reason, None, 200)
        rig.sim.restart()  # for a failed pod, this is another one at its address
        await rig.pass_(45)
        assert len(rig.pager.alerts("resolved")) == (status.status.trouble != "failed")


@pytest.mark.parametrize("log_stats", [True, False])
@virtual
async def test_an_old_crash_and_a_status_that_comes_late_page_nobody(log_stats):
    async with Rig(Simulator(log_stats=log_stats)) as rig:
        rig.place(pod(None, 1, OOM))
        await rig.pass_(10)
        rig.place(pod(None, 2, OOM))
        await rig.pass_(60)
        assert not rig.incidents and not rig.watch.assessment.cause


@pytest.mark.parametrize(
    ("state", "trouble"),
    [
        ({"waiting": {"reason": "ImagePullBackOff"}}, "cannot_start"),
        ({"waiting": {"reason": "ErrImagePull"}}, "cannot_start"),
        ({"waiting": {"reason": "ErrImageNeverPull"}}, "cannot_start"),
        ({"terminated": {"reason": "Error", "exitCode": 1}}, "exited"),
        (LOOPING, "crash_loop"),
        ({"terminated": {"reason": "Completed", "exitCode": 0}}, ""),
        ({"running": {}}, ""),
    ],
)
def test_an_init_container_that_holds_the_server_up_is_named_and_its_log_is_read(state, trouble):
    found = pod({"waiting": {"reason": "PodInitializing"}}, initContainerStatuses=[{"name": "fetch", "state": state}])
    assert (found.status.trouble, found.container) == (trouble, "fetch" if trouble else "vllm")
    assert ("init container fetch" in found.status.message) == bool(trouble)
