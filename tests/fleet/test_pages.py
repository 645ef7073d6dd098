"""Grouping may merge pages. It never loses one."""

import pytest

from tests.fleet.test_groups import fleet, watch_only
from tests.rig import WEBHOOK, Rig
from tests.virtual_time import virtual
from vllm_watchdog.simulator import Simulator

PAGERDUTY = {"type": "pagerduty", "url": "http://127.0.0.1:1/pd", "routing_key": "key-1"}


def label(rig, name, *values):
    rig.reload(targets=[t | {"labels": {name: v}} for t, v in zip(rig.settings["targets"], values, strict=True)])


async def kill(rig, *numbers, wait=20):
    for number in numbers:
        rig.sims[f"e{number}"].kill()
    await rig.pass_(wait)


def actions(rig):
    return [post.body["event_action"] for post in rig.pager.at("/pd")]


@pytest.mark.parametrize("match", [{"severity": "warning"}, {"alertname": "VllmUnhealthy"}, {"target": "e0"}])
@pytest.mark.parametrize("window", [False, True])
@virtual
async def test_a_silence_on_members_warnings_does_not_hold_the_groups_page(match, window):
    async with fleet(4, maintenance=[{"cron": "* * * * *", "duration": "1h", "match": match}] * window) as rig:
        if not window:
            rig.service.silences.add(match, 3600, "")
        await rig.pass_(10)
        await kill(rig, 0, 1, 2, 3)
        assert len(rig.pager.alerts()) == 1


@virtual
async def test_the_last_unsilenced_member_pages():
    async with fleet(4) as rig:
        for number in range(3):
            rig.service.silences.add({"target": f"e{number}"}, 3600, "")
        await rig.pass_(10)
        await kill(rig, 0, 1, 2)
        assert not rig.pager.alerts()
        await kill(rig, 3)
        assert len(rig.pager.alerts()) == 1


@pytest.mark.parametrize("match", [{"model": "qwen"}, {"target": "*"}])
@virtual
async def test_a_silence_leaves_a_groups_incident_open_and_quiet(match):
    async with fleet(2, remind_every=100) as rig:
        await rig.pass_(10)
        await kill(rig, 0, 1)
        rig.service.silences.add(match, 3600, "")
        await rig.pass_(300)
        assert rig.service.book.open["model=qwen"].last("silence").startswith("Silenced until")
        assert rig.pager.alerts("resolved") == rig.pager.alerts("reminder") == []


@virtual
async def test_a_nodes_outage_is_one_page_across_a_restart(tmp_path):
    async with Rig(Simulator(), Simulator(), groups=[{"by": "node"}], state_dir=tmp_path) as rig:
        label(rig, "node", "n", "n")
        await rig.pass_(10)
        await kill(rig, 0, 1)
        await rig.stop()
        await rig.start()
        await rig.pass_(100)
        assert (len(rig.pager.alerts()), rig.pager.alerts("resolved")) == (1, [])


@pytest.mark.parametrize(("match", "pages"), [({"team": "a"}, 1), ({"target": "e1"}, 1), ({"team": "c"}, 0)])
@virtual
async def test_whoever_a_member_would_have_paged_hears_the_group(match, pages):
    async with fleet(3, receivers=[WEBHOOK | {"severities": ["critical"], "match": match}]) as rig:
        label(rig, "team", "a", "b", "c")
        await rig.pass_(10)
        await kill(rig, 0, 1)
        assert len(rig.pager.alerts()) == pages


@pytest.mark.parametrize("acknowledged", [False, True])
@virtual
async def test_losing_the_last_replica_pages_anew(acknowledged):
    async with fleet(2, receivers=[PAGERDUTY | {"severities": ["critical"]}, WEBHOOK]) as rig:
        await rig.pass_(10)
        await kill(rig, 0, wait=60)
        if acknowledged:
            await rig.acknowledge("model=qwen")
        await kill(rig, 1)
        assert actions(rig) == ["trigger", *["acknowledge"] * acknowledged, "resolve", "trigger"]
        assert [page.labels.get("last_replica") for page in rig.pager.alerts()] == [None, "lost"]
        assert "its last replica is lost" in rig.pager.alerts("superseded")[0].annotations["summary"]


