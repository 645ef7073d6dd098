from dataclasses import replace

import pytest

from tests.paging.snapshots import snapshot
from vllm_watchdog.detection import Verdict
from vllm_watchdog.detection import reasons as r
from vllm_watchdog.fleet import Member, standing
from vllm_watchdog.incidents import Incident
from vllm_watchdog.snapshot import TargetRecord, TargetSnapshot

OUTAGE = Incident("e", None, {}, "critical", 0, 0, state="hung", reason="no_progress")
BLIND = {"witnesses": ()}


@pytest.mark.parametrize(
    ("verdict", "fields", "incident", "expected"),
    [
        (r.SERVING, {}, None, "serving"),
        (r.QUEUE_LONG, {}, None, "serving"),
        (r.SLOW, {}, replace(OUTAGE, severity="warning"), "serving"),
        (r.MODEL_FAILING, {}, replace(OUTAGE, state="degraded", reason="model_failing"), "serving"),
        (r.UNAUTHORIZED, {}, None, "serving"),
        (r.SERVING, {}, replace(OUTAGE, recovered_at=5), "serving"),
        (r.LOADING, {}, None, "starting"),
        (r.WARMING_UP, {}, None, "starting"),
        (r.ASLEEP, {}, None, "excused"),
        (r.DRAINING, {}, None, "excused"),
        (r.HUNG, {}, OUTAGE, "out"),
        (r.LOADING, {}, OUTAGE, "out"),
        (r.IDLE, {}, OUTAGE, "out"),
        (r.TLS, {"answers": False}, OUTAGE, "out"),
        (r.LOADING, {"untested": True}, OUTAGE, "out"),
        (r.WARMING_UP, {"untested": True}, None, "unknown"),
        (r.TLS, {"answers": False}, None, "unknown"),
        (r.UNAUTHORIZED, BLIND, None, "unknown"),
        (r.STALLED, {}, None, "unknown"),
        (r.UNREACHABLE, {}, None, "unknown"),
        (Verdict(r.HUNG, "", remembered=True), {}, replace(OUTAGE, recovered_at=5), "unknown"),
    ],
)
def test_standing(verdict, fields, incident, expected):
    assert standing(snapshot("e", verdict, **fields), incident) == expected


def test_a_target_that_is_only_remembered_is_unknown():
    assert standing(TargetSnapshot(TargetRecord("e", served=True)), None) == "unknown"


@pytest.mark.parametrize(
    ("served", "lasted", "trusted"), [(True, 0, True), (True, 59, True), (True, 60, False), (False, 0, False)]
)
def test_a_hidden_replica_counts_as_redundancy_for_a_minute_if_it_has_served(served, lasted, trusted):
    hidden = snapshot(TargetRecord("e", served=served), r.TLS, answers=False)
    assert Member(hidden, None, standing(hidden, None), lasted).trusted is trusted
