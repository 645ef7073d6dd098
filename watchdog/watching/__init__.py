"""Runs the probes and the judge of each target."""

from . import charts, recording
from .history import History
from .watch import LARGE_FLEET, SMALL_FLEET, Watch

__all__ = ["LARGE_FLEET", "SMALL_FLEET", "History", "Watch", "charts", "recording"]
