"""Where other servers differ from vLLM. SGLang, llama.cpp and Ollama follow real ones, and the rest their source."""

import asyncio
from typing import TYPE_CHECKING, Any

from .page import render

if TYPE_CHECKING:
    from .server import Simulator

OWNERS = {
    "sglang": "sglang",
    "llama.cpp": "llamacpp",
    "lmdeploy": "lmdeploy",
    "tensorrt-llm": "tensorrt_llm",
    "ollama": "library",
}
FULL = {
    "sglang": (503, "The request queue is full."),
    "tgi": (429, "Model is overloaded"),
    "ollama": (503, "server busy, please try again"),
    "openai": (503, "Try again later."),
}
NOT_FOUND = 404, {"detail": "Not Found"}


async def answer(sim: "Simulator", method: str, path: str) -> tuple[int, Any] | None:
    """Return this kind of server's own reply, or None where it answers as vLLM does."""
    kind, engine = sim.kind, sim.engine
    if sim.loading and (kind == "llama.cpp" or method == "POST" or path == "/health"):
        return 503, {"error": {"message": "Loading model"}} if kind == "llama.cpp" else {"status": "initializing"}
    if sim.asleep and (method == "POST" or path in ("/metrics", "/slots")) and kind in ("llama.cpp", "ollama"):
        sim.rest()
    match kind, path:
        case _ if method == "POST":
            return None
        case _, "/v1/models":
            return 200, {"data": [{"id": sim.model, "owned_by": sim.model if kind == "tgi" else OWNERS.get(kind, "a")}]}
        case "ollama", "/":
            return 200, "Ollama is running"
        case "ollama", "/api/ps":
            return 200, {"models": [{"name": sim.model}] * (not sim.asleep)}
        case "sglang", "/ready":
            return 503 if sim.paused or sim.unhealthy else 200, ""
        case "sglang", "/ping":
            return 503 if sim.unhealthy else 200, ""
        case "sglang", "/server_info":
            return 200, {"disaggregation_mode": sim.role or "null"}
        case "llama.cpp", "/props":
            return 200, {"endpoint_metrics": sim.log_stats, "is_sleeping": sim.asleep}
        case "llama.cpp", "/metrics" | "/slots":
            await asyncio.sleep(engine.step_began + engine.step_length - asyncio.get_running_loop().time())
            await engine.until_thawed()
            slots = [
                {"id_task": id(job), "is_processing": True, "next_token": [{"n_decoded": job.generated}]}
                for job in engine.running
            ]
            return 200, _page(sim) if path == "/metrics" else slots
        case ("sglang" | "tgi" | "lmdeploy", "/metrics") | ("ray", "/node/metrics") if sim.log_stats:
            return 200, _page(sim)
        case "sglang" | "tgi" | "lmdeploy" | "tensorrt-llm", "/health":
            await (engine.until_thawed() if kind in ("sglang", "tgi") and not engine.dead else asyncio.sleep(0))
            return (503, {"status": "unhealthy"}) if engine.dead else (200, {"status": "healthy"})
    return NOT_FOUND


def _page(sim: "Simulator") -> str:
    engine, now = sim.engine, asyncio.get_running_loop().time()
    running, waiting, _ = engine.gauges
    first_tokens, later_tokens = sim.delivered or (engine.first_tokens, engine.later_tokens)
    if sim.kind == "ray":
        fresh = render(sim).replace("vllm:", "ray_vllm_").replace("{engine=", '{ReplicaId="r1",engine=')
    else:
        fresh = f"lmdeploy:num_requests_running {running}\nlmdeploy:num_requests_waiting {waiting}\n"
    sim.stale = (now, fresh) if now // 10 != sim.stale[0] // 10 else sim.stale
    series: dict[str, dict[str, float]] = {
        "sglang": {
            f'sglang:num_running_reqs{{model_name="{sim.model}",priority=""}}': running,
            'sglang:num_running_reqs{priority="1"}': running,
            "sglang:num_queue_reqs": waiting,
            "sglang:generation_tokens_total": engine.finished,
            'sglang:realtime_tokens_total{mode="decode"}': engine.generation_tokens,
            'sglang:realtime_tokens_total{mode="prefill_compute"}': engine.computed,
            "sglang:token_usage": engine.gauges[2],
            "sglang:max_total_num_tokens": engine.kv_tokens,
            "sglang:time_to_first_token_seconds_count": first_tokens,
            "sglang:time_to_first_token_seconds_sum": engine.first_token_seconds,
            "sglang:inter_token_latency_seconds_count": later_tokens,
            "sglang:inter_token_latency_seconds_sum": engine.later_token_seconds,
        },
        "llama.cpp": {
            "llamacpp:requests_processing": running,
            "llamacpp:requests_deferred": waiting,
            "llamacpp:tokens_predicted_total": engine.finished,
            "llamacpp:n_decode_total": engine.steps + engine.prefill_steps,
        },
        "tgi": {
            "tgi_batch_current_size": running,
            "tgi_queue_size": len(engine.waiting),
            'tgi_batch_inference_success{method="decode"}': engine.steps,
            'tgi_batch_inference_success{method="prefill"}': engine.prefill_steps,
        },
        "lmdeploy": {
            "lmdeploy:generation_tokens_total": engine.generation_tokens,
            "lmdeploy:prompt_tokens_total": engine.prompt_tokens,
        },
    }
    lines = "".join(f"{name} {value}\n" for name, value in series.get(sim.kind, {}).items())
    return lines + sim.stale[1] * (sim.kind in ("ray", "lmdeploy"))
