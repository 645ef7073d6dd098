"""Which engines stand behind which gateway, as the names of their models show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .. import policy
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

    def can_serve(self, without: str = "") -> bool:
        """Whether an engine of each role serves, or has not been tested yet. `without` names one that does not."""
        roles: defaultdict[str, bool] = defaultdict(bool)
        for engine in self.engines:
            serves = engine.standing is Standing.SERVING or (engine.trusted and engine.snapshot.assessment.untested)
            roles[engine.labels.get("role", "")] |= serves and engine.name != without
        return bool(roles) and (roles.get("", False) or all(roles.values()))


Routes = Mapping[str, Sequence[Route]]  # by gateway


def find_routes(members: Iterable[Member], expected_models: Iterable[str]) -> Routes:
    """`expected_models` are those that a group waits for, though they may have no engine now."""
    gateways: list[Member] = []
    engines: list[Member] = []
    for member in members:
        (gateways if member.snapshot.record.is_gateway else engines).append(member)
    if not gateways:
        return {}
    by_name: dict[str, list[Member]] = {model: [] for model in expected_models}
    for engine in engines:
        record = engine.snapshot.record
        for name in {record.model, *record.models} - {""}:
            by_name.setdefault(name, []).append(engine)
    known = {
        name: Route(name, each[0].labels.get("model", name) if each else name, each) for name, each in by_name.items()
    }
    return {gateway.name: _routes_of(gateway.snapshot.record.models, known) for gateway in gateways}


def _routes_of(listed: Sequence[str], known: Mapping[str, Route]) -> list[Route]:
    if list(listed) == [policy.NO_NAME] and len(known) == 1:  # a router that cannot name its one model
        return [route._replace(listed_as=policy.NO_NAME) for route in known.values()]
    return [known[name] for name in sorted(listed) if name in known]


def impact(name: str, state: State, routes: Routes) -> str:
    """Say what the outage of the engine `name` means for the users of its gateways."""
    for gateway, own in routes.items():
        for route in own:
            if any(engine.name == name for engine in route.engines):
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
        models=tuple(route.listed_as for route in watched),
        engines=len(engines),
        serving=sum(engine.standing is Standing.SERVING for engine in engines),
        used=any(now - engine.snapshot.assessment.used_at < RECENTLY for engine in engines),
        held_up=tuple(route.listed_as for route in watched if _holds_requests_up(route.engines)),
    )


def _holds_requests_up(engines: Sequence[Member]) -> bool:
    waits = any(engine.snapshot.verdict.state in _HOLD_REQUESTS_UP for engine in engines)
    return waits and any(engine.standing is Standing.SERVING for engine in engines)
