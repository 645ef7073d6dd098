"""The chart under a real kubelet."""

import base64
import re
import shlex
import time

from tests.node.cluster import CHART_IMAGE, plain_deployment
from tests.real.programs import ROOT
from tests.real.test_guide import assert_shown, blocks

WATCHDOG = "app.kubernetes.io/name=vllm-watchdog"
LAST_RELEASE = ROOT / "tests/data/vllm-watchdog-0.2.0.tgz"


def token(space):
    return base64.b64decode(space.get("secret/vllm-watchdog-token")["data"]["VLLM_WATCHDOG_API_TOKEN"]).decode()


def watching(space, replicas):
    def states():
        return [target["state"] for pod in space.ready(WATCHDOG) for target in space.api(pod, "targets")["targets"]]

    space.until(lambda: states() == ["healthy"] * replicas, 180, "healthy targets")
    time.sleep(5)
    return space.ready(WATCHDOG)[0]


def test_a_page_outlives_the_watchdogs_pod_and_needs_the_token(space):
    space.apply(plain_deployment(port=8080))
    space.helm(persistence={"enabled": True})
    watchdog, first_token = watching(space, 1), token(space)
    space.signal(space.pods()[0], "USR1")
    (page,) = space.until(lambda: space.alerts("firing"), 60, "the page")
    assert (page.labels["model"], page.labels["workload"]) == ("sim", "qwen")
    assert "No progress" not in str(space.api(watchdog, "incidents"))
    assert "No progress" in str(space.api(watchdog, "incidents", Authorization=f"Bearer {first_token}"))
    space.helm(persistence={"enabled": True}, podAnnotations={"makes": "a-new-pod"})
    assert token(space) == first_token and space.ready(WATCHDOG)[0]["metadata"]["uid"] != watchdog["metadata"]["uid"]
    space.signal(space.pods()[0], "USR2")
    (resolve,) = space.until(lambda: space.alerts("resolved"), 90, "the resolve")
    assert resolve.fingerprint == page.fingerprint and len(space.alerts("firing")) == 1


def test_an_upgrade_of_the_last_release_pages_for_a_model_whose_pods_cannot_start(space):
    space.apply(plain_deployment(2))
    space.helm(LAST_RELEASE)
    space.helm()
    watching(space, 2)
    space.kubectl("set", "image", "deployment/qwen", "vllm=localhost/absent:test")
    space.kubectl("delete", "pods", "--selector", "app=vllm", "--wait=false")
    space.kubectl("delete", "replicasets", "--selector", "app=vllm", "--wait=false")
    space.until(lambda: space.alerts("firing"), 120, "the page")
    time.sleep(20)
    assert {page.annotations.get("group") for page in space.alerts("firing")} == {"model=sim"}


def test_without_a_storage_class_it_runs_and_evicts_a_hung_pod(space):
    space.apply(plain_deployment(3))
    notes = space.helm(rbac={"evict": True}, discovery={"defaults": {"restart": {"evict": True, "after": "30s"}}})
    assert "no default\nStorageClass" in notes
    watching(space, 3)
    hung = space.pods()[0]
    frozen_at = space.signal(hung, "USR1")
    space.until(lambda: hung["metadata"]["uid"] not in str(space.pods()), 90, "the eviction")
    print(f"MEASURED a hung pod left its Service in {time.time() - frozen_at:.0f} s")
    space.until(lambda: space.events("EngineHung") and space.events("HungEngineEvicted"), 20, "the Events")
    assert not space.alerts()


def test_the_guides_commands_work_as_they_are_written(space, tmp_path):
    walk = "A Kubernetes fleet"
    space.apply(plain_deployment(2))
    image = "{repository}, tag: {tag}".format(**CHART_IMAGE)
    (tmp_path / "values.yaml").write_text(blocks(walk, "yaml")[0].replace("YOUR_REGISTRY/vllm-watchdog", image))
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    (tmp_path / "kubeconfig").write_text(space.run("kubectl", "config", "view", "--raw"))
    shell = f"cd {shlex.quote(str(tmp_path))}; export KUBECONFIG=$PWD/kubeconfig; "
    space.run("sh", "-c", f"{shell} kubectl config set-context --current --namespace {space.name}")
    for step in re.split(r"(?m)^\$ ", "".join(blocks(walk, "console")))[1:]:
        command, _, shown = step.partition("\n")
        if " status" in command:
            watching(space, 2)
        printed = space.run("sh", "-c", shell + command).replace(f"{space.name}/", "default/")
        assert_shown(shown, re.sub(r"qwen-\w+-\w+|\w+: (Serving|Reading).*", unlike_the_guide, printed))


def unlike_the_guide(found):
    return "qwen-0" if found[0].startswith("qwen") else "serving: Serving 1 tokens/s; 1 running, 0 waiting."
