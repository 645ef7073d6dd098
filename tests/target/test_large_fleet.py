"""What a large fleet does to save CPU and memory, and what that must not cost."""

import json
import zipfile
from collections import Counter
from itertools import pairwise

import pytest

from tests.probes.test_metrics import REAL
from tests.replay.test_replay import assert_same, replayed
from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.policy import THIN_PERIOD
from vllm_watchdog.probes.connections import KEEPALIVE
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job
from vllm_watchdog.target import Scale
from vllm_watchdog.target.last_page import LastPage
from vllm_watchdog.target.scale import KEPT_OPEN


def listen(rig):
    asked = []

    async def note(request):
        asked.append((now(), request.url.host, request.url.path))

    rig.network.intercept = note
    return asked


@pytest.mark.parametrize("users", [0, 3])
@virtual
async def test_reads_at_5_s_come_while_the_connection_is_open_and_a_freeze_still_pages_in_time(users):
    async with Rig(Simulator(users=users, longest_prompt=300), target={"interval": 5}) as rig:
        rig.runner.fit(Scale(1000))
        await rig.pass_(20)
        asked = listen(rig)
        for _ in range(1 if users else 4):  # a user now and then keeps the probes from thinning out
            rig.sim.engine.submit(Job(100, 20))
            await rig.pass_(100 if users else 25)
        reads = [at for at, _, path in asked if path == "/metrics"]
        assert len(reads) > 19 and all(4.7 < later - at < KEEPALIVE - 0.04 for at, later in pairwise(reads))
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert rig.pager.alerts()


@virtual
async def test_it_keeps_less_of_the_past_and_its_evidence_still_replays(tmp_path, capsys):
    async with Rig(Simulator(users=2), target={"interval": 5}) as rig:
        rig.runner.fit(Scale(1000))
        rig.sim.engine.stride = 0.5
        await rig.pass_(1500)
        assert 780 <= now() - rig.runner.recorder.history.series["0"].points(0)[0][0] <= 1000
        assert "vllm:num_requests_running{" in rig.runner.recorder.last_page.text
        rig.sim.engine.freeze()
        began = now()
        await rig.pass_(60)
        rig.sim.engine.thaw()
        await rig.pass_(100)
        bundle = await rig.bundle(tmp_path)
        assert_same(*replayed(capsys, bundle), rig.incidents[0].to_json())
        with zipfile.ZipFile(bundle) as files:
            rows = map(json.loads, files.read("recording.jsonl").splitlines())
            assert 300 <= began - next(row["at"] for row in rows if row.get("kind") == "Scrape") <= 400


@pytest.mark.parametrize("every", [3, 5, 10])
@virtual
async def test_an_idle_engine_s_canaries_cost_no_more_reads(every):
    async with Rig(target={"interval": 5, "canary_idle_interval": every}) as rig:
        rig.runner.fit(Scale(1000))
        await rig.pass_(20)
        asked = listen(rig)
        await rig.pass_(200)
        assert 200 / THIN_PERIOD <= Counter(path for _, _, path in asked)["/metrics"] <= 42


def test_a_page_is_kept_now_and_then_and_without_its_bulk():
    first, second = LastPage(), LastPage()
    first.offer(REAL, 0, "vllm", Scale(1000))
    second.offer(REAL.replace(b"smol", b"other"), 0, "vllm", Scale(1000))
    second.offer(REAL, 199, "vllm", Scale(1000))
    assert "vllm:num_requests_running{" in first.text and "_bucket{" not in first.text and "# TYPE" not in first.text
    assert second.text == first.text.replace("smol", "other")
    second.offer(REAL, 199, "vllm", Scale(0))
    assert second.text == REAL.decode()


@virtual
async def test_first_looks_are_spread_and_only_the_well_take_turns_in_the_slow_round(monkeypatch):
    monkeypatch.setattr("vllm_watchdog.target.scale.STARTS_PER_SECOND", 10)
    rig = Rig(*(Simulator() for _ in range(101)), target={"interval": 30, "canary_idle_interval": 300})
    rig.sims["e7"].api_key = "another"
    asked = listen(rig)
    async with rig:
        await rig.pass_(15)
        first = {host: at for at, host, _ in reversed(asked)}
        assert len(first) == 101 and 9 < max(first.values()) < 10.2
        asked.clear()
        for _ in range(5):
            await rig.service.sweep()
            await rig.pass_(85)
        rounds = Counter(host for _, host, path in asked if path == "/v1/models")
        assert rounds.pop("e7") >= 5 and len(rounds) == 100 and set(rounds.values()) == {1}


@pytest.mark.parametrize("targets", [21, 100, 101, 1000, 5000])
def test_a_batch_of_reads_stays_small_and_the_same_targets_meet_in_it_each_time(targets):
    batches = KEPT_OPEN / Scale(targets).wake_grid
    assert batches == pytest.approx(round(batches))
    assert targets / batches < 75
