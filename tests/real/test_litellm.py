"""A real LiteLLM before simulated engines, with a mock in the place of a paid provider."""

import contextlib
import json
import os
import time

import httpx
import psutil
import pytest

from tests.real.parts import alerts, pager, simulated, watchdog
from tests.real.programs import PARTS, eventually, free_port, get, post, running

KEY = "sk-a-master-key"
CHAT = "/v1/chat/completions"


@contextlib.contextmanager
def litellm(folder, deployments, **router_settings):
    """`deployments` are a name, the model as LiteLLM knows it, and its address."""
    listed = [
        {"model_name": name, "litellm_params": {"model": model, "api_base": f"{url}/v1", "api_key": "any"}}
        for name, model, url in deployments
    ]
    cache = {"cache": True, "cache_params": {"type": "local"}}
    config = folder / "litellm.yaml"
    config.write_text(json.dumps({"model_list": listed, "litellm_settings": cache, "router_settings": router_settings}))
    port = free_port()
    environment = os.environ | {"LITELLM_MASTER_KEY": KEY}
    with running([PARTS / "litellm/serve", port, config], folder / "litellm.log", env=environment) as process:
        process.url = f"http://127.0.0.1:{port}"
        eventually(lambda: get(f"{process.url}/health/liveliness").is_success, 180, "LiteLLM")
        yield process


def ask(gateway, model, route=CHAT):
    text = f"A user's words at {time.time()}"
    body = {"messages": [{"role": "user", "content": text}], "max_tokens": 3} if route == CHAT else {"input": text}
    return post(gateway.url + route, json={"model": model, **body}, headers={"Authorization": f"Bearer {KEY}"})


def watching(folder, hook, gateway, *engines, **settings):
    targets = [{"name": "gateway", "url": gateway.url, "api_key": KEY, **settings}]
    targets += [{"name": f"engine-{number}", "url": engine.url} for number, engine in enumerate(engines)]
    return watchdog(folder, {"targets": targets, "receivers": [{"type": "webhook", "url": hook.url}]})


def canaries_passed(dog):
    lines = get(f"{dog.url}/metrics").text.splitlines()
    own = [line for line in lines if "probes_total{" in line and 'target="gateway"' in line and 'result="ok"' in line]
    return sum(float(line.split()[-1]) for line in own if 'probe="canary"' in line or 'probe="turn"' in line)


@pytest.fixture
def site(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda part: stack.enter_context(part)


def test_users_and_the_bill_are_the_same_and_dead_engines_are_one_page_that_names_the_fallback(site, tmp_path):
    hook, paid = site(pager()), site(pager())
    chat, embedder = site(simulated(tmp_path)), site(simulated(tmp_path, "embedding"))
    deployments = [
        ("paid", "openai/gpt-4o", paid.url),
        ("sim", "openai/sim", paid.url),  # a provider that has a model of the engines' name
        ("assistant", "hosted_vllm/sim", chat.url),
        ("mixed", "openai/gpt-4o", paid.url),
        ("mixed", "hosted_vllm/sim", chat.url),
        ("vectors", "hosted_vllm/sim", embedder.url),
    ]
    gateway = site(litellm(tmp_path, deployments, fallbacks=[{"assistant": ["paid"]}]))

    def users():
        return [ask(gateway, "assistant").status_code, ask(gateway, "vectors", "/v1/embeddings").status_code]

    assert users() == [200, 200]
    dog = site(watching(tmp_path, hook, gateway, chat, embedder))
    for _ in range(40):
        assert users() == [200, 200]
        time.sleep(1)
    asked = {"assistant": "healthy", "mixed": "healthy", "vectors": "healthy"}
    eventually(lambda: {each["name"]: each["state"] for each in dog.targets()[0]["models"]} == asked, 80, "the turns")
    chat.process.kill()
    (page,) = eventually(lambda: alerts(hook.posts), 30, "the page")
    assert page.labels["target"] == "engine-0" and "Users have a fallback" in page.annotations["summary"]
    eventually(lambda: dog.state() == "degraded", 120, "the gateway's verdict, in spite of its cache")
    assert len(alerts(hook.posts)) == 1 and not paid.posts


def test_a_cut_way_pages_in_100_seconds_and_a_frozen_gateway_says_that_its_engines_are_well(site, tmp_path):
    """The gateway reaches its engine at another address, as through a Service. A twin stands at that address."""
    hook, paid = site(pager()), site(pager())
    engine, service = site(simulated(tmp_path)), site(simulated(tmp_path))
    gateway = site(litellm(tmp_path, [("paid", "openai/gpt-4o", paid.url), ("chat", "openai/sim", service.url)]))
    dog = site(watching(tmp_path, hook, gateway, engine))
    (alone := tmp_path / "alone").mkdir()
    without_engines = site(watching(alone, site(pager()), gateway))
    eventually(lambda: canaries_passed(dog), 60, "a canary")
    (warning,) = eventually(lambda: without_engines.targets()[0]["warnings"], 10, "the first look at the lone gateway")
    assert "without canaries" in warning and not canaries_passed(without_engines)

    psutil.Process(service.process.pid).suspend()
    began = time.monotonic()
    with pytest.raises(httpx.TimeoutException):
        ask(gateway, "chat")
    (page,) = eventually(lambda: alerts(hook.posts), 100, "the page")
    print(f"MEASURED a cut way paged in {page.at - began:.0f} s")
    assert page.at - began <= 100 and "The engines are healthy" in page.annotations["summary"]
    psutil.Process(gateway.pid).suspend()
    eventually(lambda: "the gateway's own" in dog.targets()[0]["summary"], 30, "the frozen gateway")
    assert not paid.posts
