"""What a pod's status says about the server in it."""

import re
import time
from datetime import datetime
from typing import Any, NamedTuple

from .. import policy
from ..observations import PodStatus
from ..redact import clean
from .pod_spec import annotations_of, command_of, memory_limit

SET_UP_WITHIN = 30  # the Ready condition is first written, as False, this soon after the pod starts
CANNOT_START = (
    "ErrImagePull",  # which takes turns with the next
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "ImageInspectError",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
)


class Pod(NamedTuple):
    namespace: str
    name: str
    uid: str
    container: str  # the one whose log tells why: the server's, or an init container that keeps it from starting
    workload: str  # what replaces it, such as ml/Deployment/qwen; empty if nothing does
    status: PodStatus
    revision: str = ""  # of its template, which a rollout changes
    connector: str = ""  # for KV transfers, as the server's arguments name it
    workers: tuple["Pod", ...] = ()  # on other nodes, under a LeaderWorkerSet
    leaving: bool = False  # it is being deleted
    problem: str = ""  # with its annotations


def read_pod(pod: Any, container: str, longest_load: float) -> Pod:
    about = pod["metadata"]
    telling = _telling_container(pod.get("status", {}), container)
    return Pod(
        namespace=about["namespace"],
        name=about["name"],
        uid=about.get("uid", ""),
        container=telling.get("name", container),
        workload=workload(pod),
        revision=_revision(pod),
        status=_status(pod, telling, served=_has_served(pod, container, longest_load)),
        connector=policy.connector_in(command_of(pod, container)),
        leaving=bool(about.get("deletionTimestamp")),
        problem=annotations_of(pod).problem,
    )


def _revision(pod: Any) -> str:
    labels = pod["metadata"].get("labels") or {}
    return str(labels.get("pod-template-hash") or labels.get("controller-revision-hash") or "")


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


def _telling_container(status: Any, container: str) -> Any:
    """The status of the server's container, or of an init container that keeps it from starting."""
    own: Any = next((one for one in status.get("containerStatuses") or () if one.get("name") == container), {})
    if "running" in own.get("state", {}):
        return own
    return next((one for one in status.get("initContainerStatuses") or () if _holds_up(one)), own)


def _holds_up(init: Any) -> bool:
    ended = init.get("state", {}).get("terminated") or {}
    return bool(ended.get("exitCode")) or _waits_for(init) in ("CrashLoopBackOff", *CANNOT_START)


def _status(pod: Any, container: Any, *, served: bool) -> PodStatus:
    status = pod.get("status", {})
    state = container.get("state", {})
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated") or {}
    waits_for = _waits_for(container)
    trouble: Any = ""
    reason = ended.get("reason", "")
    message = ""
    if status.get("phase") == "Failed" and (status.get("reason") or ended):
        trouble = "failed"
        reason = status.get("reason") or reason
        message = status.get("message", "")
    elif waits_for == "CrashLoopBackOff":
        trouble = "crash_loop"
    elif waits_for in CANNOT_START:
        trouble = "cannot_start"
        reason = waits_for
        message = state["waiting"].get("message", "")
    elif "terminated" in state:
        trouble = "exited"
    if trouble and container in (status.get("initContainerStatuses") or ()):
        message = f"This is its init container {container.get('name')}. {message}"
    code = ended.get("exitCode")
    return PodStatus(
        at=0,
        trouble=trouble,
        reason=clean(reason, 60),
        exit_code=None if code is None else int(code),
        message=clean(message, 250),
        node=clean(pod.get("spec", {}).get("nodeName", ""), 253),
        restarts=int(container.get("restartCount", 0)),
        served=served,
        memory_limit=memory_limit(pod, container.get("name", "")),
    )


def _waits_for(container_status: Any) -> str:
    return str(container_status.get("state", {}).get("waiting", {}).get("reason", ""))


def _has_served(pod: Any, container: str, longest_load: float) -> bool:
    """Whether the pod has served. A pod without a probe is Ready while it loads, so it must outlast any load."""
    status, containers = pod.get("status", {}), pod.get("spec", {}).get("containers") or ()
    probed = any(one.get("name") == container and {"readinessProbe", "startupProbe"} & one.keys() for one in containers)
    ready: Any = next((one for one in status.get("conditions") or () if one.get("type") == "Ready"), {})
    changed, started = _time(ready.get("lastTransitionTime")), _time(status.get("startTime"))
    if ready.get("status") == "True":
        return probed or time.time() - changed > longest_load
    return started > 0 and changed - started > (SET_UP_WITHIN if probed else longest_load)


def _time(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0
