"""Tells each judge what only the fleet's view shows: a gateway's engines, and the speed of a replica's siblings."""

import math
from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from ..fleet import FleetView, Rollouts, backends, sibling_speeds
from ..observations import Backends, SiblingSpeed
from ..target import Runner

ROLLOUTS_EVERY = 10
SIBLINGS_EVERY = 30
_NO_BACKENDS, _NO_SIBLINGS = Backends(0), SiblingSpeed(0)


class Briefing:
    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts = rollouts
        self.slower: dict[str, str] = {}  # by group, the warning that a new version is slower
        self._rollouts_at = self._siblings_at = -math.inf
        self._backends: WeakKeyDictionary[Runner, Backends] = WeakKeyDictionary()
        self._siblings: WeakKeyDictionary[Runner, SiblingSpeed] = WeakKeyDictionary()

    def give(self, view: FleetView, runners: Mapping[str, Runner], now: float, wall: float) -> None:
        for name in view.routes.keys() & runners.keys():
            engines = backends(view.routes[name], now)
            if self._backends.get(runners[name], _NO_BACKENDS) != engines:
                self._backends[runners[name]] = engines
                runners[name].observe(replace(engines, at=now))
        if now - self._rollouts_at >= ROLLOUTS_EVERY:
            self._rollouts_at = now
            self.slower = self.rollouts.compare(view.groups.values(), wall)
        if now - self._siblings_at >= SIBLINGS_EVERY:
            self._siblings_at = now
            speeds = sibling_speeds(view.groups.values())
            for name, runner in runners.items():
                speed = speeds.get(name, _NO_SIBLINGS)
                if self._siblings.get(runner, _NO_SIBLINGS) != speed:
                    self._siblings[runner] = speed
                    runner.observe(replace(speed, at=now))
