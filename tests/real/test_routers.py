"""Real sglang-router and vllm-router in front of two engines. Users must not notice the watchdog."""

import contextlib
import time

import psutil
import pytest

from tests.real.parts import alerts, pager, router, simulated, watchdog
from tests.real.programs import eventually, post

ROUTERS = ("sglang-router", "vllm-router")
# Thirty times the usual rate of canaries, so that 20 s stand for ten quiet minutes.
HASTY = {"interval": 0.3, "canary_idle_interval": 0.3}
REQUESTS = [
    ("/v1/completions", {"model": "sim", "prompt": "Hello", "max_tokens": 3}),
    ("/v1/chat/completions", {"model": "sim", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 3}),
    ("/v1/completions", {"model": "typo", "prompt": "Hello", "max_tokens": 3}),
] * 4


@contextlib.contextmanager
def site(folder, name):
    with simulated(folder) as first, simulated(folder) as second, router(folder, name, first.url, second.url) as front:
        yield front


def users(front):
    return [post(front.url + path, json=body).status_code for path, body in REQUESTS]


@pytest.mark.parametrize("name", ROUTERS)
def test_users_get_the_same_statuses_with_and_without_the_watchdog(tmp_path, name):
    with site(tmp_path, name) as front:
        without = users(front)
        assert without == [200, 200, 404] * 4
        targets = [{"name": "sound", "url": front.url, **HASTY}, {"name": "wrong", "url": front.url, "model": "absent"}]
        with watchdog(tmp_path, {"targets": targets}) as dog:
            time.sleep(20)
            assert users(front) == without
            found = [(target["server"], target["state"]) for target in dog.targets()]
            assert found == [("gateway", "healthy"), ("gateway", "misconfigured")]


def test_a_router_that_freezes_or_dies_pages_by_the_documented_time(tmp_path):
    with contextlib.ExitStack() as stack:
        hook = stack.enter_context(pager())
        engine = stack.enter_context(simulated(tmp_path))
        fronts = {
            (name, fault): stack.enter_context(router(tmp_path, name, engine.url))
            for name in ROUTERS
            for fault in ("hung", "dead")
        }
        targets = [{"name": f"{name} {fault}", "url": front.url} for (name, fault), front in fronts.items()]
        settings = {"targets": targets, "receivers": [{"type": "webhook", "url": hook.url}]}
        dog = stack.enter_context(watchdog(tmp_path, settings))
        eventually(lambda: all(target["state"] == "healthy" for target in dog.targets()), 30, "the routers")
        began = time.monotonic()
        for (_, fault), front in fronts.items():
            process = psutil.Process(front.process.pid)
            process.suspend() if fault == "hung" else process.kill()
        eventually(lambda: len(alerts(hook.posts)) == len(fronts), 75, "the pages")
    for page in alerts(hook.posts):
        fault = page.labels["target"].split()[1]
        assert page.annotations["state"] == fault and page.at - began < {"hung": 70, "dead": 20}[fault]
