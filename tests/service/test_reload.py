import asyncio
import json

import pytest

from tests.rig import WEBHOOK, Rig
from tests.virtual_time import virtual
from vllm_watchdog.config import Overrides
from vllm_watchdog.service.reloader import Reloader
from vllm_watchdog.simulator import Simulator


@pytest.fixture
def config_map(tmp_path):
    """Writes settings as the kubelet does: into a new folder, and then a swap of one symlink."""

    def write(*names, **settings):
        folder = tmp_path / f"version{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        targets = [{"name": name, "url": f"{name}:8000"} for name in names]
        (folder / "c.yaml").write_text(json.dumps({"targets": targets, "receivers": [WEBHOOK], **settings}))
        (tmp_path / "new").symlink_to(folder)
        (tmp_path / "new").replace(tmp_path / "data")

    (tmp_path / "c.yaml").symlink_to("data/c.yaml")
    write.reloader = lambda: Reloader(tmp_path / "c.yaml", Overrides())
    return write


@virtual
async def test_unchanged_targets_keep_their_state_and_a_removed_one_resolves(config_map):
    config_map("e0", "e1")
    async with Rig(Simulator(), Simulator(), Simulator(), reloader=config_map.reloader()) as rig:
        await rig.pass_(5)
        rig.sims["e0"].engine.freeze()
        rig.sims["e1"].kill()
        await rig.pass_(20)
        config_map("e0", "e2")
        await rig.pass_(16)
        assert {name: watch.verdict.state for name, watch in rig.service.fleet.roster.snapshots.items()} == {
            "e0": "hung",
            "e2": "healthy",
        }
        assert [alert.labels["target"] for alert in rig.pager.alerts("resolved")] == ["e1"]
        assert 'target="e1"' not in (await rig.web.get("/metrics")).text


@virtual
async def test_changed_thresholds_apply_without_forgetting_that_it_served(config_map):
    config_map("e0")
    async with Rig(reloader=config_map.reloader()) as rig:
        await rig.pass_(5)
        rig.sim.kill()
        config_map("e0", defaults={"dead_alert_after": 30})
        await rig.pass_(25)
        assert (rig.verdict, rig.incidents) == ("dead/unreachable", [])


@virtual
async def test_a_bad_file_keeps_the_old_settings_and_shows_in_a_metric(config_map):
    config_map("e0")
    async with Rig(reloader=config_map.reloader()) as rig:
        for settings, ok in (({"listn": 1}, 0), ({}, 1)):
            config_map("e0", **settings)
            await rig.pass_(4)
            assert f"vllm_watchdog_config_ok {ok}" in (await rig.web.get("/metrics")).text
            assert rig.verdict == "healthy/idle"


@virtual
async def test_a_rotated_key_file_is_picked_up_before_anybody_is_warned(config_map, tmp_path):
    (tmp_path / "key").write_text("first-key\n")
    config_map("e0", defaults={"api_key_file": "key"})
    async with Rig(Simulator(api_key="first-key"), reloader=config_map.reloader()) as rig:
        await rig.pass_(5)
        rig.sim.api_key = "second-key"
        (tmp_path / "key").write_text("second-key\n")
        await rig.pass_(60)
        assert (rig.verdict, rig.incidents) == ("healthy/idle", [])


@virtual
async def test_discovered_targets_come_and_go_and_leave_no_task_behind(tmp_path):
    listed = tmp_path / "targets.json"
    listed.write_text("[]")
    async with Rig(*(Simulator() for _ in range(4)), targets=[], discovery=[{"type": "file", "path": listed}]) as rig:
        await rig.pass_(1)
        tasks = len(asyncio.all_tasks())
        listed.write_text(json.dumps([{"targets": [f"{name}:8000" for name in rig.sims]}]))
        await rig.pass_(15)
        rig.sim.responsive.clear()
        await rig.pass_(15)
        assert len(rig.service.fleet.roster.snapshots) == 4
        listed.write_text("[]")
        await rig.pass_(15)
        assert list(rig.service.targets.runners) == ["e0:8000"]  # which is stalled, and is followed to its verdict
        await rig.pass_(120)
        assert not rig.service.book.open
        assert not rig.service.fleet.roster.snapshots
        assert len(asyncio.all_tasks()) <= tasks
