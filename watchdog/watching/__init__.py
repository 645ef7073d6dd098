"""Runs the probes and the judge of each target."""

from . import charts, recording
from .history import History
from .watch import Watch

__all__ = ["History", "Watch", "charts", "recording"]
