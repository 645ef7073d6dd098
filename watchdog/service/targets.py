"""The set of targets, from the settings and from discovery, and a runner for each."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from ..clock import Clock
from ..config import Config, Target
from ..config.discovery import AnyDiscovery, OwnPod
from ..detection import State
from ..discovery import KubernetesSource, Lease, Pod, Source, make_source, owns
from ..discovery.lease import Share
from ..logs import Catalogue
from ..probes import Connections
from ..target import Runner, Scale
from ..target.sources.pod_log import AT_ONCE, Cluster

GATHER = 0.1
LONGEST_DOUBT = 60  # of a pod that has gone silent, while the API server is asked about it
log = logging.getLogger(__name__)


class Listener(Protocol):
    def new_runner(self, target: Target, pod: Pod | None) -> Runner: ...
    def on_removed(self, runner: Runner) -> None: ...


class _Lookup(NamedTuple):
    block: AnyDiscovery
    shard: int
    source: Source
    lease: Lease | None
    tasks: list[asyncio.Task[None]]


class _Found(NamedTuple):
    target: Target
    source: Source | None = None  # None for a target in the settings


class Targets:
    def __init__(self, clock: Clock, connections: Connections, share: Share, listener: Listener) -> None:
        self.runners: dict[str, Runner] = {}
        self.sources: dict[str, Source] = {}
        self.found_twice: set[str] = set()  # with other settings, of which only the first apply
        self._clock = clock
        self._connections = connections
        self._share = share
        self._listener = listener
        self._lookups: list[_Lookup] = []
        self._found: dict[str, _Found] = {}  # by discovery
        self._followed: set[str] = set()  # no longer listed, and still watched
        self._log_turn = asyncio.Semaphore(AT_ONCE)
        self._soon: asyncio.TimerHandle | None = None
        self._trust: dict[str, object] = {}
        self._owned: dict[str, bool] = {}
        self._doubted: dict[str, tuple[int, float]] = {}  # by target: the listing that it waits for, and since when
        self._config = Config()
        self._sweeps = 0
        self._catalogue: Callable[[], Catalogue] = Catalogue.load

    @property
    def complete(self) -> bool:
        """Whether every source has answered, so that a target's absence means something."""
        return not self._soon and all(source.targets is not None for source in self.sources.values())

    def configure(self, config: Config, catalogue: Catalogue | None) -> None:
        own_causes = config.causes or self._config.causes
        self._config, self._owned = config, {}
        self._catalogue = (lambda: catalogue) if catalogue else Catalogue.load
        shard, unused, self._lookups = config.shard.index % config.shard.count, self._lookups, []
        for block in filter(None, [*config.discovery, config.own_pod]):  # by content, since a block may have moved
            same = next((lookup for lookup in unused if (lookup.block, lookup.shard) == (block, shard)), None)
            unused = [lookup for lookup in unused if lookup is not same]
            self._lookups.append(same or self._look_up(block, shard))
        for task in (task for lookup in unused for task in lookup.tasks):
            task.cancel()
        self.sources = {f"{each.block.type}/{number}": each.source for number, each in enumerate(self._lookups, 1)}
        for name, runner in self.runners.items():
            if runner.target.log_file and own_causes:
                self._trust[name] = None  # which starts it again, with the new catalogue
        self.reconcile()

    def _look_up(self, block: AnyDiscovery, shard: int) -> _Lookup:
        source, restart = make_source(block), block.defaults.restart
        restarts = (restart.evict or restart.command) and not restart.dry_run and not isinstance(block, OwnPod)
        lease = (
            Lease(source.settings, shard, self._share) if restarts and isinstance(source, KubernetesSource) else None
        )
        work = [source.run(self._changed, self._changed), *([lease.run()] if lease else [])]
        return _Lookup(block, shard, source, lease, [asyncio.create_task(each) for each in work])

    def _changed(self) -> None:
        """A lost node is hundreds of events, and one look at them all will do."""
        self._soon = self._soon or asyncio.get_running_loop().call_later(GATHER, self.reconcile)

    # Kubernetes.

    def lease_of(self, source: Source) -> Lease | None:
        return next((lookup.lease for lookup in self._lookups if lookup.source is source), None)

    @property
    def leases(self) -> list[Lease]:
        return [lookup.lease for lookup in self._lookups if lookup.lease]

    def arriving(self) -> Iterator[str]:
        """Yield the workload of each pod that has no address yet."""
        return (workload for source in self._pod_sources() for workload in source.pending.values())

    def may_be_deleted(self, runner: Runner) -> bool:
        """A pod that stops answering may have been deleted, with our watch on the API server yet to say so."""
        name, pod_log = runner.target.name, runner.sources.pod_log
        source = pod_log.cluster.source if pod_log else None
        if source is None or source.error or not runner.snapshot.verdict.meaning.silent:
            self._doubted.pop(name, None)
            return False
        if name not in self._doubted:
            self._doubted[name] = (source.list_again(), self._clock.now())
        listing, since = self._doubted[name]
        answered = source.listed >= listing and self._soon is None
        return not answered and self._clock.now() - since < LONGEST_DOUBT

    def _pod_sources(self) -> list[KubernetesSource]:
        return [source for source in self.sources.values() if isinstance(source, KubernetesSource)]

    # Starting and stopping runners.

    def reconcile(self) -> None:
        if self._soon:
            self._soon.cancel()
        self._soon = None
        wanted, pod_sources = self._wanted(), self._pod_sources()
        for name in self.runners.keys() - wanted.keys():
            self._remove(name)
        scale = Scale(len(wanted))
        newcomers = len(wanted) - len(self.runners)
        pools = {path: self._pool(each) for path, each in {t.ca_file: t for t, _ in wanted.values()}.items()}
        for name, (target, source) in wanted.items():
            if (pool := pools[target.ca_file]) is None:
                continue
            pod_source = next((each for each in pod_sources if each.pod_of(name)), None)
            pod = pod_source.pod_of(name) if pod_source else None
            if name in self.runners and _is_replaced(self.runners[name], target, pod):
                self._remove(name)
            if name not in self.runners:
                self.runners[name] = self._listener.new_runner(target, pod)
            runner = self.runners[name]
            runner.sources.may_flicker = source is not None and source.may_flicker
            if runner.target != target or self._trust.get(name) is not pool:
                runner.target, self._trust[name] = target, pool
                runner.start(self._connections, self._catalogue, scale.start_delay(name, target.interval, newcomers))
            if pod and pod_source:
                runner.sources.update_pod(pod, Cluster(pod_source, self._catalogue, self._log_turn))
            runner.fit(scale)

    def _remove(self, name: str) -> None:
        runner = self.runners.pop(name)
        runner.sources.stop()
        self._trust.pop(name, None)
        self._doubted.pop(name, None)
        self._listener.on_removed(runner)

    def _pool(self, target: Target) -> object | None:
        try:
            return self._connections.pool(target.ca_file)
        except OSError as error:
            log.error("Cannot load %s (%s); its targets stay as they were", target.ca_file, error.strerror)
            return None

    def _wanted(self) -> dict[str, _Found]:
        static = self._config.targets[1:] if self._config.pod else self._config.targets
        listed = {target.name: _Found(target) for target in static}  # these override what is found
        found: dict[str, _Found] = {}
        self.found_twice = set()
        for source in self.sources.values():
            for target in source.targets or ():
                if found.setdefault(target.name, _Found(target, source)).target != target and target.name not in listed:
                    self.found_twice.add(target.name)
        left = {name: each for name, each in self._found.items() if name not in found}
        self._followed = {name for name in left if self._is_followed(name)}
        # Until a new or changed source has answered, what was found before may be its.
        self._found = found | {name: each for name, each in left.items() if name in self._followed or not self.complete}
        named = listed | {name: each for name, each in self._found.items() if name not in listed}
        shard, known = self._config.shard, self._owned
        self._owned = {name: known[name] if name in known else owns(shard, name) for name in named}
        return {name: each for name, each in named.items() if self._owned[name]}

    def _is_followed(self, name: str) -> bool:
        """Whether a target that has left its source is still watched, since it may have left because it is stuck."""
        source, runner = self._found[name].source, self.runners.get(name)
        if runner is None or source not in self.sources.values() or source is None or not source.may_flicker:
            return False
        latest = runner.snapshot.assessment
        if latest.verdict.state is State.HUNG and latest.connects:
            return source.drops_unready
        return latest.verdict.state is State.STALLED and latest.connects

    def release_followed(self) -> None:
        """Stop watching each followed target that has come to its verdict."""
        if not all(map(self._is_followed, self._followed)):
            self._changed()

    def sweep(self) -> None:
        self._sweeps += 1
        for runner in self.runners.values():
            runner.sources.sweep(self._sweeps, runner.snapshot.assessment)

    def close(self) -> None:
        for task in (self._soon, *(task for lookup in self._lookups for task in lookup.tasks)):
            if task:
                task.cancel()
        for runner in self.runners.values():
            runner.sources.stop()


def _is_replaced(runner: Runner, target: Target, pod: Pod | None) -> bool:
    """Whether another server or pod has taken the target's name. That one is loading."""
    known = runner.sources.pod
    return runner.target.url != target.url or (pod is not None and known is not None and pod.uid != known.uid)
