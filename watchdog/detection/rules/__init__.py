"""The ordered rules. The first that matches gives the verdict. They read facts and change nothing."""

from collections.abc import Callable

from ..assessment import Verdict
from ..facts import Facts
from . import inside, movement, presence, quality, routing

RULES: tuple[Callable[[Facts], Verdict | None], ...] = (
    presence.log_ends,
    presence.draining,
    presence.worker_failed,
    presence.pod_failed,
    presence.recovering,
    presence.fatal_line,
    presence.bad_certificate,
    presence.loading,
    inside.process_gone,
    presence.unreachable,
    presence.unresponsive,
    presence.engine_dead,
    presence.resting,
    routing.no_backend,
    movement.hung,
    quality.bad_output,
    quality.failing,
    quality.wrong_answer,
    movement.crawling,
    routing.model_failing,
    movement.queue_stuck,
    quality.very_slow,
    quality.often_erroring,
    presence.still_out,
    inside.compiling,
    movement.unanswered,
    movement.long_step,
    movement.stalled,
    quality.slow,
    quality.erroring,
    quality.restarting,
    presence.misconfigured,
    movement.preempting,
    movement.queue_full,
    movement.queue_long,
    movement.warming_up,
)


def decide(facts: Facts) -> Verdict:
    for rule in RULES:
        if verdict := rule(facts):
            return verdict
    return movement.healthy(facts)
