"""The command line, as a process, against the simulator over real HTTP."""

import asyncio
import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.real.parts import pager, watchdog
from tests.real.programs import WATCHDOG, eventually, free_port, get, running
from tests.rig import Network, virtual_clock
from tests.virtual_time import virtual
from vllm_watchdog.cli import COMMANDS, main
from vllm_watchdog.cli.check import examine
from vllm_watchdog.config import Target
from vllm_watchdog.probes import Connections
from vllm_watchdog.simulator import SCENARIOS
from vllm_watchdog.simulator.moving_faults import MOVING_FAULTS

NEED_A_PAST = ["slow", "very-slow", "late-first-token"]
NEED_A_PAST += [name for name, fault in MOVING_FAULTS.items() if fault.page_within or fault.warn_within]
NO_PAST = pytest.mark.xfail(strict=True, reason="check looks once, and this fault shows only over minutes")


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("sim") / "log"
    with running([sys.executable, "-m", "vllm_watchdog.simulator", "--port", port, "--scenario", "idle"], log):
        eventually(lambda: get(f"http://127.0.0.1:{port}/health").is_success, 60)
        yield f"127.0.0.1:{port}"


def command(*words, **variables):
    done = subprocess.run(
        [*WATCHDOG, *map(str, words)], capture_output=True, text=True, env=os.environ | variables, timeout=100
    )
    assert "Traceback" not in done.stderr and "\x1b" not in done.stdout
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=NO_PAST) if name in NEED_A_PAST else name for name in SCENARIOS]
)
@virtual
async def test_check_reaches_the_right_exit_for_each_scenario(name):
    scenario = SCENARIOS[name]
    sim = scenario.simulator()
    sim.start()
    await asyncio.sleep(1)
    scenario.begin(sim)
    await asyncio.sleep(20 if name == "erroring" else 0.2)  # until a user has had an error, only luck finds one
    watch = await examine(
        Target(url="e:1", **scenario.target), 70, Connections(Network({"e": sim})), virtual_clock(), show=False
    )
    if scenario.page_within or scenario.warn_within or name == "loading":  # a refused port counts as dead here
        assert watch.verdict.state.exit_code == 2
    elif "prefill" in name or scenario.expect.startswith("stalled"):  # it depends on the moment
        assert watch.verdict.state.exit_code in (0, 1)
    else:
        assert watch.verdict.state == scenario.expect.partition("/")[0]


def test_check_shows_each_probe_and_how_to_mend_a_wrong_model(engine):
    code, output = command("check", f"{engine}/v1")
    assert code == 0 and all(word in output for word in ("metrics", "canary", "healthy (idle)"))
    code, output = command("check", engine, "--model", "other")
    assert code == 3 and "it serves sim" in output and "--model" in output


def test_check_of_a_refused_port_is_dead():
    code, output = command("check", f":{free_port()}", "--json")
    assert (code, json.loads(output)["reason"]) == (2, "unreachable")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_and_bad_usage(name, capsys):
    for flag, code in (("--help", 0), ("--nonsense", 3)):
        with pytest.raises(SystemExit) as raised:
            main([name, flag])
        assert raised.value.code == code
    assert f"vllm-watchdog {name}" in capsys.readouterr().out


def test_validate_names_the_file_line_key_and_mend(tmp_path, capsys):
    (tmp_path / "c.yaml").write_text("targets:\n  - url: a:1\n    apikey: x\n")
    assert main(["validate", "--config", str(tmp_path / "c.yaml")]) == 3
    assert "c.yaml:3: targets[0].apikey: unknown key 'apikey'; did you mean 'api_key'?" in capsys.readouterr().err


def test_test_alert_reports_each_receiver(tmp_path):
    with pager() as hook:
        receivers = [{"type": "webhook", "url": hook.url}, {"type": "slack", "url": f"127.0.0.1:{free_port()}"}]
        (tmp_path / "c.yaml").write_text(json.dumps({"receivers": receivers}))
        code, output = command("test-alert", "--config", tmp_path / "c.yaml", "--resolve-after", 0)
    assert code == 1 and "ok     webhook" in output and "failed slack" in output
    assert [post.body["status"] for post in hook.posts] == ["firing", "resolved"]


def test_a_running_watchdog_from_start_to_sigterm(tmp_path, engine):
    settings = {
        "targets": [{"name": "sim", "url": engine}],
        "api_token": "a-token",
        "state_dir": "state",
        "log_format": "json",
    }
    config = ("--config", tmp_path / "watchdog.yaml")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0watchdog-test-{os.getpid()}")
        systemd.settimeout(30)
        variables = {"NOTIFY_SOCKET": f"@watchdog-test-{os.getpid()}", "WATCHDOG_USEC": "30000000"}
        with watchdog(tmp_path, settings, env=os.environ | variables) as dog:
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            systemd.close()
            eventually(lambda: dog.state() == "healthy", 30)
            assert command("status", *config)[1].split()[:2] == ["sim", "healthy"]
            assert command("silence", "sim", "--for", "5m", "--comment", "upgrade", *config)[0] == 0
            assert "target=sim" in command("silence", "--server", dog.url)[1]
            assert "VLLM_WATCHDOG_API_TOKEN" in command("drain", "--server", dog.url)[1]
            code, output = command("run", *config, "--listen", free_port())
            assert code == 3 and "another vllm-watchdog is using" in output
            dog.process.send_signal(signal.SIGHUP)
            eventually(lambda: "reloaded" in (tmp_path / "watchdog.log").read_text(), 30)
            dog.process.terminate()
            assert dog.process.wait(30) == 0
    lines = [json.loads(line) for line in (tmp_path / "watchdog.log").read_text().splitlines()]
    assert [line["state"] for line in lines if "state" in line] == ["starting", "healthy"]


def test_slow_clients_leave_the_probes_and_the_routes_their_sockets(tmp_path, engine):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    with watchdog(tmp_path, {"targets": [engine]}, preexec_fn=few_files) as dog, contextlib.ExitStack() as clients:
        address = ("127.0.0.1", int(dog.url.rpartition(":")[2]))
        for _ in range(30):
            for _ in range(10):
                clients.enter_context(socket.create_connection(address)).sendall(b"GET / HTTP/1.1\r\n")
            assert get(f"{dog.url}/healthz").is_success
        eventually(lambda: dog.state() == "healthy", 30)
        assert psutil.Process(dog.process.pid).num_fds() < 128
    assert "open files" not in (tmp_path / "watchdog.log").read_text()
