import json

import pytest
from pydantic import ValidationError

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.config import Config
from vllm_watchdog.discovery import Pod
from vllm_watchdog.observations import PodStatus
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job

OUT_OF_MEMORY = (
    "ERROR 01-02 03:04:05 [core.py:1] EngineCore encountered a fatal error.\n"
    "ERROR 01-02 03:04:05 [core.py:1] torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"
)


def fleet(size, *others, rule=None, **settings):
    sims = [Simulator(model="qwen") for _ in range(size)] + [Simulator(model=model) for model in others]
    return Rig(*sims, groups=[{"by": "model", **(rule or {})}], **settings)


def watch_only(rig, *names):
    rig.settings["targets"] = [{"name": name, "url": f"http://{name}:8000"} for name in names]
    rig.service.apply(rig.loaded())


def add(rig, name, **server):
    rig.sims[name] = Simulator(model="qwen", **server)
    rig.sims[name].start()


@pytest.mark.parametrize(
    ("rule", "out", "pages"),
    [
        ({}, 1, 0),
        ({}, 3, 0),
        ({}, 4, 1),
        ({"page_when": 2}, 2, 1),
        ({"page_when": 99}, 8, 1),
        ({"min_replicas": 8}, 1, 1),
    ],
)
@virtual
async def test_members_warn_and_the_group_pages_once(rule, out, pages):
    async with fleet(8, *["llama"] * ("min_replicas" not in rule), rule=rule, target={"labels": {"team": "a"}}) as rig:
        await rig.pass_(10)
        broken = list(rig.sims.values())[:out]
        for sim in broken:
            sim.kill()
        await rig.pass_(20)
        assert (len(rig.pager.alerts(severity="warning")), len(rig.pager.alerts())) == (out, pages)
        assert rig.pager.alerts(severity="warning")[0].labels["model"] == "qwen"
        metrics = (await rig.web.get("/metrics")).text
        assert f'group_replicas{{group="model=qwen",standing="out"}} {out}.0' in metrics
        assert 'target_info{target="e0",model="qwen",node="e0",team="a"} 1' in metrics
        assert (f"{8 - out} of 8 serve" if 8 - out >= rule.get("min_replicas", 1) else " needed") in (
            await rig.web.get("/")
        ).text
        for page in rig.pager.alerts():
            assert page.labels == {
                "alertname": "VllmGroupUnhealthy",
                "severity": "critical",
                "model": "qwen",
                "team": "a",
            }
            assert "e0 (dead)" in page.annotations["summary"] and "version 0.32.0" in page.annotations["summary"]
            assert await rig.code(f"/incidents/{page.annotations['incident']}") == 200
        for sim in broken:
            sim.restart()
        await rig.pass_(45)
        assert (len(rig.pager.alerts("resolved")), rig.service.book.open) == (pages, {})


@pytest.mark.parametrize(("model_pages_when", "pages"), [("50%", "model=qwen"), ("100%", "node=n0")])
@virtual
async def test_two_groups_of_the_same_members_page_once(model_pages_when, pages):
    groups = [{"by": "node", "page_when": "50%"}, {"by": "model", "page_when": model_pages_when}]
    sims = [Simulator(model="qwen") for _ in range(2)]
    async with Rig(*sims, groups=groups, target={"labels": {"node": "n0"}}) as rig:
        await rig.pass_(10)
        sims[0].kill()
        await rig.pass_(60)
        assert [page.annotations["group"] for page in rig.pager.alerts()] == [pages]
        sims[1].kill()
        await rig.pass_(60)
        assert [page.labels.get("last_replica") for page in rig.pager.alerts()] == [None, "lost"]
        for sim in sims:
            sim.restart()
        await rig.pass_(60)
        assert not rig.service.book.open


@pytest.mark.parametrize("kind", ["slack", "pagerduty", "alertmanager"])
@virtual
async def test_a_lost_node_is_one_page_ahead_of_its_members_warnings(kind):
    receiver = {"type": kind, "url": "http://127.0.0.1:1/to"} | (
        {"routing_key": "key-1"} if kind == "pagerduty" else {}
    )
    async with Rig(*(Simulator() for _ in range(60)), groups=[{"by": "node"}], receivers=[receiver]) as rig:
        rig.settings["targets"] = [
            t | {"labels": {"node": f"n{n // 30}"}} for n, t in enumerate(rig.settings["targets"])
        ]
        rig.service.apply(rig.loaded())
        await rig.pass_(10)
        for sim in list(rig.sims.values())[:30]:
            sim.kill()
        await rig.pass_(20)
        assert any("node=n0" in json.dumps(post.body) for post in rig.pager.got)
        assert [i.target for i in rig.incidents if i.alert_severity == "critical"] == ["node=n0"]


