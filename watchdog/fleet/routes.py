"""The engines behind one model of a gateway, and what their state means for the gateway."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..deployments import Way
from ..detection import State
from ..observations import Backends
from .member import Member, Standing

RECENTLY = 20
_HOLD_REQUESTS_UP = (State.SATURATED, State.STALLED, State.HUNG)


class Route(NamedTuple):
    """One model of a gateway."""

    listed_as: str  # by the gateway
    model: str  # the label of its engines
    engines: list[Member]
    way: Way | None = None  # None where no canary could be kept to these engines
    fallbacks: str = ""  # where the gateway sends users when these engines fail

    def can_serve(self, without: str = "") -> bool:
        """Whether an engine of each role serves, or has not been tested yet. `without` names one that does not."""
        roles: defaultdict[str, bool] = defaultdict(bool)
        for engine in self.engines:
            serves = engine.standing is Standing.SERVING or (engine.trusted and engine.snapshot.assessment.untested)
            roles[engine.labels.get("role", "")] |= serves and engine.name != without
        return bool(roles) and (roles.get("", False) or all(roles.values()))


Routes = Mapping[str, Sequence[Route]]  # by gateway


def impact(name: str, state: State, routes: Routes) -> str:
    """Say what the outage of the engine `name` means for the users of its gateways."""
    for gateway, own in routes.items():
        for route in own:
            if any(engine.name == name for engine in route.engines):
                if not route.can_serve(without=name) and route.fallbacks:
                    return f"Users have a fallback, which may cost money: {gateway} sends them to {route.fallbacks}."
                if not route.can_serve(without=name):
                    return f"Users are affected: the gateway {gateway} has no engine left for this model."
                if state is State.HUNG:
                    return (
                        f"A hung engine passes /health, so the gateway {gateway} is still sending users to it, unless"
                        f" the gateway follows /ready/{name}. Take the engine out of the gateway's workers."
                    )
    return ""


def backends(routes: Sequence[Route], now: float) -> Backends:
    """Return what a gateway's judge is told of the engines behind the gateway."""
    watched = [route for route in routes if route.engines]
    engines = {engine.name: engine for route in watched for engine in route.engines}.values()
    return Backends(
        at=0,
        models=tuple(route.listed_as for route in watched if route.way),
        engines=len(engines),
        serving=sum(engine.standing is Standing.SERVING for engine in engines),
        used=any(now - engine.snapshot.assessment.used_at < RECENTLY for engine in engines),
        held_up=tuple(route.listed_as for route in watched if _holds_requests_up(route.engines)),
    )


def ways(routes: Sequence[Route]) -> dict[str, Way]:
    return {route.listed_as: route.way for route in routes if route.way and route.engines}


def _holds_requests_up(engines: Sequence[Member]) -> bool:
    waits = any(engine.snapshot.verdict.state in _HOLD_REQUESTS_UP for engine in engines)
    return waits and any(engine.standing is Standing.SERVING for engine in engines)
