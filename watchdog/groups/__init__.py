"""Pages for services: targets are gathered by their labels, and a group pages when too many are out."""

from .group import Group, Member, Standing
from .roster import Roster

__all__ = ["Group", "Member", "Roster", "Standing"]
