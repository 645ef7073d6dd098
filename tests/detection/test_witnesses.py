"""Each witness alone: these events, then this part of its view."""

from itertools import pairwise
from operator import attrgetter

import pytest

from vllm_watchdog import observations as seen
from vllm_watchdog.config import Thresholds
from vllm_watchdog.detection import events, panel
from vllm_watchdog.detection.events import NEVER, Balanced, NewProcess, Reconnected, Reply, ServerDelta, Turn
from vllm_watchdog.observations import Fault, Outcome, Reading

NOW = 100


def delta(at, seconds=2, *, tokens=0, prompts=0, own=False, **new):
    counted = bool(tokens or prompts)
    old = Reading(running=new.get("running", 0))
    return events.Delta("0", at, at, seconds, old, Reading(**new), 1, tokens, prompts, 0, counted, own, *[False] * 4)


def reply(at, took=0, *, usable=True, model=""):
    return Reply(at - took, at, usable, usable, False, "", model)


def reads(*readings, every=10):
    """The deltas between readings that come `every` seconds apart, in each of which tokens moved."""
    pairs = enumerate(pairwise(Reading(**values) for values in readings), 1)
    return [
        delta(every * number, every, tokens=9, prompts=9)._replace(old=old, new=new) for number, (old, new) in pairs
    ]


def corrupted(*counts):
    return reads(*({"first_tokens": 10 * place, "counters": {"corrupted": n}} for place, n in enumerate(counts)))


def cache(step, running=0):
    return reads(*({"kv_usage": step * place, "running": running} for place in range(12)), every=30)


def memory(*gigabytes):
    return [reply(30 * place)._replace(memory=1e9 * each) for place, each in enumerate(gigabytes)]


def open_files(*counts):
    return [reply(7 * number)._replace(open_files=count) for number, count in enumerate(counts)]


def sent(at, **fields):
    return seen.CanarySent(at, "0", 4, **fields)


def ended(at, outcome=Outcome.PASSED, **fields):
    return seen.CanaryEnded(at, "0", outcome, **fields)


def turn(at, model, outcome):
    return [Turn(sent(at, model=model, turn=True)), Turn(ended(at, outcome, model=model, turn=True))]


def refused(at):
    return seen.NoAnswer(at, at, Fault.REFUSED, "")


def pod(at, trouble="", restarts=0, worker=""):
    return seen.PodStatus(at, trouble, "", None, "", "n", restarts, True, worker)


def errors(at, responses, failed):
    return ServerDelta(at, responses, failed, 0, 0, False, bool(failed))


def look(at, cpu=0, compiler=False):
    api, core = seen.Process("api", "", "sleeping"), seen.Process("core", "0", "running", cpu, cpu, compiler)
    return seen.Inside(at, at, (api, core))


def xid(at, number):
    return seen.Gpus(at, (seen.Gpu("0", xid=number),))


