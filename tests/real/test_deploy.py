"""The sidecar's probes and hook, the Compose file and the systemd units, run as far as they can be on one machine."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import yaml

from tests.test_tls import issue

from .kubernetes import environment
from .programs import PARTS, ROOT, WATCHDOG, eventually, free_port, get, program, running

DEPLOY = ROOT / "deploy"
MANIFEST = list(yaml.safe_load_all((DEPLOY / "kubernetes/vllm.yaml").read_text()))
POD = next(each for each in MANIFEST if each["kind"] == "Deployment")["spec"]["template"]["spec"]
(SIDECAR,), (VLLM,) = POD["initContainers"], POD["containers"]
PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
QUICK = {
    "VLLM_WATCHDOG_INTERVAL": "500ms",
    "VLLM_WATCHDOG_STALL_AFTER": "1s",
    "VLLM_WATCHDOG_HUNG_AFTER": "2s",
    "VLLM_WATCHDOG_RESTART_AFTER": "3s",
    "VLLM_WATCHDOG_DEAD_AFTER": "500ms",
    "VLLM_WATCHDOG_DEAD_ALERT_AFTER": "1s",
}


@contextlib.contextmanager
def simulated(scenario, folder, port=None):
    port = port or free_port()
    command = [sys.executable, "-m", "vllm_watchdog.simulator", "--port", port, "--scenario", scenario]
    with running(command, folder / "simulator.log") as process:
        eventually(lambda: get(f"http://127.0.0.1:{port}/health").is_success, 60, "the simulator")
        yield SimpleNamespace(process=process, url=f"http://127.0.0.1:{port}")


class Pod:
    """Runs the manifest's commands as a kubelet would, with free ports in place of 8000 and 9188."""

    def __init__(self, folder, tls=False):
        self.folder, self.engine_port, self.port = folder, free_port(), free_port()
        self.environ = {
            **PATH,
            **QUICK,
            **{name: self._local(value) for name, value in environment(SIDECAR, "ml", "vllm-abc").items()},
            "VLLM_WATCHDOG_URL": f"127.0.0.1:{self.engine_port}",
            "VLLM_WATCHDOG_LISTEN": f"127.0.0.1:{self.port}",
            "VLLM_WATCHDOG_STATE_DIR": str(folder / "state"),
            "VLLM_WATCHDOG_API_TOKEN": "sidecar-token",
        }
        if tls:
            issue(folder, "first")
            patch = yaml.safe_load((DEPLOY / "kubernetes/tls.yaml").read_text())["spec"]["template"]["spec"]
            for each in patch["initContainers"][0]["env"]:
                self.environ[each["name"]] = str(folder / "now" / Path(each["value"]).name)

    def _local(self, text):
        text = text.replace('"/proc/[0-9]*/cmdline"', '"/proc/self/cmdline"')  # a container sees only its own processes
        return re.sub(r"\b(8000|9188)\b", lambda port: str(self.port if port[0] == "9188" else self.engine_port), text)

    def engine(self, scenario):
        return simulated(scenario, self.folder, self.engine_port)

    def sidecar(self):
        return running([*WATCHDOG, "run"], self.folder / "watchdog.log", env=self.environ)

    def api(self, what):
        return get(f"http://127.0.0.1:{self.port}/api/v1/{what}").json()[what]

    def reaches(self, state):
        eventually(lambda: [target["state"] for target in self.api("targets")] == [state], 60, state)

    def passes(self, kind):
        probe = VLLM[f"{kind}Probe"]
        environ = {**PATH, "http_proxy": f"http://127.0.0.1:{free_port()}"}
        command = [self._local(word) for word in probe["exec"]["command"]]
        done = subprocess.run(command, env=environ, timeout=probe["timeoutSeconds"], capture_output=True)
        assert not done.stderr
        return done.returncode == 0

    def run_the_hook(self):
        command = SIDECAR["lifecycle"]["preStop"]["exec"]["command"]
        words = [word.replace("/var/lib/vllm-watchdog", str(self.folder / "state")) for word in command]
        subprocess.run(words, check=True, timeout=10)

    def probes(self):
        return {kind for kind in ("liveness", "readiness") if self.passes(kind)}


def test_the_manifest_is_what_the_component_makes_of_the_example():
    built = subprocess.check_output([program("kubectl"), "kustomize", DEPLOY / "kubernetes/example"])
    assert list(yaml.safe_load_all(built)) == MANIFEST, "run make manifest"


def test_probes_with_a_watchdog_that_is_absent_fine_and_frozen(tmp_path):
    pod = Pod(tmp_path)
    assert pod.probes() == {"liveness"}
    with pod.engine("busy"):
        assert pod.probes() == {"liveness", "readiness"}
        with pod.sidecar() as sidecar:
            pod.reaches("healthy")
            assert pod.probes() == {"liveness", "readiness"}
            subprocess.run([sys.executable, "-IS", DEPLOY / "healthcheck.py"], env=pod.environ, check=True)
            sidecar.send_signal(signal.SIGSTOP)
            assert pod.probes() == {"liveness", "readiness"}


def test_a_loading_engine_is_unready_and_not_killed(tmp_path):
    pod = Pod(tmp_path)
    with pod.sidecar():
        pod.reaches("starting")
        time.sleep(5)  # longer than every quick threshold
        assert pod.probes() == {"liveness"}
        assert pod.api("incidents") == []


