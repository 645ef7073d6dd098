"""Killing an engine: when it would help, and the guards on the command."""

from .policy import killable
from .restarter import Restarter

__all__ = ["Restarter", "killable"]
