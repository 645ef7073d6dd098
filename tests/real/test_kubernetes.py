"""The manifest, the chart and pod discovery against a real API server."""

import asyncio
import contextlib
import json
import re
import subprocess
import time

import pytest
import yaml

from vllm_watchdog import __version__
from vllm_watchdog.config import load
from vllm_watchdog.config.discovery import KubernetesDiscovery
from vllm_watchdog.discovery import make_source

from .kubernetes import CHART, environment
from .programs import ROOT, WATCHDOG, eventually, free_port, get, program, running
from .test_deploy import simulated

DIGEST = "sha256:" + "0" * 64


def allowed(cluster, account_namespace, *request):
    account = f"--as=system:serviceaccount:{account_namespace}:vllm-watchdog"
    answer = cluster.kubectl("auth", "can-i", *request, account, check=False)
    assert answer in ("yes", "no")
    return answer == "yes"


def installed_config(cluster, namespace):
    return yaml.safe_load(cluster.get(namespace, "configmap/vllm-watchdog")["data"]["config.yaml"])


def operator_definition(kind):
    """Stands in for a resource of the Prometheus Operator, without its schema."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    }


def test_the_sidecar_manifest_is_accepted(cluster, namespace):
    manifest = ROOT / "deploy/kubernetes/vllm.yaml"
    cluster.kubectl("-n", namespace, "apply", "--validate=strict", "--warnings-as-errors", "-f", manifest)
    pod = cluster.get(namespace, "deployment/vllm")["spec"]["template"]["spec"]
    (sidecar,), (vllm,) = pod["initContainers"], pod["containers"]
    assert cluster.get(namespace, "deployment/vllm")["spec"]["strategy"]["rollingUpdate"]["maxSurge"] == 0
    assert sidecar["restartPolicy"] == "Always"
    assert not {"startupProbe", "readinessProbe"} & sidecar.keys()
    assert "startupProbe" not in vllm
    config = load(environ=environment(sidecar, "ml", "vllm-abc"))
    assert config.pod == "ml/vllm-abc" and config.defaults.startup_limit > 3600
    cluster.kubectl("-n", namespace, "patch", "deployment", "vllm", "--patch-file", manifest.with_name("inside.yaml"))
    pod = cluster.get(namespace, "deployment/vllm")["spec"]["template"]["spec"]
    rights = pod["initContainers"][0]["securityContext"]
    assert pod["shareProcessNamespace"] and rights["readOnlyRootFilesystem"] and rights["capabilities"]["add"]
    cluster.kubectl("-n", namespace, "patch", "deployment", "vllm", "--patch-file", manifest.with_name("tls.yaml"))
    (sidecar,) = cluster.get(namespace, "deployment/vllm")["spec"]["template"]["spec"]["initContainers"]
    assert load(environ=environment(sidecar, "ml", "vllm-abc")).tls


def test_the_chart_with_every_option(cluster, namespace, tmp_path):
    cluster.create(operator_definition("ServiceMonitor"), operator_definition("PrometheusRule"))
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    cluster.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
    values = {
        "image": {"repository": "vllm-watchdog", "digest": DIGEST, "pullSecrets": ["pull"]},
        "shards": 3,
        "replicas": 2,
        "discovery": {"podLabels": ["team"], "defaults": {"api_key": "${VLLM_API_KEY}"}},
        "config": {"receivers": [{"type": "pagerduty", "routing_key": "${PD_KEY}"}], "retention": 2592000},
        "secrets": {"env": ["keys"], "files": ["tokens"]},
        "persistence": {"enabled": True, "storageClass": "fast"},
        "podAnnotations": {"a": "b"},
        "priorityClassName": "system-cluster-critical",
        "podLabels": {"team": "ml"},
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}},
        "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
        "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
        "ingress": {"enabled": True, "host": "watchdog.example", "className": "nginx", "tlsSecret": "tls"},
        "tls": {"secretName": "own-tls"},
        "podDisruptionBudget": {"enabled": True},
        "networkPolicy": {"enabled": True},
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "serviceMonitor": {"enabled": True, "labels": {"release": "x"}, "tokenSecret": {"name": "keys", "key": "T"}},
        "prometheusRule": {"enabled": True, "engines": True},
    }
    cluster.install(namespace, values)

    workload = cluster.get(namespace, "statefulset/vllm-watchdog")["spec"]
    assert workload["replicas"] == 6
    pod = workload["template"]["spec"]
    assert (pod["containers"][0]["image"], workload["template"]["metadata"]["labels"]["team"]) == (
        f"vllm-watchdog@{DIGEST}",
        "ml",
    )
    assert "/etc/ca" in [mount["mountPath"] for mount in pod["containers"][0]["volumeMounts"]] and pod["affinity"]
    assert pod["containers"][0]["livenessProbe"]["httpGet"]["scheme"] == "HTTPS"
    assert installed_config(cluster, namespace)["tls"]["cert_file"] == "/etc/vllm-watchdog-tls/tls.crt"
    (scraped,) = cluster.get(namespace, "servicemonitor/vllm-watchdog")["spec"]["endpoints"]
    assert (scraped["scheme"], scraped["tlsConfig"]["serverName"]) == ("https", f"vllm-watchdog.{namespace}.svc")
    for kind in ("ingress", "poddisruptionbudget", "networkpolicy"):
        assert cluster.get(namespace, f"{kind}/vllm-watchdog")["spec"]
    pod["volumes"].append({"name": "state", "persistentVolumeClaim": {"claimName": "state"}})
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": namespace}, "spec": pod})

    (tmp_path / "config.yaml").write_text(yaml.safe_dump(installed_config(cluster, namespace)))
    environ = environment(pod["containers"][0], namespace, "vllm-watchdog-4")
    config = load(tmp_path / "config.yaml", environ={**environ, "VLLM_API_KEY": "engine-key", "PD_KEY": "pager-key"})
    assert (config.shard.count, config.shard.index, config.targets) == (3, 4, [])
    assert (config.discovery[0].namespace, config.discovery[0].defaults.api_key) == (namespace, "engine-key")

    monitor = cluster.get(namespace, "servicemonitor/vllm-watchdog")["spec"]
    labels = cluster.get(namespace, "service/vllm-watchdog")["metadata"]["labels"]
    assert monitor["selector"]["matchLabels"].items() <= labels.items()
    assert labels[monitor["jobLabel"]] == "vllm-watchdog"
    shipped = [
        yaml.safe_load((CHART / f"rules/{name}.yml").read_text())["groups"][0] for name in ("watchdog", "engines")
    ]
    assert cluster.get(namespace, "prometheusrule/vllm-watchdog")["spec"]["groups"] == shipped


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"image": {"repository": ""}}, "image.repository"),
        ({"discovery": {"defaults": {"restart": {"evict": True}}}}, "rbac.evict"),
        ({"shards": 2, "config": {"groups": [{"by": ["model"]}]}}, "shards"),
        ({"shards": 0}, "shards"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"discovery": {"selector": ""}}, "nothing to watch"),
        ({"discovery": {"defaults": {"api_key": "in-the-clear"}}}, "api_key"),
        ({"config": {"receivers": [{"type": "slack", "url": "http://127.0.0.1/in-the-clear"}]}}, "url"),
        ({"config": {"listen": "127.0.0.1:1"}}, "listen"),
    ],
)
def test_the_chart_refuses_bad_values(values, named):
    given = json.dumps({"image": {"repository": "vllm-watchdog"}, **values})
    done = subprocess.run([program("helm"), "template", CHART, "-f", "-"], input=given, capture_output=True, text=True)
    assert done.returncode
    assert named in done.stderr


def test_the_account_can_list_and_watch_pods_only_where_asked(cluster, namespace):
    cluster.install(namespace, {"discovery": {"namespaces": ["default"]}})
    verbs = ["list", "watch", "get", "create", "patch", "delete"]
    assert [verb for verb in verbs if allowed(cluster, namespace, verb, "pods", "-n", "default")] == ["list", "watch"]
    assert not allowed(cluster, namespace, "create", "pods", "--subresource=eviction", "-n", "default")
    assert not allowed(cluster, namespace, "create", "leases", "-n", namespace)
    assert not allowed(cluster, namespace, "list", "secrets", "-n", "default")
    assert not allowed(cluster, namespace, "list", "pods", "-n", namespace)

    cluster.install(namespace, {"discovery": {"namespaces": ["*"]}})
    assert allowed(cluster, namespace, "watch", "pods", "--all-namespaces")

    cluster.install(namespace, {"discovery": {"selector": ""}, "config": {"targets": ["vllm:8000"]}})
    assert not allowed(cluster, namespace, "list", "pods", "-n", "default")
    pod = cluster.get(namespace, "statefulset/vllm-watchdog")["spec"]["template"]["spec"]
    assert (pod["automountServiceAccountToken"], pod["containers"][0]["image"]) == (
        False,
        f"vllm-watchdog:{__version__}",
    )


async def test_discovery_follows_pods_with_the_charts_account(cluster, namespace, tmp_path, monkeypatch):
    monkeypatch.setattr("vllm_watchdog.discovery.cluster.PAGE", 1)
    monkeypatch.setattr("vllm_watchdog.discovery.cluster.WATCH_SECONDS", 2)
    cluster.install(namespace, {})
    cluster.start_pod(namespace, "a", "127.0.0.2")
    cluster.start_pod(namespace, "b", "127.0.0.3")
    cluster.start_pod(namespace, "other", app="web")
    token = tmp_path / "token"
    (block,) = installed_config(cluster, namespace)["discovery"]
    source = make_source(KubernetesDiscovery(**block, **cluster.access(namespace, token)))

    async def until(condition):
        await asyncio.to_thread(eventually, condition, 20)

    def pods():
        return [target.labels["pod"] for target in source.targets or ()]

    task = asyncio.create_task(source.run(lambda: None))
    try:
        await until(lambda: pods() == ["a", "b"])
        assert (source.targets[0].name, source.targets[0].url) == (f"{namespace}/a", "http://127.0.0.2:8000")
        cluster.start_pod(namespace, "c")
        cluster.kubectl("-n", namespace, "delete", "pod", "a", "--wait=false")
        cluster.set_status(namespace, "b", phase="Failed")
        await until(lambda: pods() == ["c"])
        assert cluster.get(namespace, "pod/a")["metadata"]["deletionTimestamp"]
        assert source.failures == 0

        token.write_text("no-longer-valid")
        await until(lambda: "401" in source.error)
        cluster.start_pod(namespace, "d")
        assert pods() == ["c"]
        cluster.access(namespace, token)
        source._version = "1"  # older than the server's history, as after a long outage
        await until(lambda: pods() == ["c", "d"] and not source.error)
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


def test_shards_split_the_pods_and_a_terminating_pod_pages_nobody(cluster, namespace, tmp_path):
    port, pods = free_port(), [f"vllm-{number}" for number in range(5)]
    defaults = {"interval": "500ms", "dead_after": "500ms", "dead_alert_after": "1s"}
    cluster.install(namespace, {"shards": 2, "replicas": 2, "discovery": {"port": port, "defaults": defaults}})
    config = installed_config(cluster, namespace)
    config["discovery"][0] |= cluster.access(namespace, tmp_path / "token")
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    (container,) = cluster.get(namespace, "statefulset/vllm-watchdog")["spec"]["template"]["spec"]["containers"]
    for pod in pods:
        cluster.start_pod(namespace, pod)
    servers = [f"127.0.0.1:{free_port()}" for _ in range(3)]

    def listed(server, what, key):
        return {item[key] for item in get(f"http://{server}/api/v1/{what}").json()[what]}

    def shares():
        return [listed(server, "targets", "name") for server in servers]

    with contextlib.ExitStack() as stack:
        engine = stack.enter_context(simulated("busy", tmp_path, port))
        for index, server in enumerate(servers):
            environ = environment(container, namespace, f"vllm-watchdog-{index}")
            command = [*WATCHDOG, "run", "--config", "config.yaml", "--listen", server, "--state-dir", index]
            stack.enter_context(running(command, tmp_path / "watchdog.log", env=environ, cwd=tmp_path))
        names = {f"{namespace}/{pod}" for pod in pods}
        eventually(lambda: (now := shares())[0] | now[1] == names and now[2] == now[0], 60, "every pod to be watched")
        assert not shares()[0] & shares()[1]
        assert re.search(r"(?m)^vllm_watchdog_discovery_ok{source=.*} 1", get(f"http://{servers[0]}/metrics").text)
        eventually(lambda: all(listed(server, "targets", "state") <= {"healthy"} for server in servers), 30, "health")

        cluster.kubectl("-n", namespace, "delete", "pod", *pods[1:], "--wait=false")
        engine.process.kill()
        crashed = {f"{namespace}/{pods[0]}"}
        eventually(lambda: any(listed(server, "incidents", "target") for server in servers), 30, "the incident")
        time.sleep(2)
        assert set().union(*shares()) == crashed
        assert set().union(*(listed(server, "incidents", "target") for server in servers)) == crashed
