"""What a replica that takes the lease over knows of the restarts before it."""

import json

import pytest

from vllm_watchdog.clock import Clock
from vllm_watchdog.config.discovery import KubernetesDiscovery
from vllm_watchdog.discovery.lease import NOTE, Lease
from vllm_watchdog.incidents import IncidentBook, Silences
from vllm_watchdog.restart import Restarter
from vllm_watchdog.storage import Store

SCOPE = "workload a/m"


@pytest.mark.parametrize(
    ("written", "known"),
    [([[1], [1, 2]], [1, 2]), ([[1], [], [2], [3]], [3]), ([[1, 2], [1]], [1]), ([[1], None], [1])],
    ids=["two-ran", "two-refused", "one-refused", "lease-deleted"],
)
async def test_only_restarts_that_ran_count_against_the_next_holder(respx_mock, tmp_path, written, known):
    (tmp_path / "token").write_text("token-of-the-account")
    store, clock = Store(None), Clock(wall=lambda: 10)
    restarter = Restarter(IncidentBook(), Silences(store, clock.wall), store, store, clock)
    settings = {"api_server": "http://127.0.0.1:1", "namespace": "a", "token_file": tmp_path / "token"}
    lease = Lease(KubernetesDiscovery(type="kubernetes", selector="app=vllm", **settings), 0, restarter.share)
    respx_mock.route(method="POST").respond(201, json={})
    for runs in written:
        notes = {NOTE: json.dumps({SCOPE: runs} if runs else {})}
        body = {"metadata": {"annotations": notes}, "spec": {"holderIdentity": "another"}}
        respx_mock.route(method="GET").respond(404 if runs is None else 200, json=body)
        assert await lease.renew() == (runs is None)
    assert restarter.share({}, {}) == {SCOPE: known}
    store.close()
