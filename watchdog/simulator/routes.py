"""The simulator's HTTP routes, apart from any transport."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping
from typing import TYPE_CHECKING, Any

from . import others
from .engine import WORDS, Engine, Job
from .page import render
from .reply import Reply, json_reply

if TYPE_CHECKING:
    from .server import Simulator

DEAD = "EngineCore encountered an issue. See stack trace (above) for the root cause."
DEAD_FROM_0_34 = "The server had an error while processing your request."
RETIRED = "This data-parallel rank has been retired and is awaiting shutdown."
BUSY = "The engine is currently busy and cannot accept new requests."
PROMPT_TOKENS = 33
ANSWER, NONSENSE = (" It", " is", " 4", "."), (" The", " harbour", " is", " calm", ".")
PROBE_PATIENCE = 2


def _error_body(sim: "Simulator", status: int, message: str) -> dict[str, Any]:
    error = {"message": message, "type": "Error", "param": None, "code": status}
    return {"error": error} if sim.version > (0, 10, 0) else {"object": "error", **error}


def _error(sim: "Simulator", status: int, message: str) -> Reply:
    return json_reply(_error_body(sim, status, message), status)


async def answer(sim: "Simulator", method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
    sim.requests[method, path] += 1
    await sim.responsive.wait()
    if sim.reply_delay:
        await asyncio.sleep(sim.reply_delay)
    if sim.router:
        return await sim.router.answer(answer, method, path, headers, body)
    if sim.kind != "vllm" and (other := await others.answer(sim, method, path)):
        return Reply(other[0], (other[1] if isinstance(other[1], str) else json.dumps(other[1])).encode())
    if sim.retired and path != "/health":
        return json_reply({"error": RETIRED}, 503)
    if path.startswith("/v1") and sim.api_key and headers.get("authorization") != f"Bearer {sim.api_key}":
        return json_reply({"error": "Unauthorized"}, 401)
    if method == "POST" and path in sim.routes:
        reply = await _complete(sim, path, headers, {} if "audio" in path else json.loads(body))
        sim.responses[path, reply.status // 100] += 1
        return reply
    if path == "/v1/chat/completions" and "/v1/completions" in sim.routes:
        return _error(sim, 400, "As of transformers v4.44, default chat template is no longer allowed.")
    return await _get(sim, path)


async def _get(sim: "Simulator", path: str) -> Reply:
    match path:
        case "/metrics":
            return Reply(200, render(sim).encode(), "text/plain")
        case "/health_generate" if sim.version >= (0, 35):
            return await _health_generate(sim)
        case "/health":
            dead = any(engine.dead for engine in sim.engines)
            return Reply(200 if not dead else 503 if sim.version >= (0, 11) else 500)
        case "/v1/fault_tolerance/status" if sim.faulted:
            return json_reply({"engines": [{"id": 0, "status": sim.faulted}]})
        case "/version":
            return json_reply({"version": ".".join(map(str, sim.version))})
        case "/v1/models":
            return json_reply({"object": "list", "data": _models(sim)})
        case "/is_sleeping" | "/is_paused" if sim.dev_mode and (path == "/is_sleeping" or sim.version >= (0, 12)):
            if not sim.asleep and not sim.paused:
                await sim.engines[0].until_thawed()
            return json_reply({path[1:]: sim.paused or (sim.asleep and path == "/is_sleeping")})
    return json_reply({"detail": "Not Found"}, 404)


def _models(sim: "Simulator") -> list[dict[str, Any]]:
    parents = {sim.model: None} | dict.fromkeys(sim.adapters, sim.model)
    return [{"id": name, "owned_by": "vllm", "parent": parent} for name, parent in parents.items()]


async def _health_generate(sim: "Simulator") -> Reply:
    """Each core answers between steps."""

    def late() -> list[int]:
        ends = asyncio.get_running_loop().time() + PROBE_PATIENCE
        return [n for n, e in enumerate(sim.engines, sim.first_rank) if e.frozen or e.step_began + e.step_length > ends]

    if any(engine.dead for engine in sim.engines):
        return json_reply({"status": "not_ready", "reason": "engine_dead"}, 503)
    if sim.asleep or sim.paused:
        return json_reply({"status": "not_ready", "reason": "sleeping", "engine_ranks": [sim.first_rank]}, 503)
    if ranks := late():
        await asyncio.sleep(PROBE_PATIENCE)
        return json_reply({"status": "not_ready", "reason": "probe_timeout", "engine_ranks": ranks}, 503)
    return Reply(200)


def _dead(sim: "Simulator") -> str:
    return DEAD if sim.version < (0, 34) else DEAD_FROM_0_34


def _bad_aim(sim: "Simulator", aim: str) -> str:
    if not aim.isdigit() or sim.version < (0, 11, 1):
        return ""
    if sim.aims_by_number:
        return "" if 0 <= int(aim) - sim.first_rank < sim.ranks else f"The data parallel rank {aim} is not served here."
    return "" if int(aim) < sim.ranks else f"data_parallel_rank {aim} is out of range [0, {sim.ranks})."


async def _complete(sim: "Simulator", path: str, headers: Mapping[str, str], request: dict[str, Any]) -> Reply:
    if (request.get("model") or sim.model) not in ("tgi" if sim.kind == "tgi" else sim.model, *sim.adapters):
        return _error(sim, 404, f"The model `{request['model']}` does not exist.")
    aim = headers.get("x-data-parallel-rank", "") if "completions" in path else ""
    if refusal := _bad_aim(sim, aim):
        return _error(sim, 400, refusal)
    if sim.faulted:
        return _error(sim, 503, "The engine has faulted.")
    engine = sim.pick(str(int(aim) - sim.first_rank) if aim.isdigit() and sim.aims_by_number else aim)
    if sim.asleep and sim.version < (0, 17):
        engine.die()
    if sim.role:
        return _error(sim, 400, "Disaggregated request received without bootstrap room id")
    if engine.dead or sim.fails() or request.get("model") in sim.failing_adapters:
        return _error(sim, 500, _dead(sim) if engine.dead else "Internal server error")
    if sim.refuses(engine):
        return _error(sim, *others.FULL.get(sim.kind, (503, BUSY)))
    if request.get("model") in sim.hanging_adapters:
        await asyncio.Event().wait()
    if sim.lose_requests:
        sim.lose_requests -= 1
        await asyncio.Event().wait()
    most = request.get("max_completion_tokens") or request.get("max_tokens", 16)  # sglang-router renames it
    job = Job(PROMPT_TOKENS, most if "completions" in path else 0, output=asyncio.Queue())
    if "2+2" in json.dumps(request):
        job.words = (*[" hmm", ",", " four", "?"] * (sim.thinking // 4), *(NONSENSE if sim.nonsense else ANSWER))
        job.max_tokens = min(job.max_tokens, len(job.words))
    job.max_tokens *= 10**6 if sim.endless else 1
    if job.max_tokens and request.get("stream"):
        return Reply(200, _stream(sim, engine, job, chat="chat" in path), "text/event-stream")
    try:
        await sim.prepare()
        await engine.submit(job).done.wait()
    finally:
        engine.abort(job)
    usage = {"prompt_tokens": job.prompt, "completion_tokens": job.generated}
    number = 0.25 if engine.garbage is None else None
    if not job.max_tokens:
        results: dict[str, dict[str, Any]] = {
            "embeddings": {"data": [{"embedding": [number, number]}]},
            "rerank": {"results": [{"index": 0, "relevance_score": number}]},
            "score": {"data": [{"index": 0, "score": number}]},
            "transcriptions": {"text": " you"},
        }
        return json_reply(results[path.rpartition("/")[2]] | {"usage": usage})
    assert job.output
    text = "".join(job.output.get_nowait() or "" for _ in range(job.generated))
    return json_reply(
        {
            "choices": [{"index": 0, "message": {"content": text}, "text": text, "finish_reason": "length"}],
            "usage": usage,
        }
    )


async def _stream(sim: "Simulator", engine: Engine, job: Job, *, chat: bool) -> AsyncGenerator[bytes, None]:
    def event(value: Any) -> bytes:
        return f"data: {json.dumps(value)}\n\n".encode()

    assert job.output
    try:
        await sim.prepare()
        engine.submit(job)
        for number in range(1, job.max_tokens + 1):
            word = await job.output.get()
            await sim.deliver()
            if word is None:
                yield event(_error_body(sim, 500 if sim.version > (0, 14) else 400, _dead(sim)))
                break
            if chat and number == 1:
                yield event(
                    {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": None}]}
                )
            asked = job.words is not WORDS
            choice = {"delta": {"reasoning" if asked and number <= sim.thinking else "content": word}}
            finish = "stop" if asked and number == len(job.words) else "length" if number == job.max_tokens else None
            yield event({"choices": [{"index": 0, **(choice if chat else {"text": word}), "finish_reason": finish}]})
        yield b"data: [DONE]\n\n"
    finally:
        engine.abort(job)
