"""Logs that must not read as an all-clear, or get the wrong cause or advice."""

import pytest

from tests.logs import samples as s
from vllm_watchdog.logs import Catalogue, read_excerpt

UP = s.start(0) + s.READY + s.stats(10, 50, 2)
THREAD = "Exception in thread Thread-4 (process_input_sockets):\nTraceback (most recent call last):\n"
CLEAN_UP = s.line(20, "[shutdown] EngineCore: trigger received signal=SIGTERM") + "INFO:     Shutting down\n"
LINK = "RuntimeError: [gloo/transport/tcp/pair.cc:547] Connection closed by peer [192.0.2.8]:1"


@pytest.mark.parametrize(
    ("log", "state", "cause"),
    [
        (UP + THREAD + "KeyError: 7\n" + s.stats(20, 9, 1) + s.stats(30, 9, 0), "dead", "engine_thread_died"),
        (UP + "KeyError: 7\n" + s.access(request="GET /health") + s.stats(40, 0, 0), "stalled", "unknown"),
        (UP + "F0506 acme.cc:9] Check failed: ring != nullptr\n", "dead", "unknown"),
        (UP + "KeyError: 7\n" + s.access(), "healthy", None),
        (UP + s.line(20, "ValueError: too long", "ERROR", "serving_chat.py"), "healthy", None),
        (UP + CLEAN_UP, "sleeping", None),
        (
            UP + s.line(11, "A low ulimit can give `OSError: [Errno 24] Too many open files`", "WARNING"),
            "healthy",
            None,
        ),
        (UP + s.line(19, "NIXL transfer failure: x", "WARNING") + s.crash(20, "KeyError: 7"), "dead", "unknown"),
        (
            UP + CLEAN_UP + s.uncaught("RuntimeError: Engine core process EngineCore_DP1 died unexpectedly."),
            "dead",
            "engine_core_died",
        ),
        (s.start(0) + s.uncaught("KeyboardInterrupt: terminated"), "dead", "start_cut_short"),
        (s.start(0) + s.start(100) + s.start(200), "dead", "start_cut_short"),
        (
            s.start(0) + s.line(9, "Waiting for creating a placement group of specs for 9 seconds."),
            "starting",
            "waiting_for_ray",
        ),
        (UP + s.line(20, LINK, "ERROR") + s.crash(20, "TimeoutError"), "dead", "peer_connection_lost"),
        (
            UP + s.line(20, "RuntimeError: NCCL error: unhandled system error", "ERROR") + s.crash(20, s.OOM),
            "dead",
            "device_out_of_memory",
        ),
        ("IndexError: list index out of range\n", "stalled", "unknown"),
    ],
)
def test_the_state_and_the_cause(log, state, cause):
    report = s.read(log)
    assert (report.state, report.cause and report.cause.id) == (state, cause)


@pytest.mark.parametrize(
    "log", [s.first_request_crash(), s.uncaught("OSError: You are trying to access a gated repo.")]
)
def test_a_log_that_is_newest_first(log):
    lines = log.splitlines()[::-1]
    report = s.read("\n".join(lines))
    assert (report.state, report.cause) == ("dead", s.read(log).cause)
    assert all(line.text[-20:] in lines[line.line - 1] for line in report.evidence)


def test_no_restart_is_advised_for_a_start_that_must_fail_again():
    for error in ("ValueError: Unknown quantization method: acme.", "ZeroDivisionError: by zero"):
        assert "brings it back" not in " ".join(s.read(s.start(0) + s.uncaught(error)).remedies)


def test_the_last_lines_keep_the_crash_that_later_tracebacks_would_push_out():
    later = s.line(21, s.ENGINE_DEAD, "ERROR", "serving_chat.py") * 900
    _, lines = read_excerpt((UP + s.crash(20, "KeyError: 7") + later).encode(), Catalogue.load(), 0)
    assert len(lines) < 510 and any("KeyError: 7" in line for line in lines)
