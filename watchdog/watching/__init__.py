"""Runs the probes and the judge of each target."""

from . import recording
from .history import History
from .watch import Watch

__all__ = ["History", "Watch", "recording"]
