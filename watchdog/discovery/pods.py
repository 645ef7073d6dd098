"""What a pod's spec and status say about the server in it."""

import re
import time
from datetime import datetime
from typing import Any, NamedTuple

from ..observations import PodStatus
from ..redact import clean

USUAL_PORT = 8000
PORT_NAMES = ("vllm", "http", "api")
SET_UP_WITHIN = 30  # the Ready condition is first written, as False, this soon after the pod starts
_CANNOT_START = ("ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CreateContainerError")


class Pod(NamedTuple):
    namespace: str
    name: str
    uid: str
    container: str
    workload: str  # what replaces it, such as ml/Deployment/qwen; empty if nothing does
    status: PodStatus


def serving_container(pod: Any, wanted: int | str | None) -> tuple[str, int | None]:
    """The server's container and port. The port is None if a name was asked for that the pod does not have."""
    containers = sorted(pod.get("spec", {}).get("containers") or [{}], key=lambda one: one.get("name") != "vllm")
    ports = [(one.get("name", ""), port) for one in containers for port in one.get("ports") or ()]
    for choice in (wanted,) if wanted else (USUAL_PORT, *PORT_NAMES):
        for container, port in ports:
            if choice in (port.get("name"), port["containerPort"]):
                return container, int(port["containerPort"])
    return containers[0].get("name", ""), None if isinstance(wanted, str) else wanted or USUAL_PORT


def read_pod(pod: Any, container: str, longest_load: float) -> Pod:
    about = pod["metadata"]
    return Pod(
        about["namespace"],
        about["name"],
        about.get("uid", ""),
        container,
        workload(pod),
        _status(pod, container, longest_load),
    )


def workload(pod: Any) -> str:
    about = pod["metadata"]
    owner = next(iter(sorted(about.get("ownerReferences") or (), key=lambda one: not one.get("controller"))), None)
    if owner is None:
        return ""
    kind, name = owner["kind"], owner["name"]
    if kind == "ReplicaSet":  # each rollout makes another, named after its Deployment
        suffix = about.get("labels", {}).get("pod-template-hash")
        kind, name = "Deployment", name.removesuffix(f"-{suffix}") if suffix else re.sub(r"-\w{5,10}$", "", name)
    return f"{about['namespace']}/{kind}/{name}"


def _status(pod: Any, container: str, longest_load: float) -> PodStatus:
    status, spec = pod.get("status", {}), pod.get("spec", {})
    own: Any = next((one for one in status.get("containerStatuses") or () if one.get("name") == container), {})
    looping = [one for one in status.get("initContainerStatuses") or () if _waits_for(one) == "CrashLoopBackOff"]
    own = looping[0] if looping and "running" not in own.get("state", {}) else own
    ended = own.get("state", {}).get("terminated") or own.get("lastState", {}).get("terminated") or {}
    trouble: Any = ""
    reason, message, waits = ended.get("reason", ""), "", _waits_for(own)
    if status.get("phase") == "Failed" and (status.get("reason") or ended):
        trouble, reason, message = "failed", status.get("reason") or reason, status.get("message", "")
    elif waits == "CrashLoopBackOff":
        trouble = "crash_loop"
    elif waits in _CANNOT_START:
        trouble, reason, message = "cannot_start", waits, own["state"]["waiting"].get("message", "")
    elif "terminated" in own.get("state", {}):
        trouble = "exited"
    code, restarts, node = ended.get("exitCode"), int(own.get("restartCount", 0)), clean(spec.get("nodeName", ""), 253)
    served = _has_served(pod, container, longest_load)
    return PodStatus(
        0, trouble, clean(reason, 60), None if code is None else int(code), clean(message, 200), node, restarts, served
    )


def _waits_for(container_status: Any) -> str:
    return str(container_status.get("state", {}).get("waiting", {}).get("reason", ""))


def _has_served(pod: Any, container: str, longest_load: float) -> bool:
    """Without a probe a pod is Ready while it loads, so then that must have lasted for longer than any load."""
    status, containers = pod.get("status", {}), pod.get("spec", {}).get("containers") or ()
    probed = any(one.get("name") == container and {"readinessProbe", "startupProbe"} & one.keys() for one in containers)
    ready: Any = next((one for one in status.get("conditions") or () if one.get("type") == "Ready"), {})
    changed, started = _time(ready.get("lastTransitionTime")), _time(status.get("startTime"))
    if ready.get("status") == "True":
        return probed or time.time() - changed > longest_load
    return started > 0 and changed - started > (SET_UP_WITHIN if probed else longest_load)


def _time(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0
