"""Snapshots made without a judge."""

import math
from types import SimpleNamespace

from vllm_watchdog.detection import State, Verdict
from vllm_watchdog.snapshot import NOT_PROBED, TargetRecord, TargetSnapshot


def snapshot(record, verdict, at=0, *, broken=(), **fields):
    """`record` may be only a name, and `verdict` only a reason."""
    record = TargetRecord(record, served=True) if isinstance(record, str) else record
    verdict = verdict if isinstance(verdict, Verdict) else Verdict(verdict, "")
    moves = verdict.state in (State.HEALTHY, State.SATURATED, State.DEGRADED) and not verdict.remembered
    rank = NOT_PROBED.ranks[0]._replace(verdict=verdict, moved_at=at if moves else -math.inf)
    usual = {
        "at": at,
        "verdict": verdict,
        "ranks": (rank,),
        "untested": verdict.remembered,
        "witnesses": ("metrics", "canary"),
        "models": SimpleNamespace(broken=broken) if broken else None,
        "began": -math.inf,
    }
    return TargetSnapshot(record, NOT_PROBED._replace(**usual | fields))
