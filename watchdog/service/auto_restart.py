"""Restarts an engine, if the operator asked for that, once its evidence is saved."""

from collections.abc import Container
from contextlib import aclosing
from functools import partial

from ..clock import Clock
from ..detection import State
from ..discovery import DiscoveryError, KubernetesSource, Pod, PodApi, Refused
from ..fleet import Fleet, Standing, name_of, standing
from ..incidents import Incident
from ..restart import Restarter, killable
from ..restart.command import Result
from ..snapshot import TargetSnapshot
from ..target import Runner
from ..task_queue import KeyedTaskQueue
from .pod_events import add_event
from .targets import Targets

SETTLED = 5  # targets that appear this soon after the watchdog's start were there before it


class AutoRestart:
    def __init__(
        self, targets: Targets, fleet: Fleet, restarter: Restarter, background: KeyedTaskQueue, clock: Clock
    ) -> None:
        self._targets = targets
        self._fleet = fleet
        self._restarter = restarter
        self._background = background
        self._clock = clock
        self._process: dict[str, int] = {}  # for each incident, the engine's restart count when last seen
        self._started_at = clock.wall()

    def consider(self, runner: Runner, incident: Incident) -> None:
        settings, latest = runner.target.restart, runner.snapshot.assessment
        if not settings.command and not settings.evict:
            return
        if self._process.setdefault(incident.id, latest.restarts) != latest.restarts:
            self._process[incident.id] = latest.restarts
            self._restarter.engine_is_new(incident)
        if incident.recovered_at is not None:
            self._restarter.engine_serves(incident)
        elif not (incident.restart_ran or self._background.busy(incident.id)) and killable(latest, settings, latest.at):
            self._restart(runner, incident)

    def _restart(self, runner: Runner, incident: Incident) -> None:
        settings, pod, pod_log = runner.target.restart, runner.sources.pod, runner.sources.pod_log
        source = pod_log.cluster.source if pod_log else None
        lease = self._targets.lease_of(source) if source else None
        if lease and not lease.held:
            self._restarter.hold(incident, "Not restarting: this replica of the watchdog does not hold the lease.")
            return
        snapshots = self._fleet.roster.snapshots.values()
        scopes = {scope: partial(self._is_back, scope) for scope in self._scopes(runner.snapshot)}
        if not self._restarter.permit(incident, settings, sum(map(_fails, snapshots)), len(snapshots), scopes):
            return
        evict = (lambda: _evict(source, pod, incident)) if settings.evict and source and pod else None
        self._background.add(
            incident.id, lambda: self._restarter.run(incident, settings, evict, lease.renew if lease else None)
        )

    def _scopes(self, snapshot: TargetSnapshot) -> list[str]:
        """Name what shares a budget with the target. A pod that nothing owns goes by its model."""
        record, pod = snapshot.record, self._targets.runners[snapshot.name].sources.pod
        workload = pod and (record.workload or f"{pod.namespace}/{record.model}")
        groups = [f"group {name_of(key)}" for key in self._fleet.groups.keys_of(record.labels)]
        return [f"workload {workload}", *groups] if workload else groups

    def _is_back(self, scope: str) -> bool:
        """Whether the replica last restarted, or one that is new since then, has worked."""
        at, target = self._restarter.last_run(scope)
        to_wall = self._clock.to_wall
        return any(
            (name == target or to_wall(snapshot.watched_since) > max(at, self._started_at + SETTLED))
            and standing(snapshot, None) is Standing.SERVING
            and any(to_wall(rank.moved_at) > at for rank in snapshot.assessment.ranks)
            and scope in self._scopes(snapshot)
            for name, snapshot in self._fleet.roster.snapshots.items()
        )

    def keep_only(self, incident_ids: Container[str]) -> None:
        self._process = {key: restarts for key, restarts in self._process.items() if key in incident_ids}


def _fails(snapshot: TargetSnapshot) -> bool:
    """A stall counts, since engines that hang together are proved a few seconds apart. A warning does not."""
    return standing(snapshot, None) is Standing.UNKNOWN and snapshot.verdict.state is not State.MISCONFIGURED


async def _evict(source: KubernetesSource, pod: Pod, incident: Incident) -> Result:
    try:
        async with aclosing(PodApi(source.settings)) as api:
            await api.evict(pod.namespace, pod.name, pod.uid)
    except DiscoveryError as error:
        status = error.status if isinstance(error, Refused) else 0
        if status in (404, 409):
            return Result(True, "found the pod gone already", "")
        hint = "; allow the account to create pods/eviction" if status == 403 else ""
        return Result(False, "was refused", f"{error}{hint}", again=status != 403)
    await add_event(source, pod, "HungEngineEvicted", incident.id)
    return Result(True, "was accepted", "")
