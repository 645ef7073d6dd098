"""Logs in which the last error, or the last tokens, do not tell the whole story."""

import pytest

from tests.logs import samples as s

SERVING = s.start(0) + s.READY + s.stats(10, 50, 2) + s.access()
FAILED = s.access("500 Internal Server Error")


def errors(at, *messages):
    return "".join(s.line(at, message, "ERROR") for message in messages)


def frame(path, function):
    return f'  File "/srv/vllm/{path}", line 7, in {function}'


@pytest.mark.parametrize(
    "notice",
    [
        s.line(5, "Half precision is off: this card does not support float16."),
        s.line(5, "This card does not support float16.", "WARNING") + s.line(40, "Model loading took 3 GiB"),
    ],
)
def test_a_start_that_goes_on_after_a_notice_is_not_dead(notice):
    report = s.read(s.start(0) + notice)
    assert report.state == "starting"
    assert "Change the option" not in " ".join(report.remedies)


@pytest.mark.parametrize(
    ("answers", "state"),
    [
        ((s.access() * 4 + FAILED) * 10 + s.access() * 4, "degraded"),
        ((s.access() * 12 + FAILED) * 10, "degraded"),
        ((s.access() * 99 + FAILED) * 5, "healthy"),
        (FAILED * 10 + s.access() * 40, "healthy"),
    ],
    ids=["one in five", "one in thirteen", "one in a hundred", "a burst that is over"],
)
def test_a_share_of_server_errors_is_judged_as_on_a_live_server(answers, state):
    assert s.read(SERVING + answers + s.stats(20, 50, 2)).state == state


@pytest.mark.parametrize("status", ["503 Service Unavailable", "500 Internal Server Error", "200 OK"])
def test_requests_that_meet_the_queues_limit_are_load(status):
    refusal = errors(
        15,
        "Error in chat completion stream generator.",
        "Traceback (most recent call last):",
        frame("v1/engine/async_llm.py", "add_request"),
        "vllm.exceptions.QueueOverflowError: The engine is currently busy and cannot accept new requests.",
    )
    report = s.read(SERVING + (refusal + s.access(status)) * 9)
    assert (report.state, report.reason) == ("saturated", "queue_full")


def test_a_timeout_names_the_call_that_timed_out():
    crash = errors(
        330,
        "EngineCore encountered a fatal error.",
        "Traceback (most recent call last):",
        frame("distributed/shm_broadcast.py", "acquire_read"),
        "TimeoutError",
        "The above exception was the direct cause of the following exception:",
        "Traceback (most recent call last):",
        frame("v1/engine/core.py", "run_engine_core"),
        "TimeoutError: RPC call to sample_tokens timed out.",
    )
    assert "sample_tokens" in s.read(SERVING + crash).cause.quote


def bar(elapsed):
    return f"Capturing CUDA graphs (decode, FULL):   4%|▍   | 3/67 [{elapsed}<9:00:00, 900.0s/it]\n"


@pytest.mark.parametrize(
    ("log", "state"),
    [
        (bar("00:41"), "starting"),
        (bar("3:10:05"), "dead"),
        (s.start(0) + bar("45:00"), "dead"),
        (
            s.line(0, "Capturing cudagraphs for decoding.")
            + s.line(9000, "No available shared memory broadcast block found in 60 seconds."),
            "dead",
        ),
    ],
)
def test_a_start_that_is_stuck_says_in_which_phase(log, state):
    report = s.read(log)
    assert report.state == state
    assert "capturing CUDA graphs" in report.cause.title


def test_an_engine_core_that_died_while_the_api_server_waits_is_dead():
    death = errors(10, "Traceback (most recent call last):", frame("v1/engine/core.py", "__init__"), "OSError: odd")
    waits = [s.line(20 + at, "Waiting for 1 local, 0 remote core engine proc(s) to start.") for at in range(0, 900, 10)]
    report = s.read(s.start(0) + death + "".join(waits))
    assert (report.state, report.cause.quote, report.remedies) == ("dead", "OSError: odd", ())
    assert "core.py:7" in report.cause.explanation


@pytest.mark.parametrize(("fails_until", "reason"), [(400, "kv_transfer_failing"), (40, "serving"), (200, "serving")])
def test_flowing_tokens_do_not_outweigh_transfers_that_keep_failing(fails_until, reason):
    failure = "Failing 1 request(s) due to KV load failure (failure_policy=fail)"
    log = "".join(errors(at, failure) * (at < fails_until) + s.stats(at + 1, 50, 2) for at in range(20, 400, 10))
    assert s.read(SERVING + log).reason == reason


def test_a_native_crash_shows_its_top_frame():
    dump = "!!!!!!! Segfault encountered !!!!!!!\n" + "".join(
        f'  File "<unknown>", line 0, in {function}\n' for function in ("acme_unpack", "_PyEval_EvalFrameDefault")
    )
    report = s.read(SERVING + dump)
    assert report.cause.quote.endswith("(top frame: acme_unpack)")
    assert "acme_unpack" in report.evidence[-1].text


@pytest.mark.parametrize(("host", "advice"), [("127.0.0.1", "loopback"), ("192.0.2.7", "VLLM_HOST_IP")])
def test_the_remedy_follows_from_the_address_at_which_the_ranks_meet(host, advice):
    meeting = s.line(5, f"world_size=8 rank=2 distributed_init_method=tcp://{host}:40511 backend=nccl")
    timeout = errors(606, "torch.distributed.DistStoreError: Timed out after 601 seconds waiting for clients.")
    assert advice in s.read(s.start(0) + meeting + timeout).remedies[1]
