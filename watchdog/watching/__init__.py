"""Runs the probes and the judge of each target."""

from . import charts, recording
from .history import History
from .watch import SMALL_FLEET, Watch

__all__ = ["SMALL_FLEET", "History", "Watch", "charts", "recording"]
