"""The simulator's metrics page, with the names and labels of the version that it plays."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .server import Simulator

IDLE_FILES = 39


def render(sim: "Simulator") -> str:
    version, engines = sim.version, sim.engines if sim.log_stats else []
    lines = []
    if len(engines) <= 1:  # several API servers share a registry that has no figures of a process
        connections = sum(len(engine.running) + len(engine.waiting) for engine in sim.engines)
        lines += [f"process_start_time_seconds {sim.started}", f"process_open_fds {float(IDLE_FILES + connections)}"]
        lines.append(f"process_resident_memory_bytes {sim.memory}")
    between = "inter_token_latency_seconds" if version >= (0, 10, 2) else "time_per_output_token_seconds"
    for rank, engine in enumerate(engines, sim.first_rank):
        labels = f'engine="{rank}",' * (version >= (0, 8, 3)) + f'model_name="{sim.model}"'
        (running, waiting, usage), block = engine.gauges, engine.hardware.block
        series: list[tuple[tuple[int, ...], str, str, float]] = [
            ((0,), "num_requests_running", "", running),
            ((0,), "num_requests_waiting", "", waiting),
            ((0, 20), "num_requests_waiting_by_reason", ',reason="capacity"', waiting - engine.deferred),
            ((0, 20), "num_requests_waiting_by_reason", ',reason="deferred"', engine.deferred),
            *(((0,), name, "", number) for name, number in engine.counted.items()),
            ((0,), "kv_cache_usage_perc" if version >= (0, 9, 2) else "gpu_cache_usage_perc", "", usage),
            ((0, 3, 1), "prompt_tokens_total", "", engine.prompt_tokens),
            ((0, 3, 1), "generation_tokens_total", "", engine.generation_tokens),
            ((0, 3, 1), f"{between}_count", "", engine.later_tokens),
            ((0, 3, 1), f"{between}_sum", "", engine.later_token_seconds),
            ((0, 3, 1), "time_to_first_token_seconds_count", "", engine.first_tokens),
            ((0, 3, 1), "time_to_first_token_seconds_sum", "", engine.first_token_seconds),
            ((0, 4, 2), "request_success_total", ',finished_reason="length"', engine.finished),
            ((0, 13), "request_success_total", ',finished_reason="error"', engine.failed),
            ((0, 4, 3), "num_preemptions_total", "", engine.preemptions),
            ((0, 6, 4), "iteration_tokens_total_count", "", engine.steps),
            ((0, 11, 1), "engine_sleep_state", ',sleep_state="awake"', not sim.asleep),
            ((0, 11, 1), "engine_sleep_state", ',sleep_state="weights_offloaded"', sim.asleep),
            ((0, 3, 3), "cache_config_info", f',block_size="{block}",num_gpu_blocks="{engine.kv_tokens // block}"', 1),
        ]
        lines += [f"vllm:{name}{{{labels}{more}}} {float(n)}" for since, name, more, n in series if version >= since]
    if engines and version >= (0, 32):
        labels = f'model_name="{sim.model}",reason="max_num_queued_reqs"'
        lines.append(f"vllm:admission_rejections_total{{{labels}}} {sim.rejected}")
    for (path, status), number in sim.responses.items() if version >= (0, 8, 3) else ():
        lines.append(f'http_requests_total{{handler="{path}",method="POST",status="{status}xx"}} {float(number)}')
    return "\n".join(lines) + "\n"
