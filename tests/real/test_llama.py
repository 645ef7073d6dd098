"""Real llama.cpp, with and without its metrics."""

import contextlib
import ctypes
import json
import os
import subprocess
import time
from types import SimpleNamespace

import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import PARTS, WATCHDOG, eventually, get

# Short enough that each busy spell below outlasts it several times.
HASTY = {"hung_after": 12, "one_witness_hung_after": 12, "resolve_after": 1}
SEIZE, INTERRUPT, DETACH = 0x4206, 0x4207, 17


@contextlib.contextmanager
def watched(folder, *flags):
    llama = Vllm(folder, *flags, serve="llama")
    with pager() as hook, llama.running():
        settings = {"targets": [{"url": llama.url, **HASTY}], "receivers": [{"type": "webhook", "url": hook.url}]}
        with watchdog(folder, settings) as dog:
            eventually(lambda: dog.state() == "healthy" and "process" in dog.targets()[0]["witnesses"], 60, "llama.cpp")
            yield SimpleNamespace(llama=llama, dog=dog, posts=hook.posts)
        print((folder / "watchdog.log").read_text())


@contextlib.contextmanager
def main_thread_frozen(pid):
    """Its HTTP threads go on."""
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(SEIZE, pid, 0, 0) == ptrace(INTERRUPT, pid, 0, 0) == 0
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(DETACH, pid, 0, 0)


@pytest.mark.parametrize(
    "flags", [pytest.param(["--metrics"], id="metrics"), pytest.param([], id="slots", marks=pytest.mark.soak)]
)
def test_full_slots_and_a_long_prefill_stay_quiet_and_a_frozen_loop_pages(tmp_path, flags):
    with watched(tmp_path, *flags) as site:
        assert site.dog.targets()[0]["server"] == "llama.cpp"
        with site.llama.users(3, max_tokens=4000):
            time.sleep(25)
            assert site.dog.state() in ("healthy", "saturated")
        began = time.monotonic()
        site.llama.prefill(3000)
        assert time.monotonic() - began > 12 and not site.posts
        with main_thread_frozen(site.llama.pid):
            (page,) = eventually(lambda: alerts(site.posts), 25, "the page")
            assert get(f"{site.llama.url}/health").is_success
        assert page.annotations["state"] == "hung" and "llama.cpp's" in page.annotations["remedy"]
        eventually(lambda: alerts(site.posts, "resolved"), 30, "the resolve")


def test_it_is_let_fall_asleep_and_is_not_woken(tmp_path):
    with watched(tmp_path, "--metrics", "--sleep-idle-seconds", "4") as site:
        eventually(lambda: site.dog.state() == "sleeping", 30, "sleep")
        for _ in range(15):
            assert get(f"{site.llama.url}/props").json()["is_sleeping"]
            time.sleep(1)
        site.llama.complete("Hello", 2)
        eventually(lambda: site.dog.state() == "healthy", 4, "waking")
        assert not site.posts


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-m", "absent.gguf"], "llama_model_missing"),
        (["-m", __file__], "llama_model_unreadable"),
        (["--no-such-flag"], "llama_bad_flag"),
        (["--host", "192.0.2.1"], "llama_cannot_listen"),
    ],
)
def test_a_failed_start_gets_its_cause(flags, cause):
    def start():
        return subprocess.run([PARTS / "llama/serve", *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout

    log = max((start() for _ in range(5)), key=len)  # llama.cpp can exit before its logging thread has written all
    report = json.loads(subprocess.run([*WATCHDOG, "diagnose", "-", "--json"], input=log, capture_output=True).stdout)
    assert (report["state"], report["reason"], report["cause_id"]) == ("dead", "startup_failed", cause), log.decode()
