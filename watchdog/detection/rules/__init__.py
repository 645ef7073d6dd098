"""The ordered rules. The first that matches gives the verdict. They read facts and change nothing."""

from collections.abc import Callable

from ..assessment import Verdict
from ..facts import Facts
from . import decay, flow, inside, movement, presence, quality, routing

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
    flow.piled_up,
    quality.very_slow,
    decay.counted_failures,
    quality.often_erroring,
    presence.still_out,
    inside.compiling,
    movement.unanswered,
    movement.long_step,
    movement.stalled,
    decay.counted_faults,
    flow.deferred,
    decay.kv_cache_leak,
    quality.slow,
    quality.erroring,
    quality.restarting,
    decay.memory_growing,
    presence.misconfigured,
    flow.preempting,
    flow.queue_full,
    flow.queue_long,
    movement.warming_up,
)


def decide(facts: Facts) -> Verdict:
    for rule in RULES:
        if verdict := rule(facts):
            return verdict
    return movement.healthy(facts)
