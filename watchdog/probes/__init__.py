"""Asks a server over HTTP, and reports what it saw as observations."""

from .canary import Canary
from .gpus import GpuProbe
from .http import Connections, Endpoint, Exhausted
from .prober import Prober

__all__ = ["Canary", "Connections", "Endpoint", "Exhausted", "GpuProbe", "Prober"]
