"""Real vLLM with two data-parallel ranks, and as an embedding server. Both are watched from outside."""

import contextlib
import threading
import time

import httpx
import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import PARTS, eventually, free_port, get, post

HASTY = {"hung_after": 15, "resolve_after": 1, "flapping_resolve_after": 1, "process": "off"}


@contextlib.contextmanager
def watched(vllm, folder):
    with pager() as hook, vllm.running():
        settings = {"targets": [{"url": vllm.url, **HASTY}], "receivers": [{"type": "webhook", "url": hook.url}]}
        with watchdog(folder, settings) as dog:
            vllm.until_served(dog)
            yield dog, hook.posts
        print((folder / "watchdog.log").read_text())


def page_while_stopped(vllm, title, dog, posts):
    assert not alerts(posts)
    with vllm.stopped(title):
        (page,) = eventually(lambda: alerts(posts), 25, "the page")
        assert get(f"{vllm.url}/health").is_success
        states = [engine["state"] for engine in dog.targets()[0]["engines"]]
    eventually(lambda: alerts(posts, "resolved"), 30, "the resolve")
    posts.clear()
    return page.annotations, states


@pytest.mark.soak
def test_one_frozen_rank_of_two_pages_and_is_named_when_idle_and_when_busy(tmp_path):
    flags = ["--data-parallel-size", "2", "--max-model-len", "2048", "--data-parallel-address", "127.0.0.1"]
    vllm = Vllm(tmp_path, *flags, "--data-parallel-rpc-port", str(free_port()))
    with watched(vllm, tmp_path) as (dog, posts):
        eventually(lambda: get(f"{dog.url}/metrics").text.count("canary_first_token_seconds{") == 2, 300, "each rank")
        for users in (2, 0):  # a rank that has never served a user is given time for a first compile
            with vllm.users(users):
                time.sleep(8)
                notes, states = page_while_stopped(vllm, "EngineCore_DP1", dog, posts)
            assert notes["summary"].startswith("Rank 1 (of 2)") and states == ["healthy", "hung"]


@pytest.mark.soak
def test_an_embedding_server_stays_quiet_under_load_and_pages_when_frozen(tmp_path):
    vllm, over = Vllm(tmp_path, "--runner", "pooling", "--max-model-len", "256", injected=False), threading.Event()
    vllm.command = ["env", f"MODEL={PARTS / 'vllm/embedder'}", *vllm.command]

    def use():
        while not over.is_set():
            with contextlib.suppress(httpx.HTTPError):
                post(f"{vllm.url}/v1/embeddings", json={"model": "gpt2", "input": ["one two three " * 60] * 16})

    with watched(vllm, tmp_path) as (dog, posts):
        threading.Thread(target=use, daemon=True).start()
        eventually(lambda: dog.targets()[0]["reason"] in ("serving", "queue_long"), 10, "traffic")
        time.sleep(18)
        over.set()
        eventually(lambda: dog.targets()[0]["reason"] == "idle", 20, "its end")
        assert page_while_stopped(vllm, "EngineCore", dog, posts)[1] == ["hung"]
