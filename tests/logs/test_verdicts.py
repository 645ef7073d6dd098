import json
from datetime import datetime

import pytest

from tests.logs import samples as s
from tests.logs.samples import access, crash, line, read, start, stats, v0_stats

SHM = "No available shared memory broadcast block found in 60 seconds."


@pytest.mark.parametrize(
    ("name", "state", "recovered", "cause"),
    [
        *[
            (name, "healthy", False, None)
            for name in ("auth", "cold-start", "healthy-idle", "healthy-load", "pause-keep", "sleep")
        ],
        ("prefill-256-quiet", "healthy", False, None),
        ("prefill-default-quiet", "healthy", False, None),
        ("saturated", "saturated", True, None),
        ("embedding", "saturated", False, None),
        ("crawl", "degraded", False, None),
        ("stop-engine-load", "stalled", True, None),
        ("stop-engine-long", "stalled", False, None),
        ("kill-engine", "dead", False, "engine_core_died"),
        ("kill-worker", "dead", False, "worker_died"),
        ("startup-failure", "dead", False, "max_model_len_too_large"),
        *[(name, "sleeping", False, None) for name in ("sigterm", "sigterm-drain", "sigterm-clients-leave")],
    ],
)
def test_real_logs(name, state, recovered, cause):
    report = read(s.recording(name)).as_json()
    assert (report["state"], report["recovered"], report["cause_id"]) == (state, recovered, cause)


def test_the_cause_outranks_its_consequences_and_refusals_are_reported():
    report = read(s.first_request_crash())
    assert (report.state, report.reason, report.cause.id) == ("dead", "engine_dead", "triton_unsupported_target")
    assert report.evidence[0].line == 11
    assert all(word in " ".join(report.findings) for word in ("401", "`gpt-4`", "`/srv/chat_7b/`", "serves `chat-7b`"))


@pytest.mark.parametrize(
    "origin", [s.ORIGIN, datetime(2024, 12, 31, 22), datetime(2025, 2, 28, 22), datetime(2024, 2, 28, 22)], ids=str
)
def test_a_long_crawl_is_one_episode(origin):
    report = read(s.long_crawl(origin))
    assert (report.state, report.reason, report.recovered, report.findings) == ("degraded", "crawling", True, [])
    assert "for 5 h" in report.summary and "every 2 min" in report.summary


def test_lone_zero_lines_prove_no_hang():
    lone = "".join(v0_stats(at, 0, 1, source="llm_engine.py") for at in (0, 200, 400, 90000))
    report = read(lone + "[sagemaker logs] The reply did not specify the required Content-Length header\n")
    assert (report.state, report.cause.id) == ("stalled", "sagemaker_content_length")
    assert "no proof" in report.summary


def test_an_iteration_timeout_lists_what_to_try():
    remedy = read(line(0, "Engine iteration timed out.", "ERROR")).as_json()["remedy"]
    for word in ("--disable-custom-all-reduce", "VLLM_ENGINE_ITERATION_TIMEOUT_S", "NCCL_SOCKET", "GLOO_SOCKET"):
        assert word in remedy


