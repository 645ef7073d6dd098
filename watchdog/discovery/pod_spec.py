"""What a pod's spec, labels and annotations say about the server in it."""

import re
from typing import Any, NamedTuple

from .. import policy
from ..config.discovery import port_or_name
from ..redact import clean

USUAL_PORT = 8000
PORT_NAMES = ("vllm", "http", "api", "modelserver")
MOST_PORTS = 64
ANNOTATIONS = "vllm-watchdog/"
_LWS = "leaderworkerset.sigs.k8s.io"
_ROLE_LABELS = (
    "llm-d.ai/role",
    "rbg.workloads.x-k8s.io/role-name",  # RoleBasedGroup from 0.7
    "rolebasedgroup.workloads.x-k8s.io/role",
    "role-name",  # AIBrix
    "role",
    "component",  # as SGLang's router selects its workers
    "app.kubernetes.io/component",
    "model",  # production-stack names a model's parts there, such as llama-prefill
    f"{_LWS}/name",
)
# With these, each node of a data-parallel server takes requests itself.
_OWN_API_SERVER = re.compile(r"--data.parallel.(hybrid.lb|external.lb|multi.port|rank|start.rank)|\s-dp[henmr]\b")
_PORT_FOR_EACH_RANK = re.compile(r"--data.parallel.multi.port|\s-dpm\b")
_SWITCHES = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


class Annotations(NamedTuple):
    """The settings that a pod gives itself."""

    ignore: bool = False
    port: int | str | None = None
    canary: bool | None = None
    problem: str = ""


def annotations_of(pod: Any) -> Annotations:
    readers = {"ignore": _switch, "port": port_or_name, "canary": _switch}
    found: dict[str, Any] = {}
    for key, value in (pod.get("metadata", {}).get("annotations") or {}).items():
        if (name := key.removeprefix(ANNOTATIONS)) == key:
            continue
        try:
            if name not in readers:
                raise ValueError(f"is none of {', '.join(readers)}")
            found[name] = readers[name](value)
        except ValueError as error:
            found["problem"] = clean(f"The pod's annotation {key} is ignored, since it {error}.")
    return Annotations(**found)


def _switch(value: str) -> bool:
    if value.strip().lower() not in _SWITCHES:
        raise ValueError("must be true or false")
    return _SWITCHES[value.strip().lower()]


def serving_container(pod: Any, wanted: int | str | None) -> tuple[str, int | None]:
    """Return the server's container and port. The port is None if a name was asked for that the pod does not have."""
    wanted = annotations_of(pod).port or wanted
    containers = sorted(pod.get("spec", {}).get("containers") or [{}], key=lambda one: one.get("name") != "vllm")
    ports = [(one.get("name", ""), port) for one in containers for port in one.get("ports") or ()]
    for choice in (wanted,) if wanted else (USUAL_PORT, *PORT_NAMES):
        for container, port in ports:
            if choice in (port.get("name"), port["containerPort"]):
                return container, int(port["containerPort"])
    first = containers[0].get("name", "")
    if wanted:
        return first, None if isinstance(wanted, str) else wanted
    if flagged := _number_after("--port", command_of(pod, first)):
        return first, flagged
    return (ports[0][0], int(ports[0][1]["containerPort"])) if len(ports) == 1 else (first, USUAL_PORT)


def rank_ports(pod: Any, container: str, first: int) -> range:
    """Return the server's ports. With multi-port load balancing, each local rank has one of its own."""
    command, ranks = command_of(pod, container), 1
    if _PORT_FOR_EACH_RANK.search(command):
        declared = {port["containerPort"] for port in _container(pod, container).get("ports") or ()}
        in_a_row = next(number for number in range(1, 2**16) if first + number not in declared)
        ranks = _number_after("--data.parallel.size.local|-dpl", command) or in_a_row
    return range(first, min(first + min(ranks, MOST_PORTS), 2**16))


def _container(pod: Any, name: str) -> Any:
    return next((one for one in pod.get("spec", {}).get("containers") or () if one.get("name") == name), {})


def memory_limit(pod: Any, container: str) -> float | None:
    limit = str((_container(pod, container).get("resources", {}).get("limits") or {}).get("memory", ""))
    found = re.fullmatch(r"(\d+(?:\.\d+)?)([kKMGT]?)(i?)", limit)
    if found is None:
        return None
    return float(found[1]) * float(1024 if found[3] else 1000) ** " KMGT".index(found[2].upper())


def command_of(pod: Any, container: str) -> str:
    """Return the container's command line with its variables filled in, and then their values, which may be flags."""
    spec = _container(pod, container)
    values = {variable.get("name"): variable.get("value", "") for variable in spec.get("env") or ()}
    words = " ".join([*(spec.get("command") or ()), *(spec.get("args") or ())])
    filled = re.sub(r"\$[({]?(\w+)[)}]?", lambda used: values.get(used[1], "")[:20] or used[0], words)
    return " ".join([filled, *values.values()])


def _number_after(flags: str, command: str) -> int | None:
    found = re.search(rf"""(?<![\w-])(?:{flags})[=\s]["']?(\d{{1,5}})\b""", command)
    return int(found[1]) if found and 0 < int(found[1]) < 2**16 else None


def role(pod: Any) -> str:
    """Return `prefill` or `decode`, if a label says that the pod does only that."""
    labels = pod["metadata"].get("labels") or {}
    for key in _ROLE_LABELS:
        named = set(re.split(r"[-_.]", str(labels.get(key, "")).lower())).intersection(policy.ROLES)
        if named:
            return named.pop() if len(named) == 1 else ""
    return ""


def leader_of(pod: Any, container: str) -> str | None:
    """Return the name of the pod that serves for this one, if this one is a worker without an API server."""
    about, command = pod["metadata"], command_of(pod, container)
    labels = about.get("labels") or {}
    if labels.get(f"{_LWS}/worker-index", "0") == "0":
        return None
    if _OWN_API_SERVER.search(command) and "--headless" not in command:
        return None
    by_index = f"{labels.get(f'{_LWS}/name')}-{labels.get(f'{_LWS}/group-index')}"
    return f"{about['namespace']}/{(about.get('annotations') or {}).get(f'{_LWS}/leader-name') or by_index}"


def may_hide_its_flags(pod: Any, container: str) -> bool:
    """Whether a config file may give a worker an API server."""
    command = command_of(pod, container)
    return re.search(r"--config[=\s]", command) is not None and "--headless" not in command
