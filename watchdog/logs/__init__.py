"""From the bytes of a vLLM log to observations and a cause.

lines → envelopes → records (all driven by reader) → interpreter → follow, or the diagnosis.
"""

from .catalogue import Catalogue, Cause
from .follow import LogFollower, read_excerpt

__all__ = ["Catalogue", "Cause", "LogFollower", "read_excerpt"]
