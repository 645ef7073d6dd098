"""How fast each rank is, against what its work should cost. What it has learned outlives the process."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

from ... import observations as seen
from ...config import Thresholds
from ..events import Delta, Event, NewProcess, Ranks, Reply, UsualCost
from ..speed import samples
from ..speed.baselines import successor
from ..speed.cost import CostModel
from ..speed.slowness import FORGET_AFTER, Against, RankSpeed, Slowness
from ..speed.windows import Window, Windows

NOTHING_LEARNED = seen.Baseline(0)


class SpeedView(NamedTuple):
    ranks: Mapping[str, RankSpeed]
    baseline: seen.Baseline  # the same object until it changes


@dataclass(slots=True)
class Speed:
    hears: ClassVar[tuple[type, ...]] = (
        Delta,
        Reply,
        Ranks,
        NewProcess,
        seen.Rest,
        seen.Version,
        seen.Baseline,
        seen.SiblingSpeed,
    )
    LOOKS_BACK: ClassVar[float] = FORGET_AFTER

    _baseline: seen.Baseline = NOTHING_LEARNED
    _siblings: seen.SiblingSpeed | None = None
    _ranks: dict[str, tuple[Windows, Slowness]] = field(default_factory=dict)

    def view(self, now: float) -> SpeedView:
        speeds = {
            name: slowness.speed
            for name, (_, slowness) in self._ranks.items()
            if slowness.speed and now - slowness.speed.at < FORGET_AFTER
        }
        return SpeedView(speeds, self._baseline)

    def observe(self, event: Event, limits: Thresholds) -> UsualCost | None:
        known = self._baseline
        match event:
            case Delta() if event.new.awake != 0:
                return self._read(event, limits) if event.seconds > 0 and not event.exact else None
            case Reply() if event.model and event.model != known.model:
                self._adopt(seen.Baseline(event.at, event.model, known.version))
            case Delta() | seen.Rest(reason="asleep" | "paused") | NewProcess():
                self._adopt(known)  # which ends any spell
            case Ranks():
                self._ranks = {name: rank for name, rank in self._ranks.items() if name in event.names}
            case seen.SiblingSpeed():
                self._siblings = event if event.costs or event.token or event.grouped else None
            case seen.Baseline():
                self._adopt(event)
            case seen.Version() if event.version != known.version:
                learned = successor(known, event.at) if known.version else known
                self._adopt(replace(learned, at=event.at, version=event.version))
        return None

    def _adopt(self, baseline: seen.Baseline) -> None:
        self._baseline = baseline
        self._ranks = {}

    def _read(self, delta: Delta, limits: Thresholds) -> UsualCost | None:
        name = delta.engine
        if name not in self._ranks:
            learned = self._baseline.costs.get(name)
            self._ranks[name] = Windows(), Slowness(CostModel(learned) if learned else None)
        windows, slowness = self._ranks[name]
        window = windows.add(delta, hurry=slowness.pages)  # so that a recovery shows at once
        if window is None:
            return None
        if slowness.model is None:
            slowness.model = samples.model_of(self._baseline.token.get(name, ()), window)
        slowness.take(window, limits, *self._reference(window))
        assert slowness.model
        if slowness.model.numbers is not self._baseline.costs.get(name):
            self._keep(name, slowness.model, delta.at)
        return UsualCost(name, slowness.model)

    def _reference(self, window: Window) -> tuple[CostModel | None, Against]:
        """Another model to hold it against. In a group, a new version is compared once, for all of its replicas."""
        siblings, baseline = self._siblings, self._baseline
        if baseline.accepted:
            return None, Against.ITSELF
        if siblings:
            theirs = CostModel(siblings.costs) if siblings.costs else samples.model_of(siblings.token, window)
            return theirs, Against.SIBLINGS
        return CostModel(baseline.before) if baseline.before else None, Against.LAST_VERSION

    def _keep(self, name: str, model: CostModel, at: float) -> None:
        old = self._baseline
        costs = {rank: numbers for rank, numbers in old.costs.items() if rank in self._ranks}
        unconverted = {rank: row for rank, row in old.token.items() if rank != name and rank in self._ranks}
        self._baseline = replace(old, at=at, costs=costs | {name: model.numbers}, token=unconverted, first_token={})
