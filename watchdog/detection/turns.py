"""Gives models and adapters their turns, out of the canaries that the server would get if it were idle."""

from dataclasses import replace

from .. import policy
from ..observations import CanarySent, Outcome
from .canary_tokens import SMALL
from .facts import Facts
from .witnesses.models import ModelsView

Canaries = tuple[CanarySent, ...]
EARLY = 0.5  # a turn that is due so soon after a read goes with it


def share(f: Facts, due: Canaries, next_at: float) -> tuple[Canaries, float]:
    """Takes the server's own canaries that are due, and when to look again. Returns the same, with the models'."""
    models = f.server.models
    assert models
    if not f.scene.sends_canaries or f.resting or f.now < f.server.pause.draining_until:
        return due, next_at
    if f.server.gateway:
        return _through_gateway(f, models, due, next_at)
    if f.rank.canary.outcome is not Outcome.PASSED or f.rank.canary.flying or f.quiet > f.limits.stall_after:
        return due, next_at  # the engine's own health comes first
    # On an idle engine a turn takes the place of a canary that is due anyway, and evicts no adapter that is in use.
    spacing = policy.TURN_SPACING if f.flowing else policy.IDLE_TURN_SPACING
    turn = _turn(f, models, models.sent_at, spacing)
    routine = len(f.scene.ranks) == 1 and all(not (sent.question or sent.confirming or sent.backup) for sent in due)
    if not routine:
        return due + turn, next_at
    # A turn that passed vouches for the engine too, but its base model is still asked once in a while.
    vouched = f.now - models.passed_at < f.limits.canary_idle_interval
    base_is_recent = f.now - f.rank.canary.sent_at < f.limits.canary_busy_interval
    if due and base_is_recent and (turn or vouched):
        return turn, f.now + f.limits.interval
    return due or (turn if f.flowing else ()), next_at


def _turn(f: Facts, models: ModelsView, after: float, spacing: float) -> Canaries:
    if f.now + EARLY < max(after + spacing, models.next_at):
        return ()
    aim = 0 if len(f.scene.ranks) > 1 and f.name.isdigit() else None
    return (CanarySent(f.now, f.name, SMALL, aim=aim, model=models.next, turn=True),)


def gateway_spacing(f: Facts) -> float:
    """Each canary may be paid for, so they are as far apart as the deadlines for the gateway and its models allow."""
    models = len(f.server.models.models) if f.server.models else 0
    if models <= 1:
        return f.profile.leave_idle
    in_doubt = f.server.models and any(model.failures for model in f.server.models.models.values())
    return max(policy.TURN_SPACING, 0 if in_doubt else min(f.profile.leave_idle, policy.GATEWAY_ROUND / models))


def _through_gateway(f: Facts, models: ModelsView, due: Canaries, next_at: float) -> tuple[Canaries, float]:
    """A gateway has no model of its own. Its canary asks for one that works, so that no one model stands for all."""
    canary = f.rank.canary
    spacing = gateway_spacing(f)
    last_sent = max(models.sent_at, canary.sent_at, canary.backup_at)
    if f.now + EARLY < last_sent + spacing:
        return (), f.now + f.limits.interval
    in_doubt = canary.outcome is not Outcome.PASSED or models.passed_at < models.sent_at
    overdue = f.now - canary.sent_at >= f.limits.canary_busy_interval
    turn = _turn(f, models, last_sent, spacing)
    if due and (not turn or overdue or (in_doubt and models.sent_at >= last_sent and not models.broken)):
        model = models.passed if models.passed in models.models else next(iter(models.models))
        return tuple(replace(sent, model=model) for sent in due), next_at
    return turn, next_at
