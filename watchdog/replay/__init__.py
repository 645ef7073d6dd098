"""Plays recorded observations to a new judge, and tells what incidents they make."""

from .bundle import Damaged, read_bundle
from .player import Player, play
from .recorded import Recorded

__all__ = ["Damaged", "Player", "Recorded", "play", "read_bundle"]
