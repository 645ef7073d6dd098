"""The failures of one part of the path that users take: a gateway, or one model among several."""

from ...observations import Outcome
from ...text import duration, one_line
from .. import reasons as r
from ..assessment import Verdict
from ..events import NEVER
from ..facts import Facts
from ..witnesses.gateway import GatewayView
from ..witnesses.models import ModelState
from .backends import about_backends
from .presence import restored_onset

# Longer than it takes to page for a hung or failing engine, so that the engine gets the blame if it has earned it.
REFUSED_FOR = 45
UNANSWERED_FOR = 80
REFUSALS_PROVE = 3
NAMED = 5


def no_backend(f: Facts) -> Verdict | None:
    gateway = f.server.gateway
    if gateway is None or gateway.asked_at is None or not f.scene.gateway_has_served or f.server.reach.trouble:
        return None
    lasted, last = f.now - gateway.asked_at, gateway.last
    refused = last is not None and last.outcome is not Outcome.LOST and gateway.refusals >= REFUSALS_PROVE
    if lasted < (REFUSED_FOR if refused else UNANSWERED_FOR) or _only_busy(gateway, refused=refused):
        return None
    onset = restored_onset(f, r.NO_BACKEND, gateway.asked_at)
    lasted = f.now - onset
    if last and refused:
        summary = f"The gateway has refused every test request for {duration(lasted)}: {last.detail.removesuffix('.')}."
    else:
        summary = f"No test request has come back through it for {duration(lasted)}."
    return f.verdict(r.NO_BACKEND, summary + about_backends(gateway.backends), onset, refused_seconds=lasted)


def _only_busy(gateway: GatewayView, *, refused: bool) -> bool:
    backends = gateway.backends
    if not refused or not gateway.last:
        return bool(backends.held_up)
    return gateway.last.outcome in (Outcome.BUSY, Outcome.THROTTLED) and backends.used


def model_failing(f: Facts) -> Verdict | None:
    view = f.server.models
    if view is None or not view.broken:
        return None
    broken = {name: view.models[name] for name in view.broken}
    if f.scene.moved_at == NEVER and view.passed_at == NEVER:
        return None
    words = {ModelState.FAILING: "fails", ModelState.HUNG: "hangs", ModelState.GONE: "is gone"}
    parts = [
        f"The model {one_line(name, 100)} {words[model.state]}: {model.detail.removesuffix('.')}."
        for name, model in list(broken.items())[:NAMED]
    ]
    if len(broken) > NAMED:
        parts.append(f"So do {len(broken) - NAMED:,} more.")
    onset = min(model.since for model in broken.values())
    return f.verdict(
        r.MODEL_FAILING, f"{' '.join(parts)} The server's other models work.", onset, failing_models=len(broken)
    )