@pytest.mark.parametrize("with_the_cause", [["e0", "e1"], ["e1"]])
@virtual
async def test_a_groups_page_gives_a_members_cause_and_its_remedy_only_if_all_share_it(tmp_path, with_the_cause):
    async with fleet(2) as rig:
        for target in rig.settings["targets"]:
            (tmp_path / target["name"]).touch()
            target["log_file"] = str(tmp_path / target["name"])
        rig.service.apply(rig.loaded())
        await rig.pass_(10)
        for name in with_the_cause:
            (tmp_path / name).write_text(OUT_OF_MEMORY)
        for sim in rig.sims.values():
            sim.kill()
        await rig.pass_(30)
        (page,) = rig.pager.alerts()
        assert "out of memory" in page.annotations["cause"]
        incidents = {incident.target: incident for incident in rig.incidents}
        group, member = incidents["model=qwen"], incidents["e1"]
        assert "out of memory" in group.cause
        assert (group.remedy == member.remedy) == (len(with_the_cause) == 2)


@pytest.mark.parametrize("restart", [False, True])
@virtual
async def test_a_model_whose_hung_replicas_are_deleted_pages_until_one_serves(tmp_path, restart):
    async with fleet(4, "llama", state_dir=tmp_path) as rig:
        await rig.pass_(10)
        for number in range(4):
            rig.sims[f"e{number}"].engine.freeze()
        await rig.pass_(40)
        watch_only(rig, "e4")
        if restart:
            await rig.stop()
            await rig.start()
        await rig.pass_(600)
        assert (len(rig.pager.alerts()), rig.pager.alerts("resolved")) == (1, [])
        assert rig.service.book.open["model=qwen"].summary == "The group has no replicas left."
        add(rig, "new", listening=False)
        watch_only(rig, "e4", "new")
        await rig.pass_(100)
        assert not rig.pager.alerts("resolved")
        rig.sims["new"].restart()
        await rig.pass_(45)
        assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == 1


@pytest.mark.parametrize("how", ["before", "after", "settings"])
@virtual
async def test_a_model_that_leaves_in_good_health_pages_unless_it_is_retired(tmp_path, how):
    async with fleet(2, "llama", state_dir=tmp_path) as rig:
        await rig.pass_(10)
        assert (await rig.web.post("/api/v1/retire/nothing")).status_code == 404
        if how == "before":
            assert (await rig.web.post("/api/v1/retire/qwen")).json()["name"] == "model=qwen"
        watch_only(rig, "e2")
        await rig.pass_(65)
        if how == "after":
            await rig.web.post("/api/v1/retire/model%3Dqwen")
        rig.settings["groups"][0]["retired"] = ["model=qwen"] * (how == "settings")
        rig.service.apply(rig.loaded())
        await rig.pass_(2)
        await rig.stop()
        await rig.start()
        await rig.pass_(200)
        assert len(rig.pager.alerts()) == len(rig.pager.alerts("resolved")) == (how != "before")
        assert [group["name"] for group in (await rig.web.get("/api/v1/groups")).json()["groups"]] == ["model=llama"]


@pytest.mark.parametrize("size", [1, 3])
@virtual
async def test_a_rolling_update_without_a_spare_gpu_pages_nobody(size):
    def place(name):
        status = PodStatus(0, "", "", None, "", "n", 0, False)
        rig.place(Pod("ml", name, name, "vllm", "ml/Deployment/qwen", status), name)

    async with fleet(size, rule={"min_replicas": size}) as rig:
        names = list(rig.sims)
        for name in names:
            place(name)
        for number in range(size):
            await rig.pass_(20)
            names.pop(0)
            watch_only(rig, *names)
            rig.service.targets.arriving = lambda: ["ml/Deployment/qwen"]
            await rig.pass_(100)
            add(rig, f"new{number}", listening=False)
            names.append(f"new{number}")
            watch_only(rig, *names)
            place(names[-1])
            rig.service.targets.arriving = list
            await rig.pass_(400)
            rig.sims[names[-1]].restart()
        await rig.pass_(60)
        assert not rig.incidents


