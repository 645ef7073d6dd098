"""From observations to an assessment. Nothing here touches a network, a disk or a clock.

observation → meter → witnesses → facts → rules and schedule → assessment
"""

from . import reasons
from .assessment import Assessment, Plan, Rank, Verdict
from .judge import Judge
from .reasons import REASONS, Kill, Reason, Severity, State

__all__ = [
    "REASONS",
    "Assessment",
    "Judge",
    "Kill",
    "Plan",
    "Rank",
    "Reason",
    "Severity",
    "State",
    "Verdict",
    "reasons",
]
