"""Plays the history in a Prometheus server to the judge."""

from .engines import Engine, find_engines
from .prometheus import Prometheus, Refused
from .trial import Trial

__all__ = ["Engine", "Prometheus", "Refused", "Trial", "find_engines"]
