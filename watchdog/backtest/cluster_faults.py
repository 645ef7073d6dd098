"""Incidents that no one engine's series can show: a lost node, and a rollout that never came up."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..detection import Reason, Severity, reasons
from ..incidents import Incident
from ..text import count, duration
from .cluster import STEP, Cluster, Name, Pod, Stretch, merged, node_of, pod_of, workload_of
from .engines import Engine
from .trial import LEAVING, LONG_GAP, Trial

NOTICED_WITHIN = 180  # Kubernetes calls a node lost about a minute after its last word
LISTED = 10


def _incident(
    name: str, labels: dict[str, str], meaning: Reason, at: float, summary: str, remedy: str, members: list[str]
) -> Incident:
    state = meaning.state.value
    incident = Incident(name, None, labels, Severity.CRITICAL.value, at, at, of_group=True, members=members)
    described = replace(incident, state=state, worst_state=state, reason=meaning.name, summary=summary, remedy=remedy)
    return described.with_event(at, "state", summary)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
    return ", ".join(sorted(names)[:LISTED]) + more


def lost_nodes(cluster: Cluster, trials: Mapping[Engine, Trial], until: float) -> Iterator[Incident]:
    """Yield one incident for each loss of a node, which names the node's engines."""
    by_node: defaultdict[Name, list[Engine]] = defaultdict(list)
    for engine in trials:
        by_node[node_of(engine)].append(engine)
    for node, stretches in cluster.lost_nodes.items():
        for lost in stretches:
            onset = Stretch(lost.since - NOTICED_WITHIN, lost.since + STEP)
            members = [engine for engine in by_node[node] if _went_down_at(trials[engine], onset) < math.inf]
            if not members:
                continue  # it was drained first, or its pods served on
            names = _listed([engine.shown for engine in members])
            summary = f"The node {node.name} was lost, and {count(len(members), 'engine')} with it: {names}."
            incident = _incident(
                f"node={node.name}",
                {"node": node.name},
                reasons.ALL_REPLICAS_OUT,
                min(lost.since, *(_went_down_at(trials[engine], onset) for engine in members)),
                summary,
                reasons.POD_FAILED.remedy,
                [engine.name for engine in members],
            )
            if until - lost.until > 2 * STEP:
                outcome = f"The node was back, or removed, after {duration(lost.until - lost.since)}."
                incident = incident.closed(lost.until, outcome)
            for trial in (trials[engine] for engine in members):  # what looked like a removal was an outage after all
                trial.removals = [each for each in trial.removals if not onset.since <= each.began_at <= onset.until]
            yield incident


def _went_down_at(trial: Trial, onset: Stretch) -> float:
    """Return when the engine stopped answering within `onset`, or infinity if it did not."""
    outages = (incident for incident in trial.incidents + trial.removals if incident.is_outage)
    ends = [trial.answered_at, *(incident.began_at for incident in outages)]
    return min((at for at in ends if onset.since <= at <= onset.until), default=math.inf)


def failed_rollouts(
    cluster: Cluster, trials: Mapping[Engine, Trial], startup_limit: float, until: float
) -> Iterator[Incident]:
    """Find each version of a workload whose new pods failed before they ever served."""
    served: defaultdict[Name, list[Stretch]] = defaultdict(list)
    models = {}
    for engine, trial in trials.items():
        served[pod_of(engine)].append(Stretch(trial.first_at, trial.last_at + LEAVING))
        models[workload_of(pod_of(engine))] = engine.model_at(until)
    failed: defaultdict[Name, dict[Name, list[Stretch]]] = defaultdict(dict)
    for name, pod in cluster.pods.items():
        unseen = [each for each in _failures(pod, startup_limit) if not _overlaps(each, served[name])]
        if unseen and workload_of(name) in models:
            failed[name._replace(name=pod.owner or name.name.rpartition("-")[0])][name] = unseen
    for version, pods in failed.items():
        for when in merged((each for stretches in pods.values() for each in stretches), LONG_GAP):
            members = [name for name, stretches in pods.items() if _overlaps(when, stretches)]
            incident = _rollout(cluster, version, members, when, models[workload_of(members[0])])
            if until - when.until > 2 * STEP:
                outcome = f"The new pods were gone, or up, after {duration(when.until - when.since)}."
                incident = incident.closed(when.until, outcome)
            yield incident


def _failures(pod: Pod, startup_limit: float) -> list[Stretch]:
    too_slow = (Stretch(each.since + startup_limit, each.until) for each in pod.unready)
    return merged([*pod.failing, *(each for each in too_slow if each.since < each.until)], LONG_GAP)


def _overlaps(one: Stretch, others: Sequence[Stretch]) -> bool:
    return any(other.since <= one.until and one.since <= other.until for other in others)


def _rollout(cluster: Cluster, version: Name, members: list[Name], when: Stretch, model: str) -> Incident:
    pods = [cluster.pods[name] for name in members]
    waits_for = next((pod.waits_for for pod in pods if pod.waits_for), "")
    crashes = waits_for == "CrashLoopBackOff" or (not waits_for and any(pod.failing for pod in pods))
    meaning = reasons.CRASH_LOOP if crashes else reasons.STARTUP_FAILED if waits_for else reasons.NEVER_STARTED
    names = [name.name for name in members]
    why = f" ({waits_for})" if waits_for else ""
    summary = (
        f"The rollout {version.name} never came up. {count(len(names), 'pod')} never served{why}: {_listed(names)}."
    )
    labels = {"cluster": version.cluster, "namespace": version.namespace, "model": model}
    known = {name: value for name, value in labels.items() if value}
    remedy = "Roll back, and read the pods' events and logs."
    return _incident(f"rollout={version.name}", known, meaning, when.since, summary, remedy, sorted(names))
