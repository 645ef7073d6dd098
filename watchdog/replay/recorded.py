"""A recording, as read from a file."""

from typing import NamedTuple

from ..incidents import Subject
from ..observations import Observation


class Recorded(NamedTuple):
    subject: Subject
    epoch: float  # the wall time of moment 0
    observations: list[Observation]
    notes: list[str]  # what it lacks
