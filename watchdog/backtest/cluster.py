"""What kube-state-metrics recorded of the engines' pods and nodes. Without its series, all of this is empty."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..discovery.pods import CANNOT_START
from .engines import DAY, HOUR, Engine, any_of
from .prometheus import Prometheus, matcher

STEP = 60
NAMES_PER_QUERY = 40
# What a Deployment, a StatefulSet or a LeaderWorkerSet adds to its name to name a pod.
_POD_SUFFIX = re.compile(r"(-[a-z0-9]{1,10}-[a-z0-9]{5}|(-\d+)+|-[a-z0-9]+)$")


class Stretch(NamedTuple):
    since: float
    until: float


class Name(NamedTuple):
    """The name of a pod, a workload or a node. A node has no namespace."""

    cluster: str
    namespace: str
    name: str


@dataclass
class Pod:
    node: str = ""
    owner: str = ""  # its ReplicaSet, which stands for one version of a Deployment
    unready: list[Stretch] = field(default_factory=list)
    failing: list[Stretch] = field(default_factory=list)
    waits_for: str = ""  # such as CrashLoopBackOff


def pod_of(engine: Engine) -> Name:
    return Name(*(engine.labels.get(name, "") for name in ("cluster", "namespace", "pod")))


def node_of(engine: Engine) -> Name:
    return Name(engine.labels.get("cluster", ""), "", engine.labels.get("node", ""))


def workload_of(pod: Name) -> Name:
    return pod._replace(name=_POD_SUFFIX.sub("", pod.name))


def merged(stretches: Iterable[Stretch], within: float) -> list[Stretch]:
    found: list[Stretch] = []
    for each in sorted(stretches):
        if found and each.since - found[-1].until <= within:
            found[-1] = Stretch(found[-1].since, max(found[-1].until, each.until))
        else:
            found.append(each)
    return found


class Cluster:
    def __init__(self) -> None:
        self.pods: defaultdict[Name, Pod] = defaultdict(Pod)  # of the engines' workloads, whether they served or not
        self.lost_nodes: dict[Name, list[Stretch]] = {}

    def read(self, server: Prometheus, engines: Sequence[Engine], period: tuple[float, float]) -> None:
        """Read what kube-state-metrics knew in the period, and give each engine its `node`."""
        in_pods = [engine for engine in engines if "pod" in engine.labels]
        for names in _batches(workload_of(pod_of(engine)).name for engine in in_pods):
            self._read_pods(server, matcher("pod", f"({any_of(names)})-.*|{any_of(names)}", "=~"), period)
        for engine in in_pods:
            if (pod := self.pods.get(pod_of(engine))) and pod.node:
                engine.labels.setdefault("node", pod.node)
        for names in _batches(engine.labels.get("node", "") for engine in engines):
            series = (
                f'kube_node_status_condition{{condition="Ready",status="true",{matcher("node", any_of(names), "=~")}}}'
            )
            for labels, stretches in _stretches(server, f"max by (cluster,node) ({series}) == 0", period):
                node = Name(labels.get("cluster", ""), "", labels.get("node", ""))
                self.lost_nodes[node] = merged([*self.lost_nodes.get(node, ()), *stretches], 5 * STEP)

    def _read_pods(self, server: Prometheus, pods: str, period: tuple[float, float]) -> None:
        by = "cluster,namespace,pod"
        first, last = (int(at // HOUR) * HOUR + HOUR for at in period)
        info = f"count by ({by},node,created_by_name) (count_over_time(kube_pod_info{{{pods}}}[1h]))"
        for row in server.series(info, first, last, HOUR, at_once=DAY):
            pod = self._pod(row["metric"])
            pod.node = row["metric"].get("node", pod.node)
            pod.owner = row["metric"].get("created_by_name", pod.owner)
        unready = f'max by ({by}) (kube_pod_status_ready{{condition="true",{pods}}}) == 0'
        for labels, stretches in _stretches(server, unready, period):
            pod = self._pod(labels)
            pod.unready = merged([*pod.unready, *stretches], STEP)
        causes = matcher("reason", any_of(["CrashLoopBackOff", *CANNOT_START]), "=~")
        waiting = f"max by ({by},reason) (kube_pod_container_status_waiting_reason{{{causes},{pods}}}) == 1"
        restarting = f"max by ({by}) (changes(kube_pod_container_status_restarts_total{{{pods}}}[15m])) >= 2"
        for query in (waiting, restarting):
            for labels, stretches in _stretches(server, query, period):
                pod = self._pod(labels)
                pod.failing += stretches
                pod.waits_for = labels.get("reason", pod.waits_for)

    def _pod(self, labels: dict[str, str]) -> Pod:
        return self.pods[Name(*(labels.get(name, "") for name in ("cluster", "namespace", "pod")))]


def _batches(names: Iterable[str]) -> Iterator[list[str]]:
    distinct = sorted(set(names) - {""})
    return (distinct[start : start + NAMES_PER_QUERY] for start in range(0, len(distinct), NAMES_PER_QUERY))


def _stretches(
    server: Prometheus, query: str, period: tuple[float, float]
) -> Iterator[tuple[dict[str, str], list[Stretch]]]:
    """When each series of the query had a value."""
    first, last = (int(at // STEP) * STEP for at in period)
    for row in server.series(query, first, last, STEP, at_once=DAY):
        yield row["metric"], merged((Stretch(float(at), float(at)) for at, _ in row["values"]), STEP)
