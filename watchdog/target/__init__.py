"""Runs the sources of one target, asks the judge, and keeps the recent past."""

from . import charts, recording
from .history import History
from .scale import Scale
from .watch import Watch

__all__ = ["History", "Scale", "Watch", "charts", "recording"]
