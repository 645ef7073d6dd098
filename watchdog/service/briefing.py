"""Tells each judge what only the fleet's view shows: a gateway's engines, and how a replica's peers fare."""

import math
from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from ..deployments import Way
from ..fleet import FleetView, Rollouts, backends, peers_of_failing, sibling_speeds, ways
from ..observations import Backends, PeerInTrouble, SiblingSpeed
from ..target import Runner

JUST_NOW = 1.5  # a little over one tick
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
            runners[name].sources.set_ways(_ways_to_failing(runners[name]) | ways(view.routes[name]))
            if self._backends.get(runners[name], _NO_BACKENDS) != engines:
                self._backends[runners[name]] = engines
                runners[name].observe(replace(engines, at=now))
        # An idle replica is tested seldom. Before it counts as a stand-in, it must be tested at the usual pace.
        for name in runners.keys() & peers_of_failing(view.members.values(), JUST_NOW):
            runners[name].observe(PeerInTrouble(now))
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


def _ways_to_failing(gateway: Runner) -> dict[str, Way]:
    """A model that fails is asked until it passes, though its engines may have left."""
    asked = gateway.snapshot.assessment.models
    failing = {name for name, model in asked.models.items() if model.failures} if asked else set()
    return {name: way for name, way in (gateway.sources.ways or {}).items() if name in failing}
