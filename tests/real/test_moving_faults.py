"""A real vLLM whose tokens still move while it fails, watched at the default settings. The tests run in order."""

import threading
import time
from types import SimpleNamespace

import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import eventually, get

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moving")
    vllm = Vllm(folder)
    with pager() as hook:
        settings = {"targets": [vllm.url], "receivers": [{"type": "webhook", "url": hook.url}]}
        with watchdog(folder, settings) as dog, vllm.running():
            vllm.until_served(dog)
            with vllm.users(4, max_tokens=20):
                time.sleep(30)
            yield SimpleNamespace(vllm=vllm, dog=dog, posts=hook.posts)


def first_alert(site, reason, within, severity):
    """Also prints the series that the simulator's scenario is modelled on."""
    began = time.monotonic()

    def found():
        return [each for each in alerts(site.posts, severities=(severity,)) if each.annotations["reason"] == reason]

    alert = eventually(found, within, reason)[0]
    print(f"MEASURED {reason} after {alert.at - began:.0f} s: {alert.annotations['summary']}")
    names = ("vllm:num_requests_", "vllm:kv_cache_usage", "process_resident")
    print(*(line for line in get(f"{site.vllm.url}/metrics").text.splitlines() if line.startswith(names)), sep="\n")
    return alert


def test_an_engine_that_admits_nothing_pages_in_four_minutes(site):
    with site.vllm.users(2, max_tokens=8000):
        time.sleep(10)
        with site.vllm.fault("no-admission"), site.vllm.users(6):
            page = first_alert(site, "not_admitting", 240, "critical")
            assert get(f"{site.vllm.url}/health").status_code == 200
    assert "replicas" not in page.annotations["remedy"]
    eventually(lambda: alerts(site.posts, "resolved"), 120, "the resolve")


@pytest.mark.parametrize(("fault", "reason"), [("memory-leak", "memory_growing"), ("kv-leak", "kv_cache_leak")])
def test_a_leak_warns_in_five_minutes_and_pages_nobody(site, fault, reason):
    stop = threading.Event()

    def use_lightly():
        while not stop.wait(8):
            site.vllm.prefill(100)

    site.posts.clear()
    threading.Thread(target=use_lightly, daemon=True).start()
    try:
        with site.vllm.fault(fault):
            first_alert(site, reason, 300, "warning")
    finally:
        stop.set()
    assert not alerts(site.posts)
