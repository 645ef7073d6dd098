"""Real vLLM in both its layouts, with faults injected into its model step. The tests run in order."""

import contextlib
import io
import json
import subprocess
import time
import zipfile
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import WATCHDOG, eventually, get

LAYOUTS = {
    "worker": ([], {}),
    "single": (["--distributed-executor-backend", "uni"], {"VLLM_ENABLE_V1_MULTIPROCESSING": "0"}),
}


@pytest.fixture(scope="module", params=["worker", pytest.param("single", marks=pytest.mark.soak)])
def site(request, tmp_path_factory):
    folder, (flags, variables) = tmp_path_factory.mktemp(request.param), LAYOUTS[request.param]
    vllm = Vllm(folder, *flags)
    target = {"url": vllm.url, "resolve_after": 1, "flapping_resolve_after": 1}  # so that each test has its incident
    with pager() as hook, vllm.running(**variables):
        with watchdog(folder, {"targets": [target], "receivers": [{"type": "webhook", "url": hook.url}]}) as dog:
            eventually(lambda: dog.state() == "healthy" and "stacks" in dog.targets()[0]["witnesses"], 600, "vLLM")
            title, name = ("Worker", "The worker") if request.param == "worker" else ("EngineCore", "The engine core")
            yield SimpleNamespace(vllm=vllm, dog=dog, posts=hook.posts, title=title, name=name, layout=request.param)
        print((folder / "watchdog.log").read_text())


def incidents(site):
    return get(f"{site.dog.url}/api/v1/incidents").json()["incidents"]


def page_for(site, fault, within):
    eventually(lambda: site.dog.state() == "healthy" and all(i["closed_at"] for i in incidents(site)), 90, "calm")
    site.posts.clear()
    with fault:
        began = time.monotonic()
        (page,) = eventually(lambda: alerts(site.posts), within + 30, "the page")
        eventually(lambda: incidents(site)[0]["has_evidence"], 30, "the evidence")
    print(f"MEASURED {site.layout}: {page.at - began:.1f} s, {page.annotations['summary']}")
    assert page.at - began <= within
    return page.annotations


def test_a_stopped_process_pages_in_12_seconds(site):
    assert f"{site.name} is stopped" in page_for(site, site.vllm.stopped(site.title), 12)["summary"]


@pytest.mark.parametrize(("fault", "users", "cause"), [("deadlock", 0, "a lock"), ("collective", 2, "A collective")])
def test_a_deadlock_pages_in_15_seconds_with_its_frame_and_replays(site, tmp_path, fault, users, cause):
    with site.vllm.users(users):
        notes = page_for(site, site.vllm.fault(fault), 15)
    assert f"{site.name} " in notes["summary"] and f"in `{fault}` (`sitecustomize.py:" in notes["summary"]
    assert cause in notes["cause"]
    bundle = get(f"{site.dog.url}/api/v1/incidents/{notes['incident']}/evidence").content
    stacks = zipfile.ZipFile(io.BytesIO(bundle)).read("stacks.txt").decode()
    assert all(words in stacks for words in ("The API server", "The engine core", f"    {fault} ("))
    (tmp_path / "bundle.zip").write_bytes(bundle)
    again = json.loads(subprocess.check_output([*WATCHDOG, "replay", tmp_path / "bundle.zip", "--json"]))["incidents"][
        0
    ]
    first = incidents(site)[0]
    assert (again["reason"], again["cause"]) == (first["reason"], first["cause"])
    assert abs(datetime.fromisoformat(again["opened_at"]) - datetime.fromisoformat(first["opened_at"])) < timedelta(
        seconds=0.1
    )


def test_a_spin_keeps_the_ordinary_deadline_and_is_named(site):
    notes = page_for(site, site.vllm.fault("spin"), 40)
    assert "No progress for 3" in notes["summary"] and f"{site.name} has been in `spin`" in notes["summary"]


@pytest.mark.soak
def test_a_compile_of_45_seconds_pages_nobody(site):
    eventually(lambda: all(incident["closed_at"] for incident in incidents(site)), 60, "calm")
    before = len(incidents(site))
    with site.vllm.fault("compile"):
        began = time.monotonic()
        eventually(lambda: site.dog.targets()[0]["reason"] == "compiling", 30, "compiling")
        eventually(lambda: site.dog.targets()[0]["reason"] in ("idle", "serving"), 300, "its end")
    assert time.monotonic() - began > 45 and len(incidents(site)) == before


def test_a_process_that_vanishes_pages_in_12_seconds(site):
    @contextlib.contextmanager
    def killed():
        yield site.vllm.part(site.title).kill()

    assert page_for(site, killed(), 12)["state"] == "dead"
