"""The SQLite file, its migrations, and the incidents that are too many to hold in memory."""

from .label_query import LabelQuery
from .ledger import Filter, Ledger
from .store import StateDirInUse, Store, Unreadable
from .trusted_time import TrustedTime

__all__ = ["Filter", "LabelQuery", "Ledger", "StateDirInUse", "Store", "TrustedTime", "Unreadable"]
