"""Restarts an engine, if the operator asked for that, once its evidence is saved."""

from contextlib import aclosing
from functools import partial

from ..detection import State
from ..discovery import DiscoveryError, KubernetesSource, Pod, PodApi, Refused
from ..groups import Roster
from ..groups.group import name_of
from ..incidents import Incident
from ..restart import Restarter, killable
from ..restart.command import Result
from ..watching import Watch
from .errands import Errands
from .fleet import Fleet

SETTLED = 5  # targets that appear this soon after the watchdog's start were there before it


def should_kill(watch: Watch) -> bool:
    return killable(watch.assessment, watch.target.restart, watch.clock.now())


class AutoRestart:
    def __init__(self, fleet: Fleet, roster: Roster, restarter: Restarter, errands: Errands, started_at: float) -> None:
        self._fleet, self._watches, self._roster = fleet, fleet.watches, roster
        self._restarter, self._errands = restarter, errands
        self._process: dict[str, int] = {}  # for each incident, the engine's restart count when last seen
        self._started_at = started_at

    def consider(self, watch: Watch, incident: Incident) -> None:
        settings, latest = watch.target.restart, watch.assessment
        if not settings.command and not settings.evict:
            return
        if self._process.setdefault(incident.id, latest.restarts) != latest.restarts:
            self._process[incident.id], incident.restart_ran = latest.restarts, False
        if watch.recovering:
            self._restarter.engine_serves(incident)
        elif not incident.restart_ran and not self._errands.busy(incident.id) and should_kill(watch):
            self._restart(watch, incident)

    def _restart(self, watch: Watch, incident: Incident) -> None:
        settings, source, pod = watch.target.restart, watch.pod_log and watch.pod_log.cluster.source, watch.pod
        lease = self._fleet.lease_of(source) if source else None
        if lease and not lease.held:
            self._restarter.hold(incident, "Not restarting: this replica of the watchdog does not hold the lease.")
            return
        failing = sum(other.verdict.state.badness >= State.STALLED.badness for other in self._watches.values())
        scopes = {scope: partial(self._is_back, scope) for scope in self._scopes(watch)}
        if not self._restarter.permit(incident, settings, failing, len(self._watches), scopes):
            return
        evict = (lambda: _evict(source, pod)) if settings.evict and source and pod else None
        self._errands.add(
            incident.id, lambda: self._restarter.run(incident, settings, evict, lease.renew if lease else None)
        )

    def _scopes(self, watch: Watch) -> list[str]:
        """What shares a budget with it. A pod that nothing owns goes by its model."""
        workload = watch.pod and (watch.workload or f"{watch.pod.namespace}/{self._roster.model_of(watch)}")
        groups = [f"group {name_of(key)}" for _, key in self._roster.keys_of(watch)]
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
        hint = "; allow the account to create pods/eviction" * (status == 403)
        return Result(False, "was refused", f"{error}{hint}", again=status != 403)
    return Result(True, "was accepted", "")
