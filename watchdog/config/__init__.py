"""Settings: their schema, and how files, the environment and flags combine into one."""

from .errors import ConfigError
from .loader import Overrides, load, mistyped_variables
from .schema import Config
from .target import Target, Thresholds

__all__ = ["Config", "ConfigError", "Overrides", "Target", "Thresholds", "load", "mistyped_variables"]
