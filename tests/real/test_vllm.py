"""One real vLLM through its whole life, watched at the default settings. The tests run in order."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
import zipfile
from datetime import datetime
from types import SimpleNamespace

import psutil
import pytest

from tests.real.parts import Vllm, alertmanager, alerts, pager, watchdog
from tests.real.programs import WATCHDOG, eventually, free_port, get, running

# What a service manager does: end the whole process group, and start anew.
RESTART = """
import json, os, pathlib, signal, subprocess, sys, time
pids, log, command = pathlib.Path(sys.argv[1]), open(sys.argv[2], "ab"), json.loads(sys.argv[3])
os.killpg(int(pids.read_text().split()[-1]), signal.SIGKILL)
time.sleep(1)
server = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
pids.write_text(f"{pids.read_text()} {server.pid}")
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vllm")
    vllm, pids = Vllm(folder), folder / "pids"
    restart = {"command": [sys.executable, "-c", RESTART, str(pids), str(vllm.log), json.dumps(vllm.command)]}
    target = {"name": "gpt2", "url": vllm.url, "log_file": str(vllm.log), "restart": restart}
    # These incidents in a row are not flapping, and the deadlines are those from outside.
    target |= {"flapping_resolve_after": 30, "process": "off"}
    with pager() as hook, alertmanager(folder, f"{hook.url}/am") as manager:
        receivers = [{"type": "alertmanager", "urls": [manager.url]}, {"type": "webhook", "url": f"{hook.url}/own"}]
        settings = {"targets": [target], "receivers": receivers, "state_dir": str(folder / "state")}
        with watchdog(folder, settings) as dog, vllm.running():
            pids.write_text(str(vllm.pid))
            try:
                yield SimpleNamespace(vllm=vllm, dog=dog, posts=hook.posts, pids=pids)
            finally:
                for pid in pids.read_text().split()[1:]:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(int(pid), signal.SIGKILL)
                print((folder / "watchdog.log").read_text())


@pytest.fixture(autouse=True)
def fresh_pager(site):
    site.posts.clear()


def seconds_until(site, state, since, within):
    eventually(lambda: site.dog.state() == state, within, state)
    return time.monotonic() - since


def incidents(site):
    return get(f"{site.dog.url}/api/v1/incidents").json()["incidents"]


def test_loading_pages_nobody(site):
    assert site.dog.state() == "starting"
    assert (get(f"{site.dog.url}/ready").status_code, get(f"{site.dog.url}/live").status_code) == (503, 200)
    seconds_until(site, "healthy", 0, 600)
    assert not incidents(site)


def test_check_finds_it_healthy(site):
    done = subprocess.run([*WATCHDOG, "check", f"{site.vllm.url}/v1", "--json"], capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["version"][:4]) == (0, "0.32")


def test_a_7000_token_prefill_pages_nobody(site):
    began = time.monotonic()
    assert site.vllm.prefill()["usage"]["prompt_tokens"] == 7000
    print(f"MEASURED prefill took {time.monotonic() - began:.1f} s")
    assert not incidents(site)


def test_saturation_pages_nobody(site):
    with site.vllm.users(12):
        seconds_until(site, "saturated", 0, 30)
        time.sleep(45)
    seconds_until(site, "healthy", 0, 90)
    assert not incidents(site)


@pytest.mark.soak
def test_another_load_stays_quiet_and_slow_steps_page_in_100_seconds(site):
    with site.vllm.users(1):
        eventually(lambda: "usual_token_seconds{" in get(f"{site.dog.url}/metrics").text, 150, "the baseline")
        with site.vllm.users(3, 1200, 10):
            time.sleep(75)
        assert not incidents(site) and site.dog.state() != "degraded"
        time.sleep(15)
        with site.vllm.fault("slow 25"):
            began = time.monotonic()
            (page,) = eventually(lambda: alerts(site.posts, path="/own"), 130, "the page")
        eventually(lambda: alerts(site.posts, "resolved", "/am"), 95, "the resolve")
    print(f"MEASURED paged={page.at - began:.1f} {page.annotations['summary']}")
    assert page.at - began <= 100 and "a token, against a usual" in page.annotations["summary"]


@pytest.mark.parametrize("users", [3, 0])
def test_a_frozen_engine_pages_once_and_resolves(site, users):
    with site.vllm.users(users):
        eventually(lambda: site.dog.targets()[0]["reason"] == ("serving" if users else "idle"), 90)
        time.sleep(8.7)
        core = site.vllm.part("EngineCore")
        core.suspend()
        began = time.monotonic()
        try:
            stalled, hung = seconds_until(site, "stalled", began, 20), seconds_until(site, "hung", began, 60)
            (page,) = eventually(lambda: alerts(site.posts, path="/am"), 20, "the page")
            assert get(f"{site.vllm.url}/health").status_code == 200
        finally:
            core.resume()
        ended = time.monotonic()
        healthy = seconds_until(site, "healthy", ended, 30)
        (resolve,) = eventually(lambda: alerts(site.posts, "resolved", "/am"), 70, "the resolve")
    paged, resolved = page.at - began, resolve.at - ended
    print(f"MEASURED {users} users: {stalled=:.1f} {hung=:.1f} {paged=:.1f} {healthy=:.1f} {resolved=:.1f}")
    assert stalled <= 10 and hung <= 36 and paged <= 40 and healthy <= 10 and resolved <= 45
    assert len(alerts(site.posts, path="/am")) == len(alerts(site.posts, path="/own")) == 1


