"""What the processes prove, through the whole service on virtual time. A table stands in for /proc and py-spy."""

import zipfile

import pytest

from tests.rig import Rig, now
from tests.virtual_time import virtual
from vllm_watchdog.observations import Inside, Process, Stack
from vllm_watchdog.processes.family import Family
from vllm_watchdog.replay import play, read_bundle
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Job

SOUND = {"The API server": "idle", "The engine core": "waiting", "Worker 0": "waiting", "Worker 1": "waiting"}


class Table:
    """Each process is what it is doing, then any of: busy, stopped, gone, futex, compiler."""

    def __init__(self):
        self.doing, self.flags, self.looks, self.spy = dict(SOUND), {"accelerated": True}, 0, True
        self.family, self.searched, self.whole, self.hint, self.stack_problem = True, True, True, "", ""
        self.stacks_text, self.stacks_at, self._stacks = "", float("-inf"), {}

    has_stacks = True

    async def find(self):
        self.family = Family((), True, False)

    async def take_stacks(self):
        for name, words in self.doing.items() if self.spy else ():
            doing = words.split()[0]
            self._stacks[name] = Stack(now(), doing, f"`{doing}`", f"Cause of {doing}" * (doing != "other"), "Mend it.")
            self.stacks_text, self.stacks_at = "the stacks", now()

    async def look(self):
        self.looks += 1
        processes = []
        for name, words in self.doing.items():
            state = next((word for word in ("stopped", "gone") if word in words), "sleeping")
            cpu, rank = now() * ("busy" in words), "" if "API" in name else "1" if "rank 1" in name else "0"
            signs = ("compiler" in words, "futex" in words)
            processes.append(Process(name, rank, state, cpu, cpu + now() / 40, *signs, self._stacks.get(name)))
        return Inside(now(), now(), tuple(processes), **self.flags)


@pytest.fixture
def table(monkeypatch):
    made = Table()
    monkeypatch.setattr("vllm_watchdog.target.probe_loop.local_port", lambda url: ("localhost", 8000))
    monkeypatch.setattr("vllm_watchdog.target.sources.process.Inspector", lambda *_: made)
    return made


CPU = {"accelerated": False}
CASES = [
    ({"Worker 1": "other stopped"}, {}, 12, "Worker 1 is stopped"),
    ({"The engine core": "waiting stopped"}, {}, 12, "The engine core is stopped"),
    ({"Worker 1": "other gone"}, {}, 12, "Worker 1 has exited"),
    ({"Worker 1": "blocked", "Worker 0": "collective busy"}, {}, 15, "Worker 1 has been in `blocked` for"),
    ({"Worker 1": "blocked", "Worker 0": "collective"}, {}, 15, "; the other waits for it."),
    ({"Worker 1": "collective", "Worker 0": "collective"}, {}, 15, ", as have 1 more."),
    ({"Worker 1": "other futex"}, CPU, 15, "Worker 1 has been in `other`"),
    ({"Worker 1": "other futex"}, {}, 40, "Worker 1 has been in `other`"),
    ({"Worker 1": "other"}, CPU, 40, "Worker 1 has been in `other`"),
    ({"Worker 1": "other busy"}, CPU, 40, "Worker 1 has been in `other`"),
    ({"Worker 1": "device futex"}, {}, 40, "Worker 1 has been in `device`"),
    ({"Worker 1": "fetching futex"}, CPU, 40, "Worker 1 has been in `fetching`"),
    ({"Worker 1": "blocked", "Worker 0": "other busy"}, {}, 40, "No progress"),
    ({"Worker 1": "collective", "Worker 0": "collective"}, {"partial": True}, 40, "No progress"),
    ({"Worker 1": "compiling"}, {}, 45, "Worker 1 has been in `compiling`"),
    ({"The engine core": "idle futex"}, CPU, 40, "No progress"),  # as when it is paused
]


@pytest.mark.parametrize("users", [0, 2])
@pytest.mark.parametrize("phase", [10, 11.1, 12.3])
@pytest.mark.parametrize(("doing", "flags", "within", "words"), CASES)
@virtual
async def test_proof_pages_early_and_all_else_keeps_its_deadline(table, doing, flags, within, words, phase, users):
    async with Rig(Simulator(users=users, longest_prompt=300)) as rig:
        await rig.pass_(phase)
        assert not table.looks
        table.doing |= doing
        table.flags |= flags
        rig.sim.engine.freeze()
        await rig.pass_(50)
        (page,) = rig.pager.alerts()
        assert (29 if within >= 40 else 4) < page.at - phase <= within
        assert words in page.annotations["summary"]
        assert await rig.code("/live") == (503 if "exited" in words else 200)
        table.doing = dict(SOUND)
        rig.sim.engine.thaw()
        await rig.pass_(45)
        assert rig.pager.alerts("resolved")


