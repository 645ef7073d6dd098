"""Starts real programs on loopback. A missing one fails the test."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
PARTS = Path(os.environ.get("REAL_PARTS", ROOT / ".parts"))
WATCHDOG = [sys.executable, "-m", "vllm_watchdog"]


def program(name):
    found = shutil.which(name, path=f"{PARTS / 'kube/bin'}{os.pathsep}{os.environ['PATH']}")
    assert found, f"{name} is not installed; .ci/run installs it"
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, log, **options):
    """Run a command in a process group of its own, and end the whole group afterwards."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command], stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def eventually(condition, within, what="the condition", every=0.1):
    """Return the first true value of `condition`. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + within
    while True:
        with contextlib.suppress(httpx.TransportError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, f"waited {within} s for {what}"
        time.sleep(every)


_client = httpx.Client(trust_env=False, timeout=10)
get, post = _client.get, _client.post
