"""The set of targets, from the settings and from discovery, and a watch on each."""

import asyncio
import logging
import zlib
from collections.abc import Callable
from typing import Protocol

from ..clock import Clock
from ..config import Config, Target
from ..config.discovery import AnyDiscovery
from ..discovery import Source, make_source, owns
from ..logs import Catalogue
from ..probes import Connections
from ..watching import Watch

SMALL_FLEET = 20
PAGES_KEPT_PER_SECOND = 5
SWEEP_SPREAD = 50
log = logging.getLogger(__name__)


class Listener(Protocol):
    def on_added(self, watch: Watch) -> None: ...
    def on_removed(self, name: str) -> None: ...


def _phase(name: str) -> float:
    return zlib.crc32(name.encode()) / 2**32


class Fleet:
    def __init__(self, clock: Clock, connections: Connections) -> None:
        self._clock, self._connections = clock, connections
        self.watches: dict[str, Watch] = {}
        self.sources: dict[str, Source] = {}
        self._lookups: dict[str, tuple[AnyDiscovery, asyncio.Task[None]]] = {}
        self._found: dict[str, list[Target]] = {}
        self._trust: dict[str, object] = {}
        self._owned: dict[str, bool] = {}
        self._config = Config()
        self._catalogue: Callable[[], Catalogue] = Catalogue.load
        self.listener: Listener

    @property
    def complete(self) -> bool:
        """Whether every source has answered, so that a target's absence means something."""
        return all(source.targets is not None for source in self.sources.values())

    def configure(self, config: Config, catalogue: Catalogue | None) -> None:
        own_causes = config.causes or self._config.causes
        self._config, self._owned = config, {}
        self._catalogue = (lambda: catalogue) if catalogue else Catalogue.load
        wanted = {f"{block.type}/{number}": block for number, block in enumerate(config.discovery, 1)}
        for key in [key for key, (block, _) in self._lookups.items() if wanted.get(key) != block]:
            self._lookups.pop(key)[1].cancel()
            del self.sources[key]
        for key, block in wanted.items():
            if key not in self.sources:
                source = self.sources[key] = make_source(block)
                self._lookups[key] = (block, asyncio.create_task(source.run(self.reconcile)))
        for name, watch in self.watches.items():
            if watch.follower and own_causes:
                self._trust[name] = None  # which starts it again, with the new catalogue
        self.reconcile()

    def reconcile(self) -> None:
        wanted = self._wanted()
        for name in self.watches.keys() - wanted.keys():
            self.watches.pop(name).stop()
            del self._trust[name]
            self.listener.on_removed(name)
        large = len(wanted) > SMALL_FLEET
        pools = {path: self._pool(target) for path, target in {t.ca_file: t for t in wanted.values()}.items()}
        for name, target in wanted.items():
            watch = self.watches.get(name)
            if pools[target.ca_file] is None:
                continue
            if watch is None or watch.target != target or self._trust[name] is not pools[target.ca_file]:
                watch = self._start(target, watch, _phase(name) * min(target.interval, 5) * large)
                self._trust[name] = pools[target.ca_file]
            watch.keep_page_every = len(wanted) / PAGES_KEPT_PER_SECOND
            if watch.patrol:
                watch.patrol.grid = 0.1 * large

    def _pool(self, target: Target) -> object | None:
        try:
            return self._connections.pool(target.ca_file)
        except OSError as error:
            log.error("Cannot load %s (%s); its targets stay as they were", target.ca_file, error.strerror)
            return None

    def _wanted(self) -> dict[str, Target]:
        # A source whose settings changed keeps its old list until it has looked again.
        self._found = {
            key: self._found.get(key, []) if source.targets is None else source.targets
            for key, source in self.sources.items()
        }
        named: dict[str, Target] = {}
        for targets in (self._config.targets, *self._found.values()):
            for target in targets:
                named.setdefault(target.name, target)
        shard, known = self._config.shard, self._owned
        self._owned = {name: known[name] if name in known else owns(shard, name) for name in named}
        return {name: target for name, target in named.items() if self._owned[name]}

    def _start(self, target: Target, watch: Watch | None, delay: float) -> Watch:
        if watch and watch.target.url != target.url:
            watch.stop()
            self.listener.on_removed(target.name)
            watch = None
        if watch is None:
            watch = self.watches[target.name] = Watch(target, self._clock)
            self.listener.on_added(watch)
        watch.target = target
        watch.start(self._connections, self._catalogue, delay)
        return watch

    def sweep(self) -> None:
        for name, watch in self.watches.items():
            if watch.patrol:
                watch.patrol.sweep_at = self._clock.now() + _phase(name) * SWEEP_SPREAD

    def close(self) -> None:
        for _, task in self._lookups.values():
            task.cancel()
        for watch in self.watches.values():
            watch.stop()
