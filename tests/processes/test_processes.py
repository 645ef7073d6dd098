"""Finding and reading real processes, which stand in for vLLM's."""

import contextlib
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest

from tests.real.programs import eventually, free_port, running
from vllm_watchdog.processes import Inspector, family, inspector, local_port, stacks
from vllm_watchdog.processes.frames import read_stack
from vllm_watchdog.processes.stacks import Frame, Thread

STAND_IN = Path(__file__).with_name("stand_in.py")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@contextlib.contextmanager
def tree(folder, port, python=sys.executable, script=STAND_IN):
    log = folder / f"{port}.log"
    with running([python, script, "--port", port, 2], log) as process:
        eventually(lambda: log.read_text().count("ready") == 2, 30, "the workers")
        yield psutil.Process(process.pid)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The search sees only the two servers started here."""
    port = free_port()
    with tree(tmp_path, port) as ours, tree(tmp_path, free_port()) as other:
        pids = [process.pid for top in (ours, other) for process in (top, *top.children(recursive=True))]
        monkeypatch.setattr(psutil, "pids", lambda: pids)
        inspector._scan.cache_clear()
        yield ours, Inspector(("127.0.0.1", port), time.monotonic)


async def test_it_finds_the_processes_behind_its_own_port_and_their_states(server):
    ours, inside = server
    await inside.find()
    members = {member.name: member.process for member in inside.family.members}
    assert sorted(members) == ["The API server", "The engine core", "Worker 0", "Worker 1"]
    assert set(members.values()) == {ours, *ours.children(recursive=True)}
    members["Worker 0"].suspend()
    members["Worker 1"].kill()
    eventually(lambda: (members["Worker 0"].status(), members["Worker 1"].status()) == ("stopped", "zombie"), 10)
    states = {process.name: process.state for process in (await inside.look()).processes}
    assert (states["Worker 0"], states["Worker 1"], states["The engine core"]) == ("stopped", "gone", "sleeping")
    ours.kill()
    eventually(lambda: ours.status() == "zombie", 10)
    assert (await inside.look()).processes[0].state == "gone"


async def test_a_port_that_another_program_holds_has_no_processes(server):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        inside = Inspector(proxy.getsockname(), time.monotonic)
        await inside.find()
    assert (inside.family, await inside.look()) == (None, None) and "PID namespace" in inside.hint


async def test_a_reused_pid_is_gone(server):
    await server[1].find()
    worker = server[1].family.members[-1]
    worker.process._ident = (worker.process.pid, 1.0)  # as if it had started at another time
    assert family.usage(worker, server[1].family).state == "gone"


@pytest.mark.parametrize(("script", "words"), [("exec /bin/sleep 60", "took over"), ("echo no >&2", "failed (no)")])
async def test_a_py_spy_that_hangs_or_fails_leaves_the_rest(server, tmp_path, monkeypatch, script, words):
    (tmp_path / "py-spy").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "py-spy").chmod(0o755)
    monkeypatch.setattr(stacks.shutil, "which", lambda *_, **__: str(tmp_path / "py-spy"))
    monkeypatch.setattr(stacks, "PATIENCE", 0.5 if "sleep" in script else 30)
    await server[1].find()
    await server[1].take_stacks()
    assert words in server[1].hint and len((await server[1].look()).processes) == 4


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("http://localhost:8000", ("localhost", 8000)),
        ("https://127.0.0.2", ("127.0.0.2", 443)),
        ("http://127.0.0.1:80/qwen", None),
        ("http://192.0.2.1:8000", None),
        ("http://gpu-1:8000", None),
    ],
)
def test_only_a_port_of_this_host_is_looked_behind(url, address):
    assert local_port(url) == address


def thread(*frames):
    return Thread(
        "", True, tuple(Frame(frame.split()[1], f"/env/lib/python3.12/{frame.split()[0]}", 7) for frame in frames)
    )


VLLM, TORCH = "site-packages/vllm", "site-packages/torch"
STEP, WAIT = f"{VLLM}/v1/worker/gpu_worker.py Worker.execute_model", "threading.py Condition.wait"


@pytest.mark.parametrize(
    ("frames", "line", "doing", "shown"),
    [
        (
            [WAIT, "queue.py Queue.get", f"{VLLM}/v1/engine/core.py EngineCoreProc._process_input_queue"],
            "",
            "idle",
            "_process_input_queue",
        ),
        (
            ["site-packages/zmq/sugar/poll.py poll", f"{VLLM}/distributed/device_communicators/shm_broadcast.py wait"],
            "",
            "waiting",
            "wait",
        ),
        (
            [f"{TORCH}/distributed/distributed_c10d.py all_reduce", f"{VLLM}/distributed/parallel_state.py all_reduce"],
            "",
            "collective",
            "all_reduce",
        ),
        (
            ["subprocess.py communicate", f"{TORCH}/_inductor/compile_fx.py compile_fx", STEP],
            "",
            "compiling",
            "execute_model",
        ),
        ([f"{VLLM}/llama.py forward", f"{TORCH}/_dynamo/eval_frame.py _fn", STEP], "", "other", "forward"),
        ([f"{TORCH}/cuda/streams.py Event.synchronize", STEP], "", "device", "execute_model"),
        ([STEP], "ids = tokens.tolist()", "device", "execute_model"),
        ([STEP], "with self._lock:", "blocked", "execute_model"),
        ([WAIT, STEP], "", "blocked", "execute_model"),
        (["socket.py readinto", STEP], "", "blocked", "execute_model"),
        (["socket.py readinto", "http/client.py read", STEP], "", "fetching", "execute_model"),
        (
            [WAIT, f"{VLLM}/distributed/kv_transfer/connector.py wait_for_layer_load"],
            "",
            "fetching",
            "wait_for_layer_load",
        ),
    ],
)
def test_what_a_stack_means(frames, line, doing, shown):
    stack = read_stack([thread(*frames)], line, 0)
    assert stack.doing == doing and stack.frame.startswith(f"`{shown}` (`")


def test_a_wait_for_a_thread_that_waits_for_the_card_is_no_lock():
    threads = [thread(WAIT, STEP), thread(f"{TORCH}/cuda/streams.py Event.synchronize")]
    assert read_stack(threads, "", 0).doing == "device"
