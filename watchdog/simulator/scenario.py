"""What a scenario is, and the ways to write one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .server import Simulator

Action = Callable[[Simulator], object]
STEADY: dict[str, Any] = {"users": 4, "longest_prompt": 300, "bursts": False}


def nothing(sim: Simulator) -> None:
    pass


@dataclass(frozen=True)
class Scenario:
    about: str
    expect: str  # state/reason
    begin: Action = nothing
    end: Action = nothing
    server: dict[str, Any] = field(default_factory=dict)
    target: dict[str, Any] = field(default_factory=dict)
    page_within: float | None = None  # None: a look-alike, which must never page
    warn_within: float | None = None  # a fault that only warns
    settle: float = 20  # the healthy time that it needs before it begins

    def simulator(self) -> Simulator:
        return Simulator(**self.server)


def switch(**values: Any) -> Action:
    return lambda sim: vars(sim).update(values)


def tune(**values: Any) -> Action:
    return lambda sim: vars(sim.engine).update(values)
