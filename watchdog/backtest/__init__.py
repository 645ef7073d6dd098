"""Plays the history in a Prometheus server to the judge, and to the fleet that the service uses."""

from .cluster import Cluster
from .engines import Engine, find_engines
from .outcome import Outcome, sum_up
from .prometheus import Prometheus, Refused
from .trial import Trial

__all__ = ["Cluster", "Engine", "Outcome", "Prometheus", "Refused", "Trial", "find_engines", "sum_up"]
