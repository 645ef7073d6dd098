"""The set of targets, from the settings and from discovery, and a watch on each."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from ..clock import Clock
from ..config import Config, Target
from ..config.discovery import AnyDiscovery
from ..discovery import KubernetesSource, Lease, Source, make_source, owns
from ..discovery.lease import Share
from ..logs import Catalogue
from ..probes import Connections
from ..target import Scale, Watch
from ..target.sources.pod_log import AT_ONCE, Cluster

GATHER = 0.1
LONGEST_DOUBT = 60  # of a pod that has gone silent, while the API server is asked about it
log = logging.getLogger(__name__)


class Listener(Protocol):
    def on_added(self, watch: Watch) -> None: ...
    def on_removed(self, name: str, watch: Watch) -> None: ...


class _Lookup(NamedTuple):
    block: AnyDiscovery
    shard: int
    source: Source
    lease: Lease | None
    tasks: list[asyncio.Task[None]]


class Fleet:
    def __init__(self, clock: Clock, connections: Connections, share: Share) -> None:
        self._clock = clock
        self._connections = connections
        self._share = share
        self.watches: dict[str, Watch] = {}
        self.sources: dict[str, Source] = {}
        self.found_twice: set[str] = set()  # with other settings, of which only the first apply
        self._lookups: list[_Lookup] = []
        self._found: list[Target] = []
        self._log_turn = asyncio.Semaphore(AT_ONCE)
        self._soon: asyncio.TimerHandle | None = None
        self._trust: dict[str, object] = {}
        self._owned: dict[str, bool] = {}
        self._doubted: dict[str, tuple[int, float]] = {}  # by target: the listing that it waits for, and since when
        self._config = Config()
        self._sweeps = 0
        self._catalogue: Callable[[], Catalogue] = Catalogue.load
        self.listener: Listener

    @property
    def complete(self) -> bool:
        """Whether every source has answered, so that a target's absence means something."""
        return not self._soon and all(source.targets is not None for source in self.sources.values())

    def configure(self, config: Config, catalogue: Catalogue | None) -> None:
        own_causes = config.causes or self._config.causes
        self._config, self._owned = config, {}
        self._catalogue = (lambda: catalogue) if catalogue else Catalogue.load
        shard, unused, self._lookups = config.shard.index % config.shard.count, self._lookups, []
        for block in config.discovery:  # by content, since a block may have moved
            same = next((lookup for lookup in unused if (lookup.block, lookup.shard) == (block, shard)), None)
            unused = [lookup for lookup in unused if lookup is not same]
            self._lookups.append(same or self._look_up(block, shard))
        for task in (task for lookup in unused for task in lookup.tasks):
            task.cancel()
        self.sources = {f"{each.block.type}/{number}": each.source for number, each in enumerate(self._lookups, 1)}
        for name, watch in self.watches.items():
            if watch.target.log_file and own_causes:
                self._trust[name] = None  # which starts it again, with the new catalogue
        self.reconcile()

    def _look_up(self, block: AnyDiscovery, shard: int) -> _Lookup:
        source, restart = make_source(block), block.defaults.restart
        restarts = isinstance(source, KubernetesSource) and (restart.evict or restart.command) and not restart.dry_run
        lease = (
            Lease(source.settings, shard, self._share) if restarts and isinstance(source, KubernetesSource) else None
        )
        work = [source.run(self._changed, self._changed), *([lease.run()] if lease else [])]
        return _Lookup(block, shard, source, lease, [asyncio.create_task(each) for each in work])

    def _changed(self) -> None:
        """A lost node is hundreds of events, and one look at them all will do."""
        self._soon = self._soon or asyncio.get_running_loop().call_later(GATHER, self.reconcile)

    def lease_of(self, source: Source) -> Lease | None:
        return next((lookup.lease for lookup in self._lookups if lookup.source is source), None)

    @property
    def leases(self) -> list[Lease]:
        return [lookup.lease for lookup in self._lookups if lookup.lease]

    def pending(self) -> Iterator[str]:
        """The workload of each pod that has no address yet."""
        return (workload for source in self._pod_sources() for workload in source.pending.values())

    def awaits_word_of(self, watch: Watch) -> bool:
        """A pod that stops answering may have been deleted, with our watch on the API server yet to say so."""
        source = watch.pod_log.cluster.source if watch.pod_log else None
        if source is None or source.error or not watch.verdict.meaning.silent:
            self._doubted.pop(watch.target.name, None)
            return False
        if watch.target.name not in self._doubted:
            self._doubted[watch.target.name] = (source.list_again(), self._clock.now())
        listing, since = self._doubted[watch.target.name]
        answered = source.listed >= listing and self._soon is None
        return not answered and self._clock.now() - since < LONGEST_DOUBT

    def _pod_sources(self) -> list[KubernetesSource]:
        return [source for source in self.sources.values() if isinstance(source, KubernetesSource)]

    def _place(self, watch: Watch, sources: list[KubernetesSource]) -> None:
        name = watch.target.name
        if source := next((source for source in sources if name in source.pods), None):
            watch.place(source.pods[name], Cluster(source, self._catalogue, self._log_turn))

    def reconcile(self) -> None:
        if self._soon:
            self._soon.cancel()
        self._soon, sources = None, self._pod_sources()
        wanted = self._wanted()
        for name in self.watches.keys() - wanted.keys():
            self.watches[name].stop()
            del self._trust[name]
            self._doubted.pop(name, None)
            self.listener.on_removed(name, self.watches.pop(name))
        scale = Scale(len(wanted))
        newcomers = len(wanted) - len(self.watches)
        pools = {path: self._pool(target) for path, target in {t.ca_file: t for t in wanted.values()}.items()}
        for name, target in wanted.items():
            watch = self.watches.get(name)
            if pools[target.ca_file] is None:
                continue
            if (
                watch is None
                or watch.target != target
                or self._trust[name] is not pools[target.ca_file]
                or self._replaced(watch, sources)
            ):
                watch = self._start(target, watch, scale.start_delay(name, target.interval, newcomers))
                self._trust[name] = pools[target.ca_file]
            self._place(watch, sources)
            watch.fit(scale)

    def _replaced(self, watch: Watch, sources: list[KubernetesSource]) -> bool:
        """Whether another pod has taken its name, and perhaps its address. That one is loading."""
        pod = next((source.pods[watch.target.name] for source in sources if watch.target.name in source.pods), None)
        return pod is not None and watch.pod is not None and pod.uid != watch.pod.uid

    def _pool(self, target: Target) -> object | None:
        try:
            return self._connections.pool(target.ca_file)
        except OSError as error:
            log.error("Cannot load %s (%s); its targets stay as they were", target.ca_file, error.strerror)
            return None

    def _wanted(self) -> dict[str, Target]:
        # Until a new or changed source has answered, what was found before may be its.
        found = [target for source in self.sources.values() for target in source.targets or ()]
        self._found = (
            found if self.complete else [*{target.name: target for target in reversed(found + self._found)}.values()]
        )
        named: dict[str, Target] = {}
        self.found_twice = set()
        listed = {target.name for target in self._config.targets}  # these override what is found, on purpose
        for targets in (self._config.targets, self._found):
            for target in targets:
                first = named.setdefault(target.name, target)
                if first is not target and first.name not in listed and first != target:
                    self.found_twice.add(target.name)
        shard, known = self._config.shard, self._owned
        self._owned = {name: known[name] if name in known else owns(shard, name) for name in named}
        return {name: target for name, target in named.items() if self._owned[name]}

    def _start(self, target: Target, watch: Watch | None, delay: float) -> Watch:
        if watch and (watch.target.url != target.url or self._replaced(watch, self._pod_sources())):
            watch.stop()
            self.listener.on_removed(target.name, watch)
            watch = None
        if watch is None:
            watch = self.watches[target.name] = Watch(target, self._clock)
            self.listener.on_added(watch)
        watch.target = target
        watch.start(self._connections, self._catalogue, delay)
        return watch

    def sweep(self) -> None:
        self._sweeps += 1
        for watch in self.watches.values():
            watch.sweep(self._sweeps)

    def close(self) -> None:
        for task in (self._soon, *(task for lookup in self._lookups for task in lookup.tasks)):
            if task:
                task.cancel()
        for watch in self.watches.values():
            watch.stop()