@virtual
async def test_replicas_that_fail_within_seconds_are_one_page():
    async with fleet(2) as rig:
        await rig.pass_(10)
        await kill(rig, 0, wait=4)
        await kill(rig, 1)
        assert len(rig.pager.alerts()) == 1


@pytest.mark.parametrize(("size", "pages"), [(1, 3), (2, 2)])
@virtual
async def test_a_flapping_last_replica_is_damped(size, pages):
    async with fleet(size) as rig:
        await rig.pass_(10)
        await kill(rig, *range(1, size))
        for _ in range(8):
            await kill(rig, 0, wait=30)
            rig.sim.restart()
            await rig.pass_(90)
        assert len(rig.pager.alerts()) == pages


@pytest.mark.parametrize(("by", "paged"), [(["model", "node"], []), (["node"], ["e0"])])
@virtual
async def test_a_node_with_one_member_is_that_member(by, paged):
    async with Rig(*(Simulator() for _ in range(4)), groups=[{"by": each} for each in by]) as rig:
        await rig.pass_(10)
        await kill(rig, 0)
        assert [page.labels.get("target") for page in rig.pager.alerts()] == paged


@virtual
async def test_a_groups_incident_is_current_while_open_and_the_worst_when_closed():
    async with fleet(4) as rig:
        await rig.pass_(10)
        await kill(rig, 0, 1, 2)
        rig.sim.restart()
        await rig.pass_(10)
        incident = rig.service.book.open["model=qwen"]
        assert (incident.members, incident.summary[:6]) == (["e1", "e2"], "2 of 4")
        rig.sims["e1"].restart()
        await rig.pass_(45)
        incident = rig.service.book.current(incident)
        assert (incident.members, incident.summary[:6], incident.recovered) == (["e0", "e1", "e2"], "3 of 4", True)
        for severity, total in (("critical", 1), ("warning", 3)):
            assert (await rig.web.get(f"/api/v1/incidents?state={severity}")).json()["total"] == total


@virtual
async def test_a_node_whose_dead_members_are_removed_has_not_recovered():
    async with Rig(*(Simulator() for _ in range(3)), groups=[{"by": "node"}]) as rig:
        label(rig, "node", "n", "n", "other")
        await rig.pass_(10)
        await kill(rig, 0, 1)
        watch_only(rig, "e2")
        await rig.pass_(5)
        assert [a.annotations["summary"] for a in rig.pager.alerts("resolved")] == ["The group has no members left."]


@virtual
async def test_each_role_is_counted_by_itself(tmp_path):
    async with fleet(6, state_dir=tmp_path) as rig:
        label(rig, "role", "prefill", "prefill", *["decode"] * 4)
        await rig.pass_(10)
        for name in ("e0", "e1"):
            rig.sims[name].engine.freeze()
        await rig.pass_(45)
        (page,) = rig.pager.alerts()
        assert "prefill replicas out" in page.annotations["summary"]
        rig.reload(targets=rig.settings["targets"][2:])
        await rig.stop()
        await rig.start()
        await rig.pass_(100)
        assert rig.service.book.open["model=qwen"].summary == "The group has no prefill replicas left."
        assert (len(rig.pager.alerts()), rig.pager.alerts("resolved")) == (1, [])


@virtual
async def test_a_receiver_that_is_taken_out_still_hears_the_end():
    async with Rig(receivers=[PAGERDUTY, WEBHOOK]) as rig:
        await rig.pass_(10)
        await kill(rig, 0)
        rig.reload(receivers=[WEBHOOK])
        rig.sim.restart()
        await rig.pass_(45)
        assert actions(rig) == ["trigger", "resolve"]


@virtual
async def test_a_routing_key_changed_while_it_was_off_is_a_problem_until_the_outage_ends(tmp_path):
    async with Rig(receivers=[PAGERDUTY], state_dir=tmp_path) as rig:
        await rig.pass_(10)
        await kill(rig, 0)
        await rig.stop()
        rig.settings["receivers"] = [PAGERDUTY | {"routing_key": "key-2"}]
        await rig.start()
        await rig.pass_(5)
        assert [post.body["routing_key"] for post in rig.pager.got] == ["key-1", "key-2"]
        assert "Resolve the alert for e0 under the old key by hand" in rig.service.problems()[0]
        rig.sim.restart()
        await rig.pass_(45)
        assert not rig.service.problems()
