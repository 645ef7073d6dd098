"""One real SGLang on the CPU, watched from beside it and from outside. The tests run in order."""

import contextlib
import threading
import time
from types import SimpleNamespace

import httpx
import psutil
import pytest

from tests.real.parts import alerts, pager, watchdog
from tests.real.programs import PARTS, eventually, free_port, get, post, running

REQUEST = {"model": "gpt2", "prompt": "The capital of France is", "max_tokens": 8, "temperature": 0}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("sglang"), free_port()
    url = f"http://127.0.0.1:{port}"
    with running([PARTS / "sglang/serve", port], folder / "sglang.log") as server, pager() as hook:
        eventually(lambda: get(f"{url}/ready").is_success, 400, "SGLang")
        alone = post(f"{url}/v1/completions", json=REQUEST).json()["choices"]
        brief = {"resolve_after": 3, "flapping_resolve_after": 3}
        targets = [{"name": "beside", "url": url, **brief}, {"name": "outside", "url": url, "process": "off", **brief}]
        with watchdog(folder, {"targets": targets, "receivers": [{"type": "webhook", "url": hook.url}]}) as dog:
            yield SimpleNamespace(url=url, server=psutil.Process(server.pid), dog=dog, posts=hook.posts, alone=alone)
        print((folder / "watchdog.log").read_text())


@pytest.fixture(autouse=True)
def calm(site):
    def is_calm():
        is_open = get(f"{site.dog.url}/api/v1/incidents?state=open").json()["incidents"]
        return states(site) == {"healthy"} and not is_open

    eventually(is_calm, 90, "a healthy server")
    time.sleep(1)
    site.posts.clear()


def states(site):
    return {target["state"] for target in site.dog.targets()}


@contextlib.contextmanager
def stopped(site, title):
    process = next(each for each in site.server.children(recursive=True) if title in " ".join(each.cmdline()))
    process.suspend()
    try:
        yield time.monotonic()
    finally:
        process.resume()


@contextlib.contextmanager
def traffic(site):
    """Users who give up after 5 s and ask again, so that the scheduler always has work."""
    stop = threading.Event()

    def use():
        while not stop.is_set():
            with contextlib.suppress(httpx.HTTPError):
                httpx.post(f"{site.url}/v1/completions", json=REQUEST | {"max_tokens": 40}, timeout=5, trust_env=False)

    for _ in range(2):
        threading.Thread(target=use, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def pages(site):
    found = eventually(lambda: len(both := alerts(site.posts)) == 2 and both, 70, "both pages")
    return {page.labels["target"]: page for page in found}


def test_users_get_the_same_reply_and_nobody_is_paged(site):
    with traffic(site):
        time.sleep(20)
    assert post(f"{site.url}/v1/completions", json=REQUEST).json()["choices"] == site.alone
    assert {target["server"] for target in site.dog.targets()} == {"sglang"} and not site.posts


def test_a_frozen_detokenizer_pages_and_is_named(site):
    with traffic(site):
        time.sleep(6)
        with stopped(site, "sglang::detokenizer") as began:
            paged = pages(site)
    print("MEASURED", {name: round(page.at - began) for name, page in paged.items()})
    assert "The detokenizer is stopped" in paged["beside"].annotations["summary"]
    assert paged["outside"].at - began <= 60


def test_a_pause_is_a_pause(site):
    post(f"{site.url}/pause_generation", json={}).raise_for_status()
    eventually(lambda: states(site) == {"sleeping"}, 20, "the pause")
    assert httpx.get(f"{site.url}/health", timeout=40, trust_env=False).status_code == 503
    time.sleep(15)
    assert states(site) == {"sleeping"} and not site.posts
    post(f"{site.url}/continue_generation", json={}).raise_for_status()
    post(f"{site.url}/v1/completions", json=REQUEST).raise_for_status()


def test_a_hang_after_a_failed_health_check_is_no_pause(site):
    assert get(f"{site.url}/ready").status_code == 503
    with stopped(site, "sglang::scheduler") as began:
        paged = pages(site)
    print("MEASURED", {name: round(page.at - began) for name, page in paged.items()})
    assert paged["outside"].at - began <= 40 and "The scheduler is stopped" in paged["beside"].annotations["summary"]
