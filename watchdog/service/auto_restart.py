"""Restarts an engine, if the operator asked for that, once its evidence is saved."""

from contextlib import aclosing
from functools import partial

from ..detection import Severity, State, Verdict
from ..discovery import DiscoveryError, KubernetesSource, Pod, PodApi, Refused
from ..groups import GroupMonitor, name_of
from ..incidents import Incident
from ..restart import Restarter, killable
from ..restart.command import Result
from ..target import Watch
from .fleet import Fleet
from .labels import TargetLabels
from .task_queue import KeyedTaskQueue

SETTLED = 5  # targets that appear this soon after the watchdog's start were there before it


def should_kill(watch: Watch) -> bool:
    return killable(watch.assessment, watch.target.restart, watch.clock.now())


def _is_down(verdict: Verdict) -> bool:
    """A stall counts, since engines that hang together are proved a few seconds apart. A warning does not."""
    return (verdict.severity is Severity.CRITICAL and not verdict.meaning.partial) or verdict.state is State.STALLED


class AutoRestart:
    def __init__(
        self,
        fleet: Fleet,
        labels: TargetLabels,
        monitor: GroupMonitor,
        restarter: Restarter,
        background: KeyedTaskQueue,
        started_at: float,
    ) -> None:
        self._fleet = fleet
        self._watches = fleet.watches
        self._labels = labels
        self._monitor = monitor
        self._restarter = restarter
        self._background = background
        self._process: dict[str, int] = {}  # for each incident, the engine's restart count when last seen
        self._started_at = started_at

    def consider(self, watch: Watch, incident: Incident) -> None:
        settings, latest = watch.target.restart, watch.assessment
        if not settings.command and not settings.evict:
            return
        if self._process.setdefault(incident.id, latest.restarts) != latest.restarts:
            self._process[incident.id] = latest.restarts
            incident.restart_ran = False
        if watch.recovering:
            self._restarter.engine_serves(incident)
        elif not incident.restart_ran and not self._background.busy(incident.id) and should_kill(watch):
            self._restart(watch, incident)

    def _restart(self, watch: Watch, incident: Incident) -> None:
        settings, pod = watch.target.restart, watch.pod
        source = watch.pod_log.cluster.source if watch.pod_log else None
        lease = self._fleet.lease_of(source) if source else None
        if lease and not lease.held:
            self._restarter.hold(incident, "Not restarting: this replica of the watchdog does not hold the lease.")
            return
        failing = sum(_is_down(other.verdict) for other in self._watches.values())
        scopes = {scope: partial(self._is_back, scope) for scope in self._scopes(watch)}
        if not self._restarter.permit(incident, settings, failing, len(self._watches), scopes):
            return
        evict = (lambda: _evict(source, pod)) if settings.evict and source and pod else None
        self._background.add(
            incident.id, lambda: self._restarter.run(incident, settings, evict, lease.renew if lease else None)
        )

    def _scopes(self, watch: Watch) -> list[str]:
        """What shares a budget with it. A pod that nothing owns goes by its model."""
        workload = watch.pod and (watch.workload or f"{watch.pod.namespace}/{self._labels.model_of(watch)}")
        groups = [f"group {name_of(key)}" for key in self._monitor.keys_of(self._labels.of(watch))]
        return [f"workload {workload}", *groups] if workload else groups

    def _is_back(self, scope: str) -> bool:
        """Whether the replica last restarted, or one that is new since then, has worked."""
        at, target = self._restarter.last_run(scope)
        return any(
            (name == target or watch.clock.to_wall(watch.created_at) > max(at, self._started_at + SETTLED))
            and watch.verdict.state in (State.HEALTHY, State.SATURATED)
            and any(watch.clock.to_wall(rank.moved_at) > at for rank in watch.assessment.ranks)
            and scope in self._scopes(watch)
            for name, watch in self._watches.items()
        )

    def forget(self, incident: Incident) -> None:
        self._process.pop(incident.id, None)


async def _evict(source: KubernetesSource, pod: Pod) -> Result:
    try:
        async with aclosing(PodApi(source.settings)) as api:
            await api.evict(pod.namespace, pod.name, pod.uid)
    except DiscoveryError as error:
        status = error.status if isinstance(error, Refused) else 0
        if status in (404, 409):
            return Result(True, "found the pod gone already", "")
        hint = "; allow the account to create pods/eviction" if status == 403 else ""
        return Result(False, "was refused", f"{error}{hint}", again=status != 403)
    return Result(True, "was accepted", "")
