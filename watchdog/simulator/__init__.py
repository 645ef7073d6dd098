"""A simulated vLLM that steps, reports and fails as the real one does."""

from .scenario import Scenario
from .scenarios import SCENARIOS
from .server import Simulator

__all__ = ["SCENARIOS", "Scenario", "Simulator"]
