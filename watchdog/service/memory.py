"""What is remembered of each target across restarts of the watchdog, other than its incidents."""

import time
from collections.abc import Mapping

from ..clock import Clock
from ..detection import State
from ..incidents import Store, UptimeLog
from ..observations import Served
from ..target import Watch
from .baselines import Baselines
from .canary_deaths import DeathRecords
from .labels import TargetLabels

SHORT_ABSENCE = 120


class TargetMemory:
    def __init__(self, store: Store, labels: TargetLabels, clock: Clock) -> None:
        self._store = store
        self._labels = labels
        self._clock = clock
        self._served = self._restore_served()
        self._baselines = Baselines(store)
        self._deaths = DeathRecords(store)
        self._models: dict[str, str] = {}  # as last seen, by target
        self.uptime = UptimeLog(store, clock.wall)

    def _restore_served(self) -> set[str]:
        """After an orderly stop and then a reboot or a long absence, a refused port is an engine that loads."""
        served = set()
        since_boot = time.monotonic()
        for name, stopped_at in self._store.restore("served", lambda at: at if at is True else float(at)).items():
            if stopped_at is True or self._clock.wall() - stopped_at < min(SHORT_ABSENCE, since_boot):
                served.add(name)
                self._store.put("served", name, True)
            else:
                self._store.delete("served", name)
        return served

    def recall(self, watch: Watch) -> None:
        self._baselines.recall(watch)
        self._deaths.recall(watch)
        if watch.target.name in self._served:
            watch.observe(Served(self._clock.now()))

    def keep(self, watch: Watch) -> None:
        name = watch.target.name
        if watch.assessment.served and name not in self._served:
            self._served.add(name)
            self._store.put("served", name, True)
        self._baselines.keep(watch)
        self._deaths.keep(watch)
        if watch.model != self._models.get(name, ""):
            self._models[name] = watch.model
            self.keep_labels(watch)
        self.uptime.note(name, watch.verdict.state, lambda: self._labels.of(watch))

    def keep_labels(self, watch: Watch) -> None:
        self._labels.learn(watch)
        self.uptime.relabel(watch.target.name, self._labels.of(watch))

    def forget(self, name: str) -> None:
        self.uptime.end(name)
        self._served.discard(name)
        self._models.pop(name, None)
        self._store.delete("served", name)

    def keep_only(self, watches: Mapping[str, Watch]) -> None:
        for name in self._served - watches.keys():
            self.forget(name)
        self._baselines.keep_only(watches)
        self._deaths.keep_only(watches)

    def stop(self, well: Mapping[str, Watch]) -> None:
        """`well` are the targets without an incident."""
        self.uptime.tick(last=True)
        for name in self._served & well.keys():
            if well[name].verdict.state is not State.DEAD:
                self._store.put("served", name, self._clock.wall())
