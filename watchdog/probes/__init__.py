"""Asks a server over HTTP, and reports what it saw as observations."""

from .canary import Canary
from .client import QUICK, Testimony
from .gpus import GpuProbe
from .http import Connections, Endpoint, Exhausted
from .prober import Prober

__all__ = ["QUICK", "Canary", "Connections", "Endpoint", "Exhausted", "GpuProbe", "Prober", "Testimony"]
