"""From verdicts to incidents: when one opens and closes, what is known about it, and where it is kept."""

from . import report
from .attendance import Attendance
from .incident import Event, Incident
from .ledger import Filter, Ledger
from .silences import Silence, Silences, matches
from .store import StateDirInUse, Store, Unreadable
from .tracker import Change, Subject, Tracker

__all__ = [
    "Attendance",
    "Change",
    "Event",
    "Filter",
    "Incident",
    "Ledger",
    "Silence",
    "Silences",
    "StateDirInUse",
    "Store",
    "Subject",
    "Tracker",
    "Unreadable",
    "matches",
    "report",
]
