"""What each target's judge has learned, kept across restarts of the watchdog."""

import time
from collections.abc import Container

from ..clock import Clock
from ..detection import reasons
from ..history import UptimeLog
from ..observations import Drain
from ..snapshot import TargetSnapshot
from ..storage import Store
from ..target import Runner
from .baselines import Baselines
from .canary_deaths import DeathRecords


class TargetMemory:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock
        self._baselines = Baselines(store)
        self._deaths = DeathRecords(store)
        self._drained_at = store.restore("drained", float)  # on the wall clock
        self.uptime = UptimeLog(store, clock.wall)
        stopped_at = store.restore("stopped", float).get("at")
        store.delete("stopped", "at")
        # The engines of a host that was shut down in good order are loading after its boot, and not dead.
        self.has_rebooted = stopped_at is not None and clock.wall() - stopped_at > time.monotonic()

    def recall(self, runner: Runner) -> None:
        name, now = runner.target.name, self._clock.now()
        for observation in filter(None, [self._baselines.recall(name, now), self._deaths.recall(name, now)]):
            runner.observe(observation)
        if name in self._drained_at:
            runner.observe(Drain(self._drained_at[name] - self._clock.to_wall(0)))

    def drain(self, runner: Runner) -> None:
        self._drained_at[runner.target.name] = self._clock.wall()
        self._store.put("drained", runner.target.name, self._clock.wall())
        runner.observe(Drain(self._clock.now()))

    def keep(self, snapshot: TargetSnapshot) -> None:
        self._baselines.keep(snapshot)
        self._deaths.keep(snapshot)
        is_judged = snapshot.verdict.remembered or not snapshot.assessment.untested
        self.uptime.note(snapshot.name, snapshot.verdict.state if is_judged else None, snapshot.labels)
        if snapshot.name in self._drained_at and snapshot.verdict.meaning is not reasons.DRAINING:
            self._forget_drain(snapshot.name)

    def _forget_drain(self, name: str) -> None:
        del self._drained_at[name]
        self._store.delete("drained", name)

    def keep_only(self, names: Container[str]) -> None:
        self._baselines.keep_only(names)
        self._deaths.keep_only(names)
        for name in [name for name in self._drained_at if name not in names]:
            self._forget_drain(name)

    def stop(self) -> None:
        self.uptime.tick(last=True)
        self._store.put("stopped", "at", self._clock.wall())
