"""A real Kubernetes node, and one namespace on it with a webhook path of its own."""

import json
import subprocess
import time
from types import SimpleNamespace

from tests.real.programs import PARTS, ROOT, eventually

NODE = PARTS / "node"
CHART = ROOT / "deploy/helm/vllm-watchdog"
IMAGE, ENGINE = "localhost/vllm-watchdog:test", "localhost/engine:test"
CHART_IMAGE = {"repository": "localhost/vllm-watchdog", "tag": "test"}
RECEIVER = "http://10.244.0.1:9000"
GET = """
import json, sys, urllib.request
request = urllib.request.Request(sys.argv[1], headers=json.loads(sys.argv[2]))
print(urllib.request.urlopen(request).read().decode())
"""


class Namespace:
    def __init__(self, name):
        self.name, self.hook = name, f"{RECEIVER}/{name}"
        self.run("kubectl", "create", "namespace", name)

    def run(self, *command, stdin=None):
        words = [ROOT / ".ci/node/run", NODE, *map(str, command)]
        done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def kubectl(self, *arguments, stdin=None):
        return self.run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output", "json"))

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def secret(self, **settings):
        data = {f"VLLM_WATCHDOG_{name}": value for name, value in {"WEBHOOK_URL": self.hook, **settings}.items()}
        self.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "vllm-watchdog"}, "stringData": data})

    def helm(self, chart=CHART, **values):
        values = {"image": CHART_IMAGE, "config": {"receivers": [{"type": "webhook", "url": self.hook}]}} | values
        command = ["upgrade", "--install", "vllm-watchdog", chart, "--namespace", self.name, "--wait", "-f", "-"]
        return self.run("helm", *command, stdin=json.dumps(values))

    def pods(self, selector="app=vllm"):
        pods = self.get("pods", "--selector", selector)["items"]
        return [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]

    def ready(self, selector="app=vllm"):
        return [pod for pod in self.pods(selector) if is_ready(pod)]

    def until(self, condition, within, what):
        return eventually(condition, within, what, every=2)

    def signal(self, pod, name):
        """USR1 freezes the engine, and USR2 thaws it. Returns the time."""
        self.kubectl("exec", pod["metadata"]["name"], "-c", "vllm", "--", "sh", "-c", f"kill -{name} 1")
        return time.time()

    def api(self, pod, route, **headers):
        url = f"http://{pod['status']['podIP']}:9188/api/v1/{route}"
        return json.loads(self.run("python3", "-c", GET, url, json.dumps(headers)))

    def events(self, reason):
        return self.get("events", "--field-selector", f"reason={reason}")["items"]

    def refuse(self, refusing):
        marker = NODE / f"state/refuse-{self.name}"
        marker.touch() if refusing else marker.unlink()

    def alerts(self, reason=None, severity="critical"):
        lines = map(json.loads, (NODE / "state/alerts.jsonl").read_text().splitlines())
        own = [SimpleNamespace(**line) for line in lines if line["path"] == f"/{self.name}"]
        return [each for each in own if reason in (None, each.reason) and severity in (None, each.labels["severity"])]


def is_ready(pod):
    return any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ()))


def restarts(pod):
    statuses = [*pod["status"].get("containerStatuses", ()), *pod["status"].get("initContainerStatuses", ())]
    return {each["name"]: each["restartCount"] for each in statuses}


def plain_deployment(replicas=1, port=8000, **variables):
    """A team's own, which knows nothing of the watchdog."""
    container = {
        "name": "vllm",
        "image": ENGINE,
        "args": ["--port", str(port)],
        "ports": [{"containerPort": port}],
        "env": [{"name": name, "value": str(value)} for name, value in variables.items()],
        "readinessProbe": {"httpGet": {"path": "/health", "port": port}, "periodSeconds": 2},
    }
    template = {"metadata": {"labels": {"app": "vllm"}}, "spec": {"containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": "vllm"}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "qwen"}, "spec": spec}
