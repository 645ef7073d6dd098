"""Real sglang-router and vllm-router in front of two engines. Users must not notice the watchdog."""

import contextlib
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx
import psutil
import pytest

from tests.real.parts import alerts, pager, router, simulated, watchdog
from tests.real.programs import ROOT, eventually, get, post, running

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


@pytest.mark.parametrize("name", ROUTERS)
def test_the_page_goes_to_whoever_is_at_fault(tmp_path, name):
    """Two routers, each with one engine. One engine dies; the other is well, and its router has lost it."""
    with contextlib.ExitStack() as stack:
        hook = stack.enter_context(pager())
        pages = {}
        for case in ("engine", "router"):
            (folder := tmp_path / case).mkdir()
            engine = stack.enter_context(simulated(folder))
            front = stack.enter_context(router(folder, name, engine.url))
            targets = [{"name": "engine", "url": engine.url}, {"name": "router", "url": front.url}]
            receivers = [{"type": "webhook", "url": f"{hook.url}/{case}"}]
            dog = stack.enter_context(watchdog(folder, {"targets": targets, "receivers": receivers}))
            eventually(lambda dog=dog: [target["state"] for target in dog.targets()] == ["healthy"] * 2, 30, "both")
            pages[case] = engine, front, dog
        time.sleep(3)
        began = time.monotonic()
        pages["engine"][0].process.kill()
        workers = f"{pages['router'][1].url}/workers"
        (worker,) = get(workers).json()["workers"]
        httpx.delete(f"{workers}/{quote(worker.get('id', worker['url']), safe='')}", trust_env=False)
        for *_, dog in pages.values():
            eventually(lambda dog=dog: dog.targets()[1]["reason"] == "no_backend", 100, "no_backend")
        time.sleep(2)
    for case, words in {"engine": "Users are affected", "router": "The engines are healthy"}.items():
        (page,) = alerts(hook.posts, path=f"/{case}")
        assert page.labels["target"] == case and words in page.annotations["summary"] and page.at - began <= 100


@pytest.mark.parametrize("name", ROUTERS)
def test_a_router_that_follows_ready_stops_sending_users_to_a_hung_engine(tmp_path, name):
    def ask(url):
        with contextlib.suppress(httpx.HTTPError):
            return httpx.post(url + REQUESTS[0][0], json=REQUESTS[0][1], timeout=3, trust_env=False).is_success
        return False

    with contextlib.ExitStack() as stack:
        sound = stack.enter_context(simulated(tmp_path))
        hangs = stack.enter_context(simulated(tmp_path, "hang-idle", after=25))
        fronts = [stack.enter_context(router(tmp_path, name, sound.url, hangs.url)) for _ in range(2)]
        targets = [{"url": engine.url, "drain_early": True} for engine in (sound, hangs)]
        dog = stack.enter_context(watchdog(tmp_path, {"targets": targets}))
        recipe = [sys.executable, ROOT / "deploy/router/follow_ready.py", fronts[1].url, dog.url]
        stack.enter_context(running(recipe, tmp_path / "recipe.log"))
        eventually(lambda: not ask(hangs.url), 40, "the hang")
        with ThreadPoolExecutor(32) as pool:
            replies = []
            for _ in range(60):
                replies.append([pool.submit(ask, front.url) for front in fronts])
                time.sleep(0.5)
            without, following = (sum(not pair[n].result() for pair in replies) for n in range(2))
        print(f"MEASURED {name}: of 60 requests in 30 s, {without} failed without the recipe and {following} with it")
        assert without >= 25 and following <= 10

        hangs.process.kill()
        hangs.process.wait()
        port = hangs.url.rpartition(":")[2]
        again = [sys.executable, "-m", "vllm_watchdog.simulator", "--scenario", "idle", "--port", port]
        stack.enter_context(running(again, tmp_path / "again.log"))
        eventually(lambda: len(get(f"{fronts[1].url}/workers").json()["workers"]) == 2, 40, "its return")