def test_a_hang_fails_both_probes_and_the_replacement_may_load(tmp_path):
    pod = Pod(tmp_path)
    with pod.sidecar():
        pod.reaches("starting")
        with pod.engine("hang-busy") as engine:
            pod.reaches("hung")
            eventually(lambda: not pod.probes(), 20, "both probes to fail")
            assert get(f"{engine.url}/health").is_success
            assert [incident["target"] for incident in pod.api("incidents")] == ["ml/vllm-abc"]
        eventually(lambda: pod.probes() == {"liveness"}, 5, "liveness to pass")


def test_the_probes_work_over_tls(tmp_path):
    pod = Pod(tmp_path, tls=True)
    with pod.engine("hang-busy") as engine, pod.sidecar():
        eventually(lambda: not pod.probes(), 60, "both probes to fail")
        assert get(f"{engine.url}/health").is_success


def test_the_pre_stop_hook_closes_the_incident_and_the_shutdown_opens_none(tmp_path):
    pod = Pod(tmp_path)
    with pod.sidecar():
        pod.reaches("starting")
        with pod.engine("hang-busy"):
            eventually(lambda: pod.api("incidents"), 60, "the incident")
            pod.run_the_hook()
        time.sleep(4)  # long enough for a dead engine to page
        assert [(target["state"], target["reason"]) for target in pod.api("targets")] == [("sleeping", "draining")]
        assert [bool(incident["closed_at"]) for incident in pod.api("incidents")] == [True]
        assert pod.probes() == {"liveness"}


def test_the_compose_files_carry_a_hang_to_alertmanager(tmp_path):
    folder = DEPLOY / "compose"
    command = [program("docker-compose"), "-f", folder / "compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, env=PATH))["services"]
    inside = json.loads(subprocess.check_output([*command[:3], "-f", folder / "inside.yaml", *command[3:]], env=PATH))
    assert all(inside["services"][name]["pid"] == "service:pod" for name in ("vllm", "watchdog"))
    assert Path(services["watchdog"]["build"]["context"], "Dockerfile").is_file()
    volumes = [volume for service in services.values() for volume in service["volumes"] if volume["type"] == "bind"]
    for volume in volumes:
        (tmp_path / Path(volume["target"]).name).symlink_to(Path(volume["source"]).resolve(strict=True))
    assert b"1 rule files found" in subprocess.check_output(
        [program("promtool"), "check", "config", tmp_path / "prometheus.yml"]
    )

    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=alertmanager.yml", f"--web.listen-address={address}", "--cluster.listen-address="]
    alertmanager = [program("prometheus-alertmanager"), *flags, "--storage.path=data"]
    with running(alertmanager, tmp_path / "alertmanager.log", cwd=tmp_path), simulated("hang-busy", tmp_path) as engine:
        environ = {
            name: value.replace("http://vllm:8000", engine.url).replace("alertmanager:9093", address)
            for name, value in services["watchdog"]["environment"].items()
        }
        run = [*WATCHDOG, "run", "--listen", f"127.0.0.1:{free_port()}", "--state-dir", tmp_path / "state"]
        with running(run, tmp_path / "watchdog.log", env=environ | QUICK):
            (alert,) = eventually(lambda: get(f"http://{address}/api/v2/alerts").json(), 60, "the alert")
    assert (alert["labels"]["alertname"], alert["receivers"]) == ("VllmUnhealthy", [{"name": "on-call"}])


def test_actionlint_accepts_the_workflows():
    workflows = list((ROOT / ".github/workflows").glob("*.yml"))
    done = subprocess.run([PARTS / "actionlint/bin/actionlint", *workflows], capture_output=True, text=True)
    assert (len(workflows), done.returncode, done.stdout) == (2, 0, "")


def test_systemd_accepts_the_units(tmp_path):
    units = []
    for unit in (DEPLOY / "systemd").glob("*.service"):
        units.append(tmp_path / unit.name)
        units[-1].write_text(re.sub(r"(?m)^ExecStart=\S+", f"ExecStart={sys.executable}", unit.read_text()))
    (tmp_path / "vllm-watchdog.service.d").mkdir()
    shutil.copy(DEPLOY / "systemd/inside.conf", tmp_path / "vllm-watchdog.service.d")
    done = subprocess.run([program("systemd-analyze"), "verify", *units], capture_output=True, text=True)
    assert (len(units), done.returncode, done.stdout + done.stderr) == (2, 0, "")


def test_the_units_command_keeps_systemds_protocol(tmp_path):
    line = re.search(r"(?m)^ExecStart=\S+ (.*)", (DEPLOY / "systemd/vllm-watchdog.service").read_text())[1]
    arguments = line.replace("/etc/vllm-watchdog", str(tmp_path)).replace("/var/lib", str(tmp_path)).split()
    config = (DEPLOY / "systemd/config.yaml").read_text()
    (tmp_path / "config.yaml").write_text(config.replace(":8000", f":{free_port()}"))
    name = f"vllm-watchdog-test-{os.getpid()}"
    environ = {"NOTIFY_SOCKET": f"@{name}", "WATCHDOG_USEC": "2000000", "VLLM_WATCHDOG_LISTEN": str(free_port())}

    def hears(message):
        return eventually(lambda: message in manager.recv(4096).decode().split(), 30, message)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        manager.settimeout(30)
        with running([*WATCHDOG, *arguments], tmp_path / "watchdog.log", env=environ) as process:
            assert hears("READY=1")
            process.send_signal(signal.SIGHUP)
            assert hears("WATCHDOG=1")
            process.terminate()
            assert hears("STOPPING=1")
            assert process.wait(30) == 0