def test_a_watchdog_that_is_killed_in_an_outage_gives_alertmanager_one_page_and_one_resolve(site, tmp_path):
    """This watchdog has no settings but its receiver."""
    port = free_port()
    with pager() as hook, alertmanager(tmp_path, hook.url) as manager:
        command = [*WATCHDOG, "run", site.vllm.url, "--listen", port]
        environment = os.environ | {"VLLM_WATCHDOG_ALERTMANAGER_URL": manager.url}
        with contextlib.ExitStack() as frozen:
            with running(command, tmp_path / "log", env=environment):
                eventually(lambda: get(f"http://127.0.0.1:{port}/ready").is_success, 60)
                frozen.enter_context(site.vllm.stopped("EngineCore"))
                (page,) = eventually(lambda: alerts(hook.posts), 45, "the page")
            with running(command, tmp_path / "log", env=environment):
                time.sleep(20)
                assert not alerts(hook.posts, "resolved")
                frozen.close()
                (resolve,) = eventually(lambda: alerts(hook.posts, "resolved"), 70, "the resolve")
    assert len(alerts(hook.posts)) == 1 and resolve.fingerprint == page.fingerprint
    eventually(lambda: all(incident["closed_at"] for incident in incidents(site)), 60)


@pytest.mark.soak
def test_an_idle_engine_is_left_alone_and_a_hang_that_a_user_meets_pages_in_40_seconds(site):
    time.sleep(120)
    before = site.vllm.log.read_text()
    time.sleep(120)
    lines = site.vllm.log.read_text().removeprefix(before)
    with site.vllm.stopped("EngineCore"), site.vllm.users(1):
        began = time.monotonic()
        (page,) = eventually(lambda: alerts(site.posts, path="/own"), 45, "the page")
    requests, canaries = lines.count(" HTTP/1.1"), lines.count('"POST ')
    print(f"MEASURED {requests=} {canaries=} paged={page.at - began:.1f}")
    assert requests <= 40 and canaries <= 10 and page.at - began <= 40
    eventually(lambda: alerts(site.posts, "resolved", "/am"), 70, "the resolve")


def test_a_hang_gets_one_page_one_bundle_one_restart_no_orphan_and_one_resolve(site, tmp_path):
    family = site.vllm.family()
    site.vllm.part("Worker").suspend()
    eventually(lambda: len(site.pids.read_text().split()) == 2, 140, "the restart")
    site.vllm.pid = int(site.pids.read_text().split()[-1])
    assert all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in family)
    eventually(lambda: site.dog.state() == "starting", 120, "the reload")
    assert get(f"{site.dog.url}/live").status_code == 200
    eventually(lambda: any("came back" in event["text"] for event in incidents(site)[0]["timeline"]), 600)
    incident = incidents(site)[0]
    bundle = zipfile.ZipFile(io.BytesIO(get(f"{site.dog.url}/api/v1/incidents/{incident['id']}/evidence").content))
    assert b"vllm:num_requests_running" in bundle.read("metrics.txt") and bundle.read("log.txt")
    (tmp_path / "recording.jsonl").write_bytes(bundle.read("recording.jsonl"))
    replayed = subprocess.check_output([*WATCHDOG, "replay", tmp_path / "recording.jsonl", "--json"])
    again = json.loads(replayed)["incidents"][0]
    apart = datetime.fromisoformat(again["opened_at"]) - datetime.fromisoformat(incident["opened_at"])
    assert (again["state"], again["reason"], round(apart.total_seconds(), 1)) == ("hung", "no_progress", 0)
    eventually(lambda: alerts(site.posts, "resolved", "/own"), 60, "the resolve")
    assert len(alerts(site.posts, path="/own")) == len(alerts(site.posts, "resolved", "/own")) == 1
    assert len(site.pids.read_text().split()) == 2


def test_a_killed_engine_is_dead(site):
    site.vllm.part("EngineCore").kill()
    began = time.monotonic()
    dead = seconds_until(site, "dead", began, 20)
    (page,) = eventually(lambda: alerts(site.posts, path="/own"), 30, "the page")
    print(f"MEASURED {dead=:.1f} paged={page.at - began:.1f} {page.annotations}")
    assert dead <= 6 and page.at - began <= 20
