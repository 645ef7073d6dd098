"""From observations to an assessment. Nothing here touches a network, a disk or a clock.

observation → meter → witnesses → facts → rules and schedule → assessment
"""

from . import reasons
from .assessment import Assessment, Plan, Rank, Verdict
from .judge import Judge
from .reasons import REASONS, Kill, Reason, Severity, State
from .speed.baselines import is_sound
from .speed.cost import CostModel, Work
from .speed.slowness import ROLLOUT_RATIO
from .speed.windows import ASSUMED_KV_TOKENS
from .trend import Trend
from .witnesses.models import ModelState

__all__ = [
    "ASSUMED_KV_TOKENS",
    "REASONS",
    "ROLLOUT_RATIO",
    "Assessment",
    "CostModel",
    "Judge",
    "Kill",
    "ModelState",
    "Plan",
    "Rank",
    "Reason",
    "Severity",
    "State",
    "Trend",
    "Verdict",
    "Work",
    "is_sound",
    "reasons",
]
