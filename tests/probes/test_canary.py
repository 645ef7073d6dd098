import json
from pathlib import Path

import httpx
import pytest

from tests.rig import Body, Network, virtual_clock
from tests.virtual_time import virtual
from vllm_watchdog.config import Target
from vllm_watchdog.observations import CanarySent
from vllm_watchdog.probes import Canary, Connections, Prober
from vllm_watchdog.probes.replies import oddness

BODIES = Path(__file__).parents[1] / "data/recordings/bodies"
MODELS = json.dumps({"data": [{"id": "adapter", "parent": "base"}, {"id": "base", "parent": None}]}).encode()


def recorded(name):
    return (BODIES / f"{name}.txt").read_bytes()


def stream(*choices):
    return b"".join(b"data: %s\n\n" % json.dumps({"choices": [choice]}).encode() for choice in choices)


async def fly(reply, aim=False, tokens=4, **settings):
    requests, reports, network, clock = [], [], Network({}), virtual_clock()

    async def intercept(request):
        requests.append(request)
        status, body = (200, MODELS) if request.url.path.endswith("/models") else reply(request)
        return httpx.Response(status, stream=Body(body))

    network.intercept = intercept
    target = Target(url="engine:8000/prefix/v1/", **settings)
    canary = Canary(Prober(target, Connections(network), clock), target, reports.append)
    await canary.fly(CanarySent(0, "1", tokens, aim=1 if aim else None))
    return reports[-1], requests


@pytest.mark.parametrize(
    ("status", "body", "outcome"),
    [
        (200, recorded("sse-chat"), "passed"),
        (200, recorded("sse-chat").replace(b"\n", b"\r\n"), "passed"),
        (200, recorded("sse-nan"), "odd"),
        (200, recorded("sse-kill-engine"), "engine_dead"),
        (200, recorded("sse-kill-engine").replace(b'"code": 500', b'"code": 400'), "engine_dead"),
        (500, recorded("error-kill-engine"), "engine_dead"),
        (500, recorded("error-sigterm-drain-new0"), "failed"),
        (500, b"", "failed"),
        (503, recorded("error-queue-full"), "busy"),
        (503, b'{"error": {"message": "Generation is paused"}}', "resting"),
        (429, b"slow down", "throttled"),
        (401, recorded("error-wrong-key"), "unauthorized"),
        (404, recorded("error-wrong-model"), "unknown_model"),
        (200, b"<html>Sign in</html>", "bad_endpoint"),
        (200, b"[" * 100_000, "bad_endpoint"),
        (200, stream({"delta": {"role": "assistant"}}), "failed"),
        (200, stream({"delta": {"content": "Hi"}}), "failed"),
        (200, stream({"delta": {"content": "Hi"}, "finish_reason": "abort"}), "failed"),
        (200, stream({"delta": {"reasoning": "The user"}}, {"delta": {}, "finish_reason": "length"}), "passed"),
        (200, stream({"delta": {"reasoning_content": "!!!!"}, "finish_reason": "length"}), "odd"),
        (200, b'{"choices": [{"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}]}', "passed"),
    ],
    ids=lambda value: str(value)[:24],
)
@virtual
async def test_what_each_reply_means(status, body, outcome):
    end, _ = await fly(lambda request: (status, body), tokens=500 if outcome == "engine_dead" else 4)
    assert end.outcome == outcome


@virtual
async def test_it_asks_the_first_base_model_for_nothing_that_could_compile():
    _, (_, request) = await fly(lambda request: (200, recorded("sse-chat")), api_key="sesame", headers={"X-Team": "a"})
    body = json.loads(request.content)
    assert (request.url.path, body["model"]) == ("/prefix/v1/chat/completions", "base")
    assert body.keys() == {"model", "messages", "max_tokens", "temperature", "stream"}
    assert (request.headers["authorization"], request.headers["x-team"]) == ("Bearer sesame", "a")


@pytest.mark.parametrize("status", [200, 400, 404, 501])
@virtual
async def test_it_finds_the_embedding_route_however_chat_is_refused(status):
    def reply(request):
        if "embeddings" in request.url.path:
            return 200, b'{"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 9}}'
        return status, b'{"object": "error", "message": "The model does not support Chat Completions API", "code": 400}'

    end, _ = await fly(reply)
    assert (end.outcome, end.prompt_tokens) == ("passed", 9)


@virtual
async def test_an_aim_that_is_refused_is_dropped():
    end, requests = await fly(
        lambda r: (200, recorded("error-dp-rank-7" if "x-data-parallel-rank" in r.headers else "sse-chat")), aim=True
    )
    assert (end.outcome, requests[1].headers["x-data-parallel-rank"]) == ("passed", "1")


@virtual
async def test_a_wrong_model_lists_those_served():
    end, _ = await fly(lambda request: (404, recorded("error-wrong-model")), model="nope")
    assert end.detail == "the model 'nope' is not served; it serves base, adapter."


@pytest.mark.parametrize(
    ("pieces", "odd"),
    [
        (["four", *"!" * 31], True),
        (["four", *[""] * 31], True),
        ([*"one two three", *["<eos>"] * 19], False),
        (["!"] * 32, True),
        (["<unk>"] * 32, True),
        ([" "] * 32, True),
        ([" one, two, three and four."] * 4, False),
    ],
)
def test_garbage_is_one_token_repeated_and_not_a_phrase(pieces, odd):
    assert bool(oddness(pieces, 32)) == odd