@virtual
async def test_silenced_and_sleeping_members_page_nobody_and_a_target_outside_any_group_pages_itself():
    async with Rig(*(Simulator(dev_mode=True) for _ in range(3)), groups=[{"by": "team"}]) as rig:
        for target in rig.settings["targets"][:2]:
            target["labels"] = {"team": "a"}
        rig.service.apply(rig.loaded())
        await rig.pass_(10)
        rig.service.silences.add({"target": "e0"}, 1000, "")
        rig.sims["e0"].kill()
        rig.sims["e1"].rest(asleep=True)
        rig.sims["e2"].kill()
        await rig.pass_(200)
        assert [page.labels["target"] for page in rig.pager.alerts()] == ["e2"]


@virtual
async def test_a_member_pages_itself_once_its_group_is_taken_out_of_the_settings():
    async with fleet(4) as rig:
        await rig.pass_(10)
        rig.sim.kill()
        await rig.pass_(20)
        rig.settings["groups"] = []
        rig.service.apply(rig.loaded())
        await rig.pass_(5)
        assert [page.labels["target"] for page in rig.pager.alerts()] == ["e0"]


@pytest.mark.parametrize(("users", "within"), [(1, 330), (0, 1200)], ids=["in use", "one canary a minute"])
@pytest.mark.parametrize(("times", "found"), [(1.3, False), (2, True), (6, True)])
@virtual
async def test_a_replica_that_was_slow_from_birth_is_slow_against_its_siblings(times, found, users, within):
    async with fleet(3) as rig:
        for sim in rig.sims.values():
            sim.set_users(users)
        rig.sim.engine.slowdown = times
        await rig.pass_(within)
        assert [(i.target, i.reason, "on its siblings" in i.summary) for i in rig.incidents] == [
            ("e0", "slow", True)
        ] * found


@virtual
async def test_a_group_restarts_one_replica_at_a_time_on_one_budget():
    def ran():
        return sum(event.text.startswith("Running") for incident in rig.incidents for event in incident.timeline)

    async with fleet(8, target={"restart": {"command": ["true"]}}) as rig:
        await rig.pass_(10)
        for sim in list(rig.sims.values())[:4]:
            sim.engine.freeze()
        await rig.pass_(200)
        assert ran() == 1
        rig.sims[next(i.target for i in rig.incidents if i.restart_ran)].restart()
        await rig.pass_(10)
        assert ran() == 2
        await rig.pass_(300)
        assert ran() == 3
        await rig.pass_(600)
        assert ran() == 3 and any("of the group model=qwen is spent" in i.last("restart") for i in rig.incidents)


@pytest.mark.parametrize("expect", [{}, {"expect": {"prompt": "What is 2+2?", "pattern": "4"}}])
@pytest.mark.parametrize("apart", [0, 0.4, 1.7])
@virtual
async def test_two_watchdogs_do_not_take_each_others_canaries_for_traffic(apart, expect):
    async with Rig(target=expect) as first:
        second = Rig(first.sim, target=expect | {"idle_alert_after": 100})
        await first.pass_(apart)
        await second.start()
        await first.pass_(180)
        assert second.pager.alerts(severity="warning")
        first.sim.engine.submit(Job(40, 20, held=True))
        began = now()
        await first.pass_(100)
        await second.stop()
        for rig in (first, second):
            assert [(page.annotations["reason"], page.at > began) for page in rig.pager.alerts()] == [
                ("queue_stuck", True)
            ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"groups": [{"by": "model"}], "shard": {"count": 2}}, "each shard sees only some"),
        ({"groups": [{"by": "model", "page_when": "150%"}]}, "like 50% or 2"),
        ({"groups": [{"by": "model", "page_when": 0}]}, "like 50% or 2"),
        ({"groups": [{"by": "app.kubernetes.io/name"}]}, "a_b_c"),
        ({"groups": [{"by": "model"}, {"by": ["model"]}]}, "2 groups"),
        ({"targets": [{"url": "a", "restart": {"evict": True}}]}, "only for pods"),
        ({"defaults": {"restart": {"evict": True, "command": "true"}}}, "not both"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        Config.model_validate(settings)


@virtual
async def test_moving_or_changing_a_discovery_block_resolves_nothing(tmp_path):
    (tmp_path / "a.json").write_text('[{"targets": ["e0:8000"]}]')
    (tmp_path / "b.json").write_text("null")
    a, b = ({"type": "file", "path": tmp_path / name} for name in ("a.json", "b.json"))
    async with Rig(targets=[], discovery=[a]) as rig:
        await rig.pass_(10)
        rig.sim.kill()
        for blocks in ([b, a], [a | {"refresh": 9}, b], [b, a]):
            await rig.pass_(20)
            rig.settings["discovery"] = blocks
            rig.service.apply(rig.loaded())
        await rig.pass_(20)
        assert (len(rig.pager.alerts()), rig.pager.alerts("resolved")) == (1, [])
