"""From verdicts to incidents. Nothing here touches a network, a disk or a clock."""

from .book import IncidentBook, Revised
from .condition import Condition, Subject, TargetCondition, reminder_of
from .incident import ALERT_NAME, GROUP_ALERT_NAME, Incident, IncidentId, alert_key, fingerprint
from .silences import Silence, Silences, matches
from .tracker import Tracker

__all__ = [
    "ALERT_NAME",
    "GROUP_ALERT_NAME",
    "Condition",
    "Incident",
    "IncidentBook",
    "IncidentId",
    "Revised",
    "Silence",
    "Silences",
    "Subject",
    "TargetCondition",
    "Tracker",
    "alert_key",
    "fingerprint",
    "matches",
    "reminder_of",
]
