"""From verdicts to incidents: when one opens and closes, what is known about it, and where it is kept."""

from . import report
from .condition import Condition, Subject, TargetCondition
from .incident import Audience, Event, Incident, IncidentId
from .label_query import LabelQuery
from .ledger import Filter, Ledger
from .silences import Silence, Silences, matches
from .store import StateDirInUse, Store, Unreadable
from .tracker import Change, Tracker
from .trusted_time import TrustedTime
from .uptime import UptimeLog

__all__ = [
    "Audience",
    "Change",
    "Condition",
    "Event",
    "Filter",
    "Incident",
    "IncidentId",
    "LabelQuery",
    "Ledger",
    "Silence",
    "Silences",
    "StateDirInUse",
    "Store",
    "Subject",
    "TargetCondition",
    "Tracker",
    "TrustedTime",
    "Unreadable",
    "UptimeLog",
    "matches",
    "report",
]