@pytest.mark.parametrize("users", [0, 2])
@pytest.mark.parametrize("phase", [10, 11.1, 12.3])
@pytest.mark.parametrize("lingers", [0, 1, 3.5, 4.5, 5.6])
@virtual
async def test_a_vanished_worker_pages_in_12_seconds_whenever_the_server_follows_it(table, lingers, phase, users):
    async with Rig(Simulator(users=users, longest_prompt=300)) as rig:
        await rig.pass_(phase)
        table.doing["Worker 1"] = "other gone"
        rig.sim.engine.freeze()
        await rig.pass_(lingers)
        table.doing, rig.sim.listening = dict.fromkeys(SOUND, "other gone"), False
        await rig.pass_(20)
        (page,) = rig.pager.alerts()
        assert page.at - phase <= 12 and "exited" in page.annotations["summary"]


@virtual
async def test_the_processes_of_a_server_that_was_replaced_prove_nothing(table):
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        table.doing = dict.fromkeys(SOUND, "other gone")
        rig.sim.engine.freeze()
        await rig.pass_(20)
        assert table.looks and not rig.incidents


@virtual
async def test_the_evidence_has_the_stacks_and_replays_and_the_restart_keeps_its_delay(table, tmp_path):
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        table.doing["Worker 1"] = "blocked"
        rig.sim.engine.freeze()
        await rig.pass_(115)
        assert await rig.code("/live") == 200
        await rig.pass_(10)
        assert (await rig.code("/live"), len(rig.incidents), rig.incidents[0].remedy) == (503, 1, "Mend it.")
        assert rig.watch.to_json()["witnesses"] == ["metrics", "canary", "process", "stacks"]
        bundle = await rig.bundle(tmp_path)
        (again,) = play(read_bundle(bundle), {})
        assert (again.opened_at, again.cause) == (
            pytest.approx(rig.incidents[0].opened_at, abs=0.01),
            rig.incidents[0].cause,
        )
    assert zipfile.ZipFile(bundle).read("stacks.txt") == b"the stacks"


@virtual
async def test_without_stacks_a_stop_is_still_proof_and_sleep_is_not(table):
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        table.spy, table.doing["Worker 1"], table.flags = False, "blocked futex", CPU
        rig.sim.engine.freeze()
        await rig.pass_(18)
        assert not rig.incidents
        table.doing["Worker 1"] = "blocked stopped"
        await rig.pass_(7)
        assert rig.incidents[0].cause == "A process is stopped: Worker 1"


@virtual
async def test_a_stopped_api_server_is_unresponsive_in_12_seconds(table):
    async with Rig(Simulator(users=2)) as rig:
        await rig.pass_(10)
        table.doing["The API server"] = "idle stopped"
        rig.sim.responsive.clear()
        await rig.pass_(12)
        assert rig.verdict == "hung/unresponsive" and "The API server is stopped" in rig.incidents[0].summary


@virtual
async def test_only_the_rank_whose_process_is_stopped_is_blamed(table):
    async with Rig(Simulator(ranks=2, users=2)) as rig:
        table.doing["The engine core of rank 1"] = "waiting stopped"
        await rig.pass_(10)
        for engine in rig.sim.engines:
            engine.freeze()
        await rig.pass_(12)
        assert [rank.verdict.state for rank in rig.watch.assessment.ranks] == ["stalled", "hung"]


@pytest.mark.parametrize("users", [0, 2])
@pytest.mark.parametrize("signs", ["compiling busy", "other busy compiler"])
@virtual
async def test_compiles_page_nobody_up_to_the_limit(table, signs, users):
    async with Rig(Simulator(users=users)) as rig:
        table.doing["Worker 1"] = signs
        for seconds in (45, 50, 200):
            await rig.pass_(0.1 if seconds == 50 else 10)
            rig.sim.engine.freeze()
            await rig.pass_(seconds)
            assert (rig.verdict, await rig.code("/ready")) == ("healthy/compiling", 200)
            rig.sim.engine.thaw()
        await rig.pass_(60)
        assert not rig.incidents
        rig.sim.engine.freeze()
        rig.sim.engine.submit(Job(100, 20))
        await rig.pass_(640)
        assert "it compiled for 10 min" in rig.pager.alerts()[0].annotations["summary"]


@virtual
async def test_process_off_looks_at_nothing(table):
    async with Rig(target={"process": "off"}) as rig:
        rig.sim.engine.freeze()
        await rig.pass_(40)
        assert not table.looks and "process" not in rig.watch.witnesses


@virtual
async def test_llama_cpp_is_prefilling_while_its_process_works_and_hung_once_it_does_not(table):
    table.doing, table.spy = {"The server": "other busy"}, False
    async with Rig(Simulator(kind="llama.cpp", users=1)) as rig:
        await rig.pass_(10)
        rig.sim.engine.freeze()
        await rig.pass_(120)
        assert (rig.verdict, rig.incidents) == ("healthy/prefilling", [])
        table.doing["The server"] = "other"
        await rig.pass_(40)
        assert rig.pager.alerts()
