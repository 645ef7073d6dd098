"""Runs one target's sources and its judge, and yields snapshots."""

from . import recording
from .details import TargetDetails
from .history import History
from .runner import Runner
from .scale import Scale

__all__ = ["History", "Runner", "Scale", "TargetDetails", "recording"]
