"""Asks a server over HTTP, and reports what it saw as observations."""

from .canary import Canary
from .client import QUICK, Testimony
from .connections import Connections
from .gpus import GpuProbe
from .http import Endpoint, Exhausted
from .prober import Prober

__all__ = ["QUICK", "Canary", "Connections", "Endpoint", "Exhausted", "GpuProbe", "Prober", "Testimony"]
