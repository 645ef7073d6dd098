"""Verdicts on services: targets are gathered by their labels, and a group fails when too many are out."""

from .condition import GroupCondition
from .group import Group, name_of
from .member import Member, Standing
from .monitor import GroupMonitor

__all__ = ["Group", "GroupCondition", "GroupMonitor", "Member", "Standing", "name_of"]
