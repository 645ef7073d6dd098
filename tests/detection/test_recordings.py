"""Recordings of real vLLM, replayed to the judge."""

import gzip
import json
from pathlib import Path

import pytest

from vllm_watchdog import observations as seen
from vllm_watchdog.detection import Judge
from vllm_watchdog.probes.metrics import read_page
from vllm_watchdog.probes.replies import oddness, parse, refusal

FOLDER = Path(__file__).parents[1] / "data/recordings"
# The worst verdict, and the most seconds from the fault to it.
EXPECTED = {
    "auth": ("misconfigured/unauthorized", None),
    "cold-start": ("starting/loading", None),
    "crawl": ("degraded/crawling", 90),
    "disable-log-stats": ("healthy", None),
    "disconnect": ("healthy", None),
    "disconnect-repeated": ("healthy", None),
    "dp2-kill-one-rank": ("dead", 12),  # the server answered for 6 s more
    "dp2-stop-one-rank": ("hung/no_progress", 36),
    "dp2-stop-one-rank-idle": ("stalled", None),  # the first canary to reach that rank came 18 s before the end
    "embedding": ("stalled/no_progress", 10),
    "first-logprobs": ("stalled/no_progress", None),
    "healthy-idle": ("healthy", None),
    "healthy-load": ("healthy", None),
    "kill-api": ("dead", 6),
    "kill-engine": ("dead", 6),
    "kill-worker": ("dead", 6),
    "nan-weights": ("degraded/bad_output", None),
    "nan-weights-counted": ("degraded/bad_output", None),
    "pause": ("sleeping/paused", 3),
    "pause-keep": ("sleeping/paused", 3),
    "prefill-256-canary": ("stalled|saturated|healthy", None),
    "prefill-256-quiet": ("stalled|healthy", None),
    "prefill-default-canary": ("stalled", None),
    "prefill-default-quiet": ("stalled", None),
    "queue-limit": ("saturated", None),
    "saturated": ("saturated/queue_long", None),
    "saturated-priority": ("saturated/queue_long", None),
    "sigterm": ("dead", 6),
    "sigterm-clients-leave": ("dead", 6),
    "sigterm-drain": ("dead", 30),
    "sleep": ("sleeping", 3),
    "startup-failure": ("starting/loading", None),
    "stop-api-load": ("stalled/unresponsive", 10),
    "stop-engine-idle": ("hung/no_progress", 41),  # the first canary went 9 s after the fault
    "stop-engine-idle-devmode": ("healthy", None),  # no canary was sent, and nothing else can see this hang
    "stop-engine-load": ("hung/no_progress", 36),
    "stop-engine-long": ("dead|hung/no_progress", None),
    "stop-worker-idle": ("hung/no_progress", 38),  # and here 6 s after
    "stop-worker-load": ("hung/no_progress", 36),
    "stop-worker-long": ("dead", 310),
}


def from_get(row, start, end):
    if row["path"] == "/metrics" and "error" in row:
        yield seen.NoAnswer(start, end, seen.Fault.TIMEOUT if row["error"] == "timeout" else seen.Fault.REFUSED, "")
    elif row["path"] == "/metrics":
        yield read_page(("\n".join(row.get("samples", [])) + "\n").encode(), start, end)
    elif row["path"] == "/health" and "status" in row:
        yield seen.Health(end, row["status"] == 200, "")
    elif row.get("status") == 200:
        yield seen.Rest(end, "paused" if json.loads(row["body"])["is_paused"] else "")


def from_canary(row, start, end, engine):
    yield seen.CanarySent(start, engine, 4, confirming=True)
    if row.get("finish_reason") or (row.get("status") == 200 and "embeddings" in row["path"]):
        odd = "embeddings" not in row["path"] and oddness([row.get("text", "")], 4)
        outcome = seen.Outcome.ODD if odd else seen.Outcome.PASSED
    elif row.get("status", 200) != 200:
        outcome = refusal(row["status"], parse(row["body"].encode())).outcome
    else:
        outcome = seen.Outcome.LOST
    yield seen.CanaryEnded(end, engine, outcome)


def replay(name):
    rows = [json.loads(line) for line in gzip.decompress((FOLDER / f"{name}.jsonl.gz").read_bytes()).splitlines()]
    observations, ranks = [], 2 if name.startswith("dp2") else 1
    for number, row in enumerate(row for row in rows if row["kind"] == "canary"):
        observations += from_canary(row, row["t"], row["t"] + row["latency"], str(number % ranks))
    for row in (row for row in rows if row["kind"] == "get"):
        observations += from_get(row, row["t"], row["t"] + row["latency"])
    # With the canary on, a judge waits for the first to pass before it calls anything healthy.
    judge = Judge(0)
    judge.observe(seen.Configured(0, {"canary": any(row["kind"] == "canary" and row["t"] < 3 for row in rows)}))
    verdicts = []
    for observation in sorted(observations, key=lambda observation: observation.at):
        judge.observe(observation)
        verdicts.append((observation.at, judge.assess(observation.at).verdict))
    return verdicts, {row["event"]: row["t"] for row in rows if row["kind"] == "marker"}


def test_every_recording_has_an_expectation():
    assert {path.name.removesuffix(".jsonl.gz") for path in FOLDER.glob("*.gz")} == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_recording(name):
    expected, within = EXPECTED[name]
    verdicts, markers = replay(name)
    at, worst = max(((at, v) for at, v in verdicts if at > 3), key=lambda pair: pair[1].state.badness)
    assert f"{worst.state}/{worst.reason}".startswith(tuple(expected.split("|"))), (at, worst.summary)
    if within:
        assert 0 <= at - markers["fault injected"] <= within
    if "fault lifted" in markers:  # the embedding server was sent chat canaries, which it has no route for
        assert verdicts[-1][1].state == ("misconfigured" if name == "embedding" else "healthy")