BUSY = stats(0, 50, 2) + stats(10, 50, 2)
REFUSAL = line(12, "Traceback (most recent call last):", "ERROR", "serving_chat.py") + line(
    12, "ValueError: bad role CUDA out of memory. Tried", "ERROR", "serving_chat.py"
)
MISSING = "ImportError: libfoo.so: cannot open shared object file"
CASES = {
    "zeros for a minute": ("".join(v0_stats(at, 0, 3) for at in range(0, 90, 10)), "hung", None),
    "silence": (BUSY + stats(20, 0, 2) + line(900, "Something else"), "stalled", None),
    "a gap in an excerpt": (BUSY + stats(900, 0, 2), "stalled", None),
    "waiting for a worker": (BUSY + stats(20, 0, 2) + line(72, SHM) + line(132, SHM), "hung", "worker_not_answering"),
    "compiling at start": (start(0) + line(70, SHM) + line(130, SHM), "starting", "last_step"),
    "compiled": (start(0) + line(70, SHM) + s.READY, "unknown", None),
    "never started": (start(0) + line(2000, "Still loading"), "dead", "last_step"),
    "long prompt": (BUSY + stats(20, 0, 1) + stats(120, 1, 1, prompt=9000), "healthy", None),
    "ranks": ("".join(stats(at, 40, 2, engine=n) for at in range(0, 900, 10) for n in range(4)), "healthy", None),
    "one rank stuck": (
        stats(0, 0, 2, engine=1) + "".join(stats(at, 40, 2) for at in range(0, 900, 10)),
        "hung",
        None,
    ),
    "refused request": (BUSY + REFUSAL, "healthy", None),
    "survived error": (BUSY + line(12, s.OOM, "ERROR") + stats(20, 50, 2) + stats(30, 50, 2), "healthy", None),
    "optional import": (start(0) + line(1, MISSING, "WARNING"), "starting", "last_step"),
    "stale error": (start(0) + MISSING + "\n" + s.READY + BUSY + crash(20, "KeyError: 4"), "dead", "unknown"),
    "interrupted": (BUSY + s.uncaught("KeyboardInterrupt"), "sleeping", None),
    "wrong wheel": (s.uncaught("ImportError: /srv/vllm/_C.so: undefined symbol: _Z1"), "dead", "undefined_symbol"),
    "uncaught": (s.uncaught("yaml.scanner.Unscannable: bad"), "dead", "unknown"),
    "bad flag": ("vllm serve: error: unrecognized arguments: --fast\n", "dead", "bad_argument"),
    "ends on an error": (BUSY + "Out of memory: Killed process 77 (vllm)\n", "dead", "host_out_of_memory"),
    "killed": (start(0) + "run.sh: line 3:  77 Killed   vllm serve\n", "dead", "process_killed"),
    "words in a path": (BUSY + access("404 Not Found", "GET /CUDA out of memory. Tried"), "healthy", None),
    "glued to stats": (
        stats(0, 5, 1).strip() + " Fatal Python error: Segmentation fault",
        "dead",
        "segmentation_fault",
    ),
    "glued to its consequence": (f"{s.OOM} {line(0, s.ENGINE_DEAD, 'ERROR')}", "dead", "device_out_of_memory"),
    "only refusals": (s.READY + access("401 Unauthorized"), "misconfigured", None),
    "asleep": (BUSY + line(12, "It took 1.2 seconds to fall asleep.") + stats(20, 0, 0, 2), "sleeping", None),
    "root after symptom": (
        line(0, "Worker proc VllmWorker-1 died unexpectedly", "ERROR") + f"[rank1]: {s.OOM}\n",
        "dead",
        "device_out_of_memory",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_cases(name):
    log, state, cause = CASES[name]
    report = read(log).as_json()
    assert (report["state"], report["cause_id"]) == (state, cause)


def test_an_unknown_crash_quotes_the_first_real_error():
    worker = line(15, "WorkerProc hit an exception.", "ERROR") + line(15, "AssertionError: odd shape", "ERROR")
    died = line(16, "Worker proc VllmWorker-1 died unexpectedly", "ERROR")
    report = read(BUSY + REFUSAL + worker + died + crash(17, "RuntimeError: cancelled"))
    assert report.as_json()["cause"] == "An assertion failed: AssertionError: odd shape"


def test_several_restarts():
    first = start(0) + s.READY + crash(100, s.OOM)
    second = start(200) + s.uncaught("OSError: [Errno 98] Address already in use")
    report = read(first + second)
    assert (report.reason, report.cause.id, report.recovered) == ("startup_failed", "port_in_use", False)
    assert any("CUDA out of memory" in finding for finding in report.findings)
    assert read(first + second + start(300) + s.READY).recovered


def test_a_fault_after_hours_of_traffic_keeps_its_line_number():
    log = "".join(stats(at, 300, 8) + access() for at in range(0, 20000, 10)) + stats(20000, 0, 8)
    report = read(log)
    assert (report.state, [evidence.line for evidence in report.evidence]) == ("stalled", [4001])


@pytest.mark.parametrize("glue", ["\n", " "])
@pytest.mark.parametrize("padding", [0, 700_000])
def test_a_prompt_is_neither_evidence_nor_output(glue, padding):
    prompt = 'it\'s "SECRET" ' + "x" * padding + crash(15, s.OOM + " SECRET") + stats(16, 0, 9)
    echo = s.request(12, prompt) + line(13, f"Generated response cmpl-7: output: {prompt!r}, finish_reason: stop")
    assert read((BUSY + echo).replace("\n", glue)).state == "healthy"
    report = read((BUSY + echo + crash(20, "KeyError: {'prompt': 'SECRET'}")).replace("\n", glue))
    assert report.cause.id == "unknown" and "SECRET" not in json.dumps(report.as_json())


@pytest.mark.parametrize("form", ["1 validation error: {{'input': {!r}}}", "Error: The model `{}` does not exist."])
def test_a_log_that_a_client_sent_is_not_ours(form):
    sent = (stats(16, 0, 9) + line(15, s.OOM, "ERROR")).replace("\n", " ")
    report = read(BUSY + line(12, form.format(sent), "ERROR", "serving.py"))
    assert report.state == "healthy" and "CUDA" not in json.dumps(report.as_json())


def test_secrets_and_control_characters_are_removed():
    report = read(crash(0, "RuntimeError: login failed, api_key=sk-12345678 \x1b]0;title\x07"))
    assert "sk-1" not in report.cause.quote and report.cause.quote.isprintable()


@pytest.mark.parametrize("data", [b"", b"\n\n", b"Dear Sir,\nTypeError: no\n", bytes(range(256)) * 50])
def test_nothing_recognisable(data):
    assert (read(data).reason, read(data).state.exit_code) == ("unrecognised", 3)
