"""From verdicts to incidents: when one opens and closes, what is known about it, and where it is kept."""

from .incident import Event, Incident
from .ledger import Ledger
from .silences import Silence, Silences, matches
from .store import StateDirInUse, Store
from .tracker import Change, Subject, Tracker

__all__ = [
    "Change",
    "Event",
    "Incident",
    "Ledger",
    "Silence",
    "Silences",
    "StateDirInUse",
    "Store",
    "Subject",
    "Tracker",
    "matches",
]