NEW = NewProcess(50, away=0)
PAUSED, GATEWAY = seen.Rest(40, "paused"), seen.Server(0, gateway=True)
FAILS = [sent(1), ended(2, Outcome.FAILED), sent(3), ended(4, Outcome.FAILED)]
ADAPTERS = [seen.Configured(0, {}, models="all"), seen.Listed(0, ("base", "lora"))]
BROKEN = [
    event for at in (1, 3, 5) for event in turn(at, "base", Outcome.PASSED) + turn(at + 1, "lora", Outcome.FAILED)
]
LATE = {"tokens": 9, "prompts": 9, "first_tokens": 1, "first_token_seconds": 9}
QUICK = LATE | {"first_token_seconds": 0.1}
QUEUED = {"running": 2, "waiting": 3, "first_tokens": 2, "finished": 0}
REFILLED = QUEUED | {"first_tokens": 3, "finished": 1, "gap_seconds": 30}
CASES = [
    ("Reach", [], "served", False),
    ("Reach", [reply(1), refused(2), refused(3)], "served faults fault_since", (True, 2, 2)),
    ("Reach", [reply(1, usable=False)], "blind", True),
    ("Reach", [reply(9, took=5)], "reply_delay looked_at", (5, 4)),
    ("Reach", [reply(1), refused(2), Reconnected(9, 2, Fault.REFUSED), NEW], "trouble restarts", (None, 1)),
    ("Health", [seen.Health(1, False, ""), seen.Health(2, False, "")], "failing_since", 1),
    ("Health", [seen.Health(1, False, ""), seen.Health(2, True, "")], "failing_since", None),
    ("Health", [seen.Health(5, True, "", ("1",), waited=2)], "stuck_since", {"1": 3}),
    ("Health", [seen.Health(1, False, ""), PAUSED], "failing_since", None),
    ("Pause", [PAUSED, seen.Rest(45, "paused")], "since rest.at", (40, 45)),
    ("Pause", [PAUSED, seen.Rest(45, "")], "rest ended_at", (None, 45)),
    ("Pause", [seen.Drain(10)], "draining_until", 910),
    ("Pause", [seen.Drain(10), PAUSED, NEW], "draining_until rest", (NEVER, None)),
    ("Log", [seen.LogFatal(1, "boom")], "fatal.text", "boom"),
    ("Log", [seen.LogFatal(1, "boom"), seen.LogStart(2)], "fatal loading_since", (None, 2)),
    ("Log", [seen.LogCause(1, "why"), NEW], "cause", None),
    ("RestoredIncident", [seen.OpenIncident(1, "hung", "no_progress", "", 0)], "incident.state", "hung"),
    ("RestoredIncident", [seen.OpenIncident(1, "hung", "no_progress", "", 0), NEW], "", None),
    ("Speed", [reply(1, model="a"), seen.Version(1, "1.0"), NEW], "baseline.model baseline.version", ("a", "1.0")),
    ("Speed", [seen.Baseline(0, "a", accepted=True), reply(1, model="b")], "baseline.accepted", False),
    ("Errors", [errors(2, 10, 0)], "", None),
    ("Errors", [errors(2, 10, 2), errors(4, 10, 3)], "users.share", 0.25),
    ("Errors", [ended(1, Outcome.FAILED), errors(2, 1, 1)], "users.errors canaries.errors", (0, 1)),
    ("Errors", [errors(2, 10, 2), NEW], "", None),
    ("Crashes", [NEW, NewProcess(60, 0)], "times", (50, 60)),
    ("Crashes", [NewProcess(50, away=30)], "", None),
    ("Crashes", [seen.Drain(1), NEW], "", None),
    ("Crashes", [NEW, Balanced(600)], "", None),
    ("Deaths", [sent(1), refused(2)], "deaths", 1),
    ("Deaths", [sent(1), refused(30)], "", None),
    ("Deaths", [GATEWAY, sent(1), refused(2)], "", None),
    ("Deaths", [seen.CanaryDeaths(0, 2, "1.0"), seen.Version(1, "1.1")], "", None),
    ("Pod", [pod(1), pod(2, restarts=1)], "failure.trouble since", ("exited", 2)),
    ("Pod", [pod(1, "crash_loop"), pod(2, "exited")], "failure.trouble since", ("crash_loop", 1)),
    ("Pod", [pod(1, "exited"), reply(9)], "", None),
    ("Pod", [pod(1, "failed"), reply(9)], "failure.trouble", "failed"),
    ("Processes", [look(1), look(2, cpu=1, compiler=True)], "compiled_at", 2),
    ("Processes", [look(at) for at in range(1, 9)], "compiled_at", NEVER),
    ("Processes", [look(1), NEW], "tracks", ()),
    ("Gpus", [xid(1, 79), xid(2, 79)], "fault", None),
    ("Gpus", [xid(1, 0), xid(2, 79)], "fault.at", 2),
    ("Gpus", [xid(1, 0), xid(2, 45)], "fault", None),
    ("Gateway", FAILS, "", None),
    ("Gateway", [GATEWAY, *FAILS], "asked_at refusals", (1, 2)),
    ("Gateway", [GATEWAY, *FAILS, ended(5)], "passed_at refusals", (5, 0)),
    ("Gateway", [GATEWAY, sent(1), ended(2, Outcome.THROTTLED, detail="Rate limit")], "asked_at", None),
    ("Models", [*ADAPTERS, *BROKEN], "broken", ("lora",)),
    ("Models", [*ADAPTERS, *BROKEN[2:4] * 3], "broken", ()),
    ("Models", [*ADAPTERS, *BROKEN, *turn(9, "lora", Outcome.PASSED)], "broken", ()),
    ("Models", [*ADAPTERS, seen.Listed(9, ("base",))], "broken", ("lora",)),
    ("Workers", [events.WorkerStatus(pod(1, "exited", worker=name)) for name in "ab"], "failure.worker", "a"),
    ("Workers", [events.WorkerStatus(pod(1, "exited", worker="a")), delta(20, tokens=5)], "", None),
    ("Progress", [delta(2, tokens=8, running=1)], "moved_at used_at tokens_per_second", (2, 2, 4)),
    ("Progress", [delta(2, tokens=4, own=True)], "moved_at used_at", (2, NEVER)),
    ("Progress", [delta(2, running=1), delta(4, running=1)], "loaded_since moved_at", (2, NEVER)),
    ("Progress", [sent(1), delta(2, waiting=1)], "queued_since", None),
    ("Progress", [delta(2, waiting=3), PAUSED], "loaded_since queued_since", (None, None)),
    ("Canary", [sent(1), sent(16)], "asked_at lost", (1, (1,))),
    ("Canary", FAILS, "failures failing_since", (2, 2)),
    ("Canary", [*FAILS, sent(5), ended(6)], "failures passed_at", (0, 6)),
    ("Canary", [sent(1), ended(2, Outcome.ODD)], "needs_confirming garbage_since", (True, None)),
    ("Canary", [sent(1, confirming=True), ended(2, Outcome.ODD)], "garbage_since", 2),
    ("Canary", [sent(1), PAUSED], "flying asked_at", (None, None)),
    ("StepTime", [delta(0, running=1), delta(20, prompts=3000, running=1)], "prefill_step slow_since", (20, None)),
    ("StepTime", [delta(0, running=1), delta(20, tokens=1, running=1)], "prefill_step slow_since", (None, 0)),
    ("StepTime", [delta(0, running=1), delta(20, tokens=1, running=1), PAUSED], "slow", ()),
    ("Answer", [ended(at, answer="wrong") for at in (1, 2, 3)], "keeps_failing wrong_since", (True, 1)),
    ("Answer", [ended(1, answer="wrong"), ended(2, answer="right")], "wrong right_at", (0, 2)),
    ("Answer", [ended(1, answer="thinking", tokens=64)], "undecided thought", (True, 256)),
    ("Preemption", [delta(2, preemptions=4), delta(4, preemptions=2)], "since preempted per_second", (2, 6, 1)),
    ("Preemption", [delta(2, preemptions=4), delta(30)], "", None),
    ("FirstToken", [delta(20, **LATE), delta(22, **LATE)], "reads seconds", (2, 9)),
    ("Visitors", [sent(1), errors(2, 1, 0), errors(4, 2, 0)], "replied_at", (4, 4)),
    ("Visitors", open_files(41, 40, 40, 40, 40), "counted present", (True, False)),
    ("Visitors", open_files(41, 40, 40, 40, 41), "counted present", (True, True)),
    ("Visitors", open_files(40, 40, 40, 40, 40), "counted", False),
    ("Visitors", [*open_files(41, 40, 40, 40, 40), NEW], "counted", False),
    ("Pause", [PAUSED, delta(44, tokens=9)], "rest", PAUSED),
    ("Pause", [PAUSED, delta(44, prompts=9)], "rest ended_at", (None, 44)),
    ("Progress", [delta(2, prompt_tokens=66, generation_tokens=8, first_tokens=2)], "found_unused", True),
    ("Progress", [delta(2, prompt_tokens=66, generation_tokens=80, first_tokens=2)], "found_unused", False),
    ("FirstToken", [delta(20, waiting=5, **LATE)], "", None),
    ("FirstToken", [delta(20, **LATE), delta(22, **QUICK)], "", None),
    ("FirstToken", [delta(20, **LATE), seen.CanaryToken(21, "0"), delta(22, **QUICK)], "seconds", 9),
    ("Requests", reads(QUEUED, QUEUED, QUEUED, QUEUED), "admitted_at waiting_since limit_is_known", (10, 10, False)),
    ("Requests", reads(QUEUED, QUEUED, REFILLED), "admitted_at ended_at limit_is_known", (20, 20, True)),
    ("Requests", reads(QUEUED, REFILLED), "usual_seconds", 30),
    ("Requests", [*reads(QUEUED, QUEUED), PAUSED], "admitted_at waiting_since", (40, None)),
    ("Requests", reads(*[QUEUED | {"deferred": 3}] * 9), "deferred_since deferred waiting_since", (10, 3, None)),
    ("Counters", corrupted(0, 9, 18, 18, 18, 18, 18), "", ()),
    ("KvLeak", cache(0.03), "start", 0.03),
    ("KvLeak", cache(0), "", None),
    ("KvLeak", cache(0.03, running=5000), "", None),
    ("Memory", memory(*range(1, 11)), "growth.per_second", 1e9 / 30),
    ("Memory", memory(1, 2, 3, 4, 5, 5, 5, 5, 5, 5), "", None),
    ("Memory", [*memory(*range(1, 11)), NEW], "", None),
]
WITNESSES = {kind.__name__: kind for kind in (*panel.OF_A_SERVER.kinds, *panel.OF_A_RANK.kinds)}


@pytest.mark.parametrize(("name", "heard", "fields", "expected"), CASES)
def test_a_witness_alone(name, heard, fields, expected):
    witness = WITNESSES[name]()
    for event in heard:
        if isinstance(event, witness.hears):
            witness.observe(event, Thresholds())
    view = witness.view(NOW)
    assert (attrgetter(*fields.split())(view) if fields else view) == expected


def test_a_fault_counter_that_keeps_rising_is_an_excess():
    witness = WITNESSES["Counters"]()
    for event in corrupted(0, 3, 6, 9, 12, 15, 18):
        witness.observe(event, Thresholds())
    (excess,) = witness.view(NOW)
    assert (excess.counter.reason, excess.since, excess.share) == ("corrupt_output", 10, 0.3)


def test_every_witness_has_cases():
    assert {name for name, *_ in CASES} == set(WITNESSES)
