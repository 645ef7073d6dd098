"""The sidecar under a real kubelet, judged by what a webhook receives and by what the kubelet does."""

import json
import re
import shutil
import time

import yaml

from tests.node.cluster import ENGINE, IMAGE, plain_deployment, restarts
from tests.real.programs import ROOT


def shipped(space, resources=None, **variables):
    text = (ROOT / "deploy/kubernetes/vllm.yaml").read_text().replace("vllm-watchdog:latest", IMAGE)
    deployment, *rest = yaml.safe_load_all(re.sub("vllm/vllm-openai:.*", ENGINE, text))
    (vllm,) = deployment["spec"]["template"]["spec"]["containers"]
    vllm["env"] = [{"name": name, "value": str(value)} for name, value in variables.items()]
    vllm["resources"]["limits"] |= resources or {}
    space.apply(deployment, *rest)


def serving(space):
    (pod,) = space.until(space.ready, 180, "a ready pod")
    space.until(lambda: is_watched(space, pod), 120, "the sidecar")
    return pod


def is_watched(space, pod):
    return re.search("is (healthy|misconf)", space.kubectl("logs", pod["metadata"]["name"], "-c", "watchdog"))


def test_a_freeze_pages_and_only_vllm_is_restarted(space):
    space.secret()
    shipped(space)
    pod = serving(space)
    time.sleep(10)
    frozen_at = space.signal(pod, "USR1")
    (page,) = space.until(lambda: space.alerts("firing"), 60, "the page")
    print(f"MEASURED a freeze paged in {page.at - frozen_at:.0f} s")
    assert page.at - frozen_at <= 40 and page.generatorURL == ""
    space.until(lambda: not space.ready(), 30, "the pod to leave its Service")
    space.until(lambda: space.alerts("resolved"), 260, "the resolve")
    assert restarts(space.pods()[0]) == {"vllm": 1, "watchdog": 0} and len(space.alerts("firing")) == 1
    assert page.labels["workload"] == "vllm" and space.events("EngineHung")


def test_a_crash_at_each_start_pages_with_its_cause(space):
    space.secret()
    shipped(space, LOAD=20, CRASH="torch.OutOfMemoryError: CUDA out of memory.")
    began = time.time()

    def told_why():
        notes = [alert.annotations for alert in space.alerts()]
        return [each for each in notes if "keeps crashing" in each["summary"] and "memory" in each.get("cause", "")]

    space.until(told_why, 300, "a page with the cause")
    (page,) = space.alerts("firing")
    print(f"MEASURED a crash loop paged in {page.at - began:.0f} s")


def test_a_kill_for_memory_is_named_and_the_pod_stays_guaranteed(space):
    space.secret()
    shipped(space, {"cpu": "300m", "memory": "200Mi"}, HOG_AFTER=60)
    assert serving(space)["status"]["qosClass"] == "Guaranteed"
    space.until(lambda: any("OOMKilled" in str(each.annotations) for each in space.alerts()), 240, "the cause")


def test_a_slow_load_and_a_rollout_page_nobody_even_without_the_api_server(space):
    space.secret()
    shipped(space, LOAD=45)
    space.kubectl("delete", "rolebinding", "vllm-watchdog-sidecar")
    old = serving(space)
    space.kubectl("rollout", "restart", "deployment/vllm")
    space.until(lambda: [pod for pod in space.ready() if pod["metadata"]["uid"] != old["metadata"]["uid"]], 180, "it")
    assert not space.alerts(severity=None)


def test_a_deleted_pod_delivers_its_resolve_while_the_receiver_refuses(space):
    space.secret()
    shipped(space)
    pod = serving(space)
    time.sleep(10)
    space.signal(pod, "USR1")
    (page,) = space.until(lambda: space.alerts("firing"), 60, "the page")
    space.refuse(True)
    space.kubectl("delete", "deployment", "vllm", "--wait=false")
    time.sleep(25)
    space.refuse(False)
    (resolve,) = space.until(lambda: space.alerts("resolved"), 20, "the resolve")
    assert resolve.fingerprint == page.fingerprint


def test_a_bad_secret_leaves_vllm_serving_and_is_told(space):
    space.secret(HUNG_AFTER="half a minute")
    shipped(space)
    serving(space)
    (warning,) = space.until(lambda: space.alerts("firing", "warning"), 60, "the warning")
    assert "VLLM_WATCHDOG_HUNG_AFTER" in warning.annotations["summary"]
    assert restarts(space.ready()[0]) == {"vllm": 0, "watchdog": 0}


def test_the_component_fits_a_teams_own_deployment_without_a_secret(space, tmp_path):
    deployment = plain_deployment(port=8080)
    deployment["spec"]["template"]["spec"]["securityContext"] = {"runAsUser": 0}
    deployment["spec"]["template"]["spec"]["containers"][0]["name"] = "server"
    (tmp_path / "deployment.yaml").write_text(json.dumps(deployment))
    shutil.copytree(ROOT / "deploy/kubernetes/sidecar", tmp_path / "sidecar")
    (block,) = re.findall(r"(?s)```yaml\n(resources: .*?)```", (ROOT / "docs/kubernetes.md").read_text())
    block = block.replace("YOUR_REGISTRY/vllm-watchdog", IMAGE.partition(":")[0])
    (tmp_path / "kustomization.yaml").write_text(re.sub("newTag: [^}]*", "newTag: test", block) + "namePrefix: ml-\n")
    space.kubectl("apply", "-k", tmp_path)
    pod = serving(space)
    (target,) = space.api(pod, "targets")["targets"]
    assert (target["url"], target["labels"]["workload"]) == ("http://127.0.0.1:8080", "ml-qwen")
