"""Anything that can happen to a fleet and its watchdog, in any order, against four promises about pages.

It knows only what it did and what the receivers heard. `python -m tests.service.lifecycle N` runs N sequences.
"""

import asyncio
import contextlib
import logging
import math
import sys
import tempfile
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import httpx
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.disk import fillable_disk
from tests.rig import EPOCH, Rig
from tests.virtual_time import virtual_runner
from vllm_watchdog.simulator import Simulator

DEADLINE = 75  # 40 s to prove a hang, and 30 s for a receiver that has failed
SETTLE = 0.001  # two notices that are sent at one instant are both heard before the promises are checked
ENGINES = {
    "e0": {"model": "qwen", "node": "n0", "team": "a"},
    "e1": {"model": "qwen", "node": "n0", "team": "a"},
    "e2": {"model": "qwen", "node": "n1", "team": "b"},
}
RECEIVERS = {"all": {}, "team-b": {"team": "b"}}
names = st.sampled_from(sorted(ENGINES))
some = st.sampled_from([["e0"], ["e1"], ["e2"], ["e0", "e1"], ["e0", "e1", "e2"]])
groupings = st.sampled_from([["model"], ["node"], ["model", "node"], []])
matchers = st.sampled_from([{"severity": "warning"}, {"model": "qwen"}, {"target": "e0"}, {"team": "a"}])
pauses = st.sampled_from([DEADLINE + 5, 20, 2])


@dataclass
class Heard:
    receiver: str
    at: float
    kind: str
    subject: str
    alert: dict

    @property
    def key(self):
        return self.receiver, self.alert["fingerprint"]


class Lifecycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = contextlib.ExitStack()
        self.runner = self.stack.enter_context(virtual_runner())
        self.disk = self.stack.enter_context(fillable_disk())
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.rig = None
        self.watched = set(ENGINES)
        self.down = {}  # since when
        self.served = set()  # while it was watched
        self.silences, self.window, self.failing = [], None, set()
        self.disturbed_at = 0  # when anything last happened that may rightly delay a page
        self.faults, self.mends, self.kills = [], [], []  # the times of each, and the engines
        self.forgetful = False  # it was stopped while its disk was full
        self.unsaved_until = 0

    @property
    def now(self):
        return self.runner.get_loop().time()

    def run(self, work, pause=0):
        async def step():
            result = work()
            if asyncio.iscoroutine(result):
                await result
            await asyncio.sleep(pause + SETTLE)

        self.runner.run(step())
        if pause >= 10:
            self.served |= self.watched - self.down.keys()

    def configure(self):
        self.rig.settings |= {
            "targets": [{"name": n, "url": f"http://{n}:8000", "labels": ENGINES[n]} for n in sorted(self.watched)],
            "groups": [{"by": by} for by in self.grouping],
            "maintenance": [{"cron": "* * * * *", "duration": "1h", "match": self.window}] if self.window else [],
        }

    def reload(self, pause):
        self.configure()
        self.disturbed_at = self.now
        self.run(self.rig.reload, pause)

    @initialize(grouping=groupings)
    def begin(self, grouping):
        async def reply(post):
            return httpx.Response(503) if post.path[1:] in self.failing else None

        async def start():
            receivers = [
                {"type": "webhook", "name": name, "url": f"http://127.0.0.1:1/{name}", "match": match}
                for name, match in RECEIVERS.items()
            ]
            sims = [Simulator(model="qwen") for _ in ENGINES]
            self.rig = Rig(*sims, receivers=receivers, state_dir=self.folder)
            self.rig.pager.reply = reply
            self.configure()
            await self.rig.__aenter__()

        self.grouping = grouping
        self.run(start, 10)

    # What happens.

    @rule(engines=some, hang=st.booleans(), pause=pauses)
    def fail(self, engines, hang, pause):
        def work():
            for name in set(engines) - self.down.keys():
                self.down[name] = self.now
                self.faults.append((self.now, name))
                self.rig.sims[name].engine.freeze() if hang else self.rig.sims[name].kill()

        self.run(work, pause)

    @rule(engines=some, pause=pauses)
    def recover(self, engines, pause):
        def work():
            for name in set(engines) & self.down.keys():
                del self.down[name]
                self.mends.append((self.now, name))
                self.rig.sims[name].restart()

        self.run(work, pause)

    @rule(name=names, pause=pauses)
    def pod_comes_or_goes(self, name, pause):
        self.watched ^= {name}
        self.served.discard(name)
        self.faults.append((self.now, name))
        self.mends.append((self.now, name))
        self.reload(pause)

    @rule(match=matchers, pause=pauses)
    def silence(self, match, pause):
        self.run(lambda: self.silences.append(self.rig.service.silences.add(match, 86400, "")), pause)

    @rule(match=st.none() | matchers, pause=pauses)
    def set_window(self, match, pause):
        self.window = match
        self.reload(pause)

    @rule(pause=pauses)
    def lift_silences(self, pause):
        self.disturbed_at = self.now
        self.silences = []
        silences = self.rig.service.silences
        self.run(lambda: [silences.remove(each.id) for each in silences.active()], pause)

    @rule()
    def acknowledge(self):
        service = self.rig.service
        self.run(lambda: [service.dispatcher.acknowledge(i, "mine") for i in list(service.ledger.open.values())], 1)

    @rule(grouping=groupings, pause=pauses)
    def regroup(self, grouping, pause):
        if grouping != self.grouping:
            self.faults += [(self.now, name) for name in ENGINES]
        self.grouping = grouping
        self.reload(pause)

    @rule(kill=st.booleans(), pause=pauses)
    def restart_the_watchdog(self, kill, pause):
        if self.disk.full or self.now < self.unsaved_until:
            self.forgetful = True
            self.served = set()
        if kill:
            self.kills.append(self.now)
        else:  # after an orderly stop, a port that refuses may be an engine that loads
            self.served -= {name for name, since in self.down.items() if self.now - since < DEADLINE}
        self.disturbed_at = self.now
        self.run(self.rig.kill if kill else self.rig.stop)
        self.run(self.rig.start, pause)

    @rule(receiver=st.sampled_from(sorted(RECEIVERS)))
    def receiver_fails_or_heals(self, receiver):
        self.failing ^= {receiver}
        self.disturbed_at = self.now

    @rule()
    def disk_fills_or_is_freed(self):
        self.disk.full = not self.disk.full
        self.unsaved_until = self.now + 11

    # What was heard.

    def heard(self):
        for post in self.rig.pager.got:
            alert = post.body["alerts"][0]
            subject = alert["annotations"].get("group") or alert["labels"]["target"]
            yield Heard(post.path[1:], post.at, post.body["notification_reason"], subject, alert)

    def firing(self):
        latest = {each.key: each for each in self.heard()}
        return [each for each in latest.values() if each.alert["status"] == "firing"]

    def pages(self):
        return [each for each in self.heard() if each.alert["labels"]["severity"] == "critical"]

    def is_silenced(self, name):
        labels = ENGINES[name] | {"target": name, "severity": "critical"}
        held = [silence.match for silence in self.silences] + [self.window] * bool(self.window)
        return any(match.items() <= labels.items() for match in held)

    def must_page(self, name):
        """With groups, when half of one is out. Then any page about it or a fellow member will do."""
        long_down = {n for n in self.served if self.now - self.down.get(n, math.inf) > DEADLINE}
        out = {n for n in long_down if not self.is_silenced(n)}
        fellows = [{n for n in self.watched if ENGINES[n][by] == ENGINES[name][by]} for by in self.grouping]
        if name not in out or len(fellows) == 0:
            return {name} & out
        if "model" in self.grouping:  # a node's only member is left to its model's group
            fellows = [
                group for by, group in zip(self.grouping, fellows, strict=True) if by == "model" or len(group) > 1
            ]
        return set().union(*(group for group in fellows if 2 * len(group & out) >= len(group)))

    @invariant()
    def an_outage_that_nobody_silenced_is_paged(self):
        if self.now - self.disturbed_at < DEADLINE:
            return
        for receiver, match in RECEIVERS.items():
            alerts = [
                e for e in self.firing() if e.receiver == receiver and e.alert["labels"]["severity"] == "critical"
            ]
            covered = set().union(*(members(each.subject) for each in alerts))
            for name, labels in ENGINES.items():
                if receiver not in self.failing and match.items() <= labels.items() and self.must_page(name):
                    paged_alone = self.grouping and any(e.subject in ENGINES for e in self.pages())
                    assert name in covered or (paged_alone and self.on_call_is_awake()), f"{receiver}: {name} unpaged"

    def on_call_is_awake(self):
        """A member that paged for itself before its group existed is not paged for again."""
        return any(i.alert_severity == "critical" and not i.of_group for i in self.rig.service.ledger.open.values())

    @invariant()
    def nothing_recovers_without_proof(self):
        for each in self.pages():
            if each.kind == "resolved" and each.alert["annotations"]["summary"].startswith("Recovered"):
                began, ended = (moment(each.alert[field]) for field in ("startsAt", "endsAt"))
                mended = any(began - 2 <= at <= ended + 1 and n in members(each.subject) for at, n in self.mends)
                assert mended or self.forgetful, f"{each.subject} did not recover"

    @invariant()
    def one_outage_is_one_page(self):
        last = {}
        for each in (each for each in self.pages() if each.kind == "firing" and not self.forgetful):
            if before := last.get(each.key):
                resent = before.alert["annotations"]["incident"] == each.alert["annotations"]["incident"]
                began = moment(before.alert["startsAt"])
                changes = [*self.faults, *self.mends]
                again = [at for at, name in changes if began + 2 < at < each.at and name in members(each.subject)]
                assert again or (resent and self.kills), f"{each.subject} was paged twice"
            last[each.key] = each

    @invariant()
    def losing_the_last_replica_is_a_new_page(self):
        if "model" not in self.grouping or not self.watched or self.watched - self.down.keys() or self.failing:
            return
        lost_at = max(self.down[name] for name in self.watched)
        before = [e for e in self.pages() if e.subject == "model=qwen" and e.receiver == "all" and e.at < lost_at - 10]
        told_some_serve = before and before[-1].alert["status"] == "firing" and not self.forgetful
        if not told_some_serve or any(e.alert["annotations"]["state"] == "dead" for e in before):
            return
        steady = self.disturbed_at < lost_at - 10 and self.now - lost_at > DEADLINE and self.watched <= self.served
        was_serving = all(at < lost_at - 10 for at, _ in self.mends)
        if steady and was_serving and not any(map(self.is_silenced, self.watched)):
            assert any(e.kind == "firing" and e.at > lost_at for e in self.pages()), "the last replica went unpaged"

    def teardown(self):
        with self.stack:
            if self.rig is None:
                return
            try:
                if sys.exception() is None:
                    self.whatever_fired_is_resolved_in_the_end()
            finally:
                self.run(lambda: self.rig.__aexit__())

    def whatever_fired_is_resolved_in_the_end(self):
        self.failing = set()
        self.mends += [(self.now, name) for name in ENGINES.keys() - self.watched]  # these pods come back
        self.watched = set(ENGINES)
        self.reload(0)
        self.recover(list(ENGINES), DEADLINE)
        for _ in range(10):  # one that has flapped must stay well for ten minutes
            if self.firing() and not self.forgetful:
                self.run(lambda: None, DEADLINE)
        assert self.forgetful or not self.firing()
        self.nothing_recovers_without_proof()


def members(subject):
    label, _, value = subject.partition("=")
    return {name for name, labels in ENGINES.items() if name == subject or labels.get(label) == value}


def moment(text):
    return datetime.fromisoformat(text).timestamp() - EPOCH


def run(sequences, first_seed=0):
    limits = settings(
        max_examples=sequences,
        stateful_step_count=12,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(first_seed)(lambda: Lifecycle()), settings=limits)


if __name__ == "__main__":
    logging.disable()
    batch = 100
    batches = math.ceil(int(sys.argv[1]) / batch)
    with Pool(int(sys.argv[2]) if sys.argv[2:] else None) as pool:
        for done, _ in enumerate(pool.imap(partial(run, batch), range(1, batches + 1)), 1):
            print(f"{done * batch:,} sequences pass", flush=True)
