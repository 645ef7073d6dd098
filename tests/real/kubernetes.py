"""A real Kubernetes API server on loopback. No kubelet or controller runs, so tests set a pod's status themselves."""

import contextlib
import json
import os
import re
import secrets
import subprocess

from .programs import ROOT, eventually, free_port, program, running

CHART = ROOT / "deploy/helm/vllm-watchdog"


class Cluster:
    def __init__(self, folder, port):
        self.folder = folder
        self.server = f"https://127.0.0.1:{port}"
        self.ca_file = folder / "certs/apiserver.crt"

    def run(self, name, *arguments, stdin=None, check=True):
        environ = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "KUBECONFIG": str(self.folder / "kubeconfig")}
        command = [program(name), *map(str, arguments)]
        done = subprocess.run(command, input=stdin, env=environ, capture_output=True, text=True, timeout=120)
        assert not (check and done.returncode), done.stderr
        return done

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options).stdout.strip()

    def get(self, namespace, name):
        return json.loads(self.kubectl("-n", namespace, "get", name, "-o", "json"))

    def create(self, *objects):
        self.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def install(self, namespace, values):
        arguments = ["upgrade", "--install", "vllm-watchdog", CHART, "-n", namespace, "-f", "-"]
        self.run("helm", *arguments, stdin=json.dumps({"image": {"repository": "vllm-watchdog"}, **values}))

    def start_pod(self, namespace, name, ip="127.0.0.1", app="vllm", owner=None, labels=None, **container):
        """A pod that is running and not Ready. It has a node, so deleting it leaves it terminating."""
        about = {"name": name, "namespace": namespace, "labels": {"app": app, **(labels or {})}}
        if owner:
            about["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": owner, "uid": "1"}]
        spec = {"nodeName": "node", "containers": [{"name": "vllm", "image": "vllm", **container}]}
        self.create({"apiVersion": "v1", "kind": "Pod", "metadata": about, "spec": spec})
        self.set_status(namespace, name, phase="Running", podIP=ip, conditions=[{"type": "Ready", "status": "False"}])

    def set_status(self, namespace, name, **status):
        patch = json.dumps({"status": status})
        self.kubectl("-n", namespace, "patch", "pod", name, "--subresource=status", "--type=merge", "-p", patch)

    def access(self, namespace, token_file):
        """Discovery settings that stand in for what a kubelet gives the chart's pods."""
        token_file.write_text(self.kubectl("-n", namespace, "create", "token", "vllm-watchdog"))
        return {"api_server": self.server, "token_file": str(token_file), "ca_file": str(self.ca_file)}


def environment(container, namespace, pod):
    """The variables that a kubelet gives a container, leaving out those from Secrets."""
    fields, found = {"metadata.name": pod, "metadata.namespace": namespace}, {}
    for variable in container["env"]:
        if "value" in variable:
            found[variable["name"]] = re.sub(r"\$\((\w+)\)", lambda name: found[name[1]], variable["value"])
        elif field := variable["valueFrom"].get("fieldRef"):
            found[variable["name"]] = fields[field["fieldPath"]]
    return found


@contextlib.contextmanager
def api_server(folder):
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    cluster, token = Cluster(folder, port), secrets.token_hex()
    subprocess.run([program("openssl"), "genrsa", "-out", folder / "sa.key", "2048"], check=True, capture_output=True)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    kubeconfig = {
        "clusters": [
            {"name": "test", "cluster": {"server": cluster.server, "certificate-authority": str(cluster.ca_file)}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    etcd = f"""--data-dir=etcd --unsafe-no-fsync --listen-client-urls={store} --advertise-client-urls={store}
        --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"""
    server = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
        --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens.csv --authorization-mode=RBAC
        --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
        --service-account-issuer=https://localhost --service-cluster-ip-range=10.96.0.0/24
        --disable-admission-plugins=ServiceAccount --kubelet-preferred-address-types=InternalIP"""
    with (
        running([program("etcd"), *etcd.split()], folder / "etcd.log", cwd=folder),
        running([program("kube-apiserver"), *server.split()], folder / "apiserver.log", cwd=folder),
    ):
        eventually(lambda: cluster.kubectl("get", "--raw", "/readyz", check=False) == "ok", 120, "the API server")
        yield cluster
