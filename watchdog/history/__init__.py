"""The past: uptime, reports, charts and the evidence of incidents."""

from . import charts, report
from .bundles import Bundles
from .chart_store import ChartStore
from .evidence import EvidenceCollector
from .uptime import UptimeLog

__all__ = ["Bundles", "ChartStore", "EvidenceCollector", "UptimeLog", "charts", "report"]
