"""Plays a history to the pure core. A few lines stand in for the judge, and the receivers answer at once."""

import random
from functools import cache

from tests.paging.properties import Heard, Run
from tests.paging.snapshots import snapshot
from tests.paging.world import GATEWAY, RECEIVERS, Truth
from vllm_watchdog.alerts import Notice
from vllm_watchdog.alerts.reconcile import KIND, Entry, Habits, Outbox
from vllm_watchdog.alerts.wanted import wanted
from vllm_watchdog.config.groups import GroupRule
from vllm_watchdog.config.receivers import Receiver
from vllm_watchdog.detection import Verdict, reasons
from vllm_watchdog.fleet import Fleet, Standing
from vllm_watchdog.incidents import Incident, IncidentBook, Silences
from vllm_watchdog.records import MemoryRecords
from vllm_watchdog.snapshot import TargetRecord, TargetSnapshot

EVENTS = 7  # in a drawn history
EPOCH = 1_000_000
# The seconds after an event at which the core takes a step.
FAULT = (0, 4, 6, 12, 14, 17, 22, 31, 33, 35, 38, 43, 50, 64, 96, 105, 200)
MEND = (0, 1, 2, 4, 24, 35, 56, 95, 200)
LOOKS = {"kill": FAULT, "hang": FAULT, "restart": FAULT, "kill_watchdog": FAULT, "replace": FAULT, "mend": MEND}
LOOKS |= {"break_adapter": (0, 47, 50, 60), "flicker": (0, 7, 9, 11, 20, 40, 60)}
FLICKER = 7
BREAKER = 20


@cache
def receiver(name):
    return Receiver(type="webhook", match=RECEIVERS[name])


class Core:
    def __init__(self, history):
        self.history, self.truth, self.run = history, Truth(history), Run()
        self.rng = random.Random(history.seed)
        self.lag = {name: self.rng.uniform(0, 2 + history.latency) for name in self.truth.servers}
        self.store = MemoryRecords()
        self.now = 0
        self.groups, self.refusing, self.dropped_until = history.groups, set(), {}
        self.silences = Silences(self.store, lambda: EPOCH + self.now)
        self.start()

    def start(self):
        stored = self.store.restore("incident", Incident.from_record).values()
        self.book = IncidentBook(sorted(stored, key=lambda incident: incident.opened_at))
        self.fleet = Fleet(self.store, self.book)
        self.fleet.groups.rules = [GroupRule(**rule) for rule in self.groups]
        self.watched_since = {}
        self.outboxes = {name: Outbox(self.store, {"id": name}, Habits()) for name in RECEIVERS}
        for name, entry in self.store.restore(KIND, lambda r: (r["owner"]["id"], Entry.from_record(r))).values():
            self.outboxes[name].entries[entry.alert.key] = entry

    def play(self):
        events = self.history.events
        looks = {event.at + after for event in events for after in LOOKS.get(event.kind, (0, 10, 35))} | {0, 5, 10}
        for self.now in sorted(at for at in looks if at <= self.history.end):
            due = [event for event in events if event.at == self.now]
            for name, group in self.fleet.view.groups.items() if due else ():
                self.run.counts.append((self.now - 0.01, name, {"view": group.count(Standing.SERVING)}))
            for event in due:
                self.apply(event.kind, event.what)
            self.observe()
            self.step()
        return self.run

    def apply(self, kind, what):
        if kind in ("restart", "kill_watchdog"):
            self.start()
        elif kind == "regroup":
            self.groups = what
            self.fleet.groups.rules = [GroupRule(**rule) for rule in what]
        elif kind == "silence":
            for silence in self.silences.active():
                self.silences.remove(silence.id)
            if what:
                self.silences.add(what, 86400, "")
        elif kind == "acknowledge":
            for incident in list(self.book.open.values()):
                self.book.acknowledge(incident, EPOCH + self.now, "")
        elif kind == "receiver":
            self.refusing ^= {what[0]}
        elif kind == "flicker":
            self.dropped_until |= dict.fromkeys(set(what) - {GATEWAY}, self.now + FLICKER)

    def observe(self):
        roster = self.fleet.roster
        listed = [each for each in self.truth.present(self.now) if self.dropped_until.get(each.name, 0) <= self.now]
        for name in roster.snapshots.keys() - {each.name for each in listed}:
            roster.unlist(name, self.now)
            del self.watched_since[name]
        for server in listed:
            if server.name not in self.watched_since:
                self.watched_since[server.name] = self.now
                self.book.skip_to(server.name, self.now)
            self.fleet.observe(self.judge(server), EPOCH)

    def judge(self, server):
        """Each verdict comes as late as the real judge's does, and a slow reply later."""
        name, began = server.name, self.watched_since[server.name]
        seen_at = self.now - self.lag[name]
        own = {label: value for label, value in server.labels.items() if label != "model" and value != "gateway"}
        record = self.fleet.roster.records.get(name) or TargetRecord(name, name, own, may_flicker=name != GATEWAY)
        fault = self.truth.fault_of(name, seen_at)
        if seen_at >= began and not record.served and (fault is None or fault.kind == "hang"):
            models = tuple(sorted({each.model for each in self.history.servers} - {""})) if name == GATEWAY else ()
            role = "gateway" * (name == GATEWAY)
            record = TargetRecord(name, name, own, server.model, "", role, "vllm", "", "", True, models, not role)
        verdict, broken = self.verdict(server, fault, seen_at, began, served=record.served)
        incident = self.book.open.get(name)
        is_unproved = verdict is None or (fault is not None and verdict.severity is None and fault.since < began)
        if is_unproved and incident and incident.is_outage and incident.opened_at <= EPOCH + began:
            verdict = Verdict(reasons.named(incident.state, incident.reason), "As before.", remembered=True)
        if verdict is None:
            return TargetSnapshot(record, snapshot(record, reasons.LOADING, self.now, untested=True).assessment)
        return snapshot(record, verdict, self.now, broken=broken, began=began)

    def verdict(self, server, fault, seen_at, began, *, served):
        if seen_at < began:
            return None, ()
        if not served:
            return Verdict(reasons.LOADING, "Loading."), ()
        if fault is None:
            return self.through_gateway(seen_at, began) if server.name == GATEWAY else (Verdict(reasons.IDLE, ""), ())
        onset = max(fault.since, began)
        stages = {
            "kill": [(2, reasons.UNREACHABLE)],
            "loading": [(2, reasons.UNREACHABLE)],
            "hang": [(5, reasons.STALLED), (30, reasons.HUNG)],
            "break_adapter": [(45, reasons.MODEL_FAILING)],
        }[fault.kind]
        meaning = [reasons.IDLE, *(meaning for after, meaning in stages if seen_at - onset >= after)][-1]
        return Verdict(meaning, "Broken.", onset), ("lora",) * meaning.partial

    def through_gateway(self, seen_at, began):
        def is_down(model, at):
            faults = [self.truth.fault_of(e.name, at) for e in self.truth.present(at) if e.model == model]
            return all(fault and fault.kind != "break_adapter" for fault in faults)

        models = sorted({each.model for each in self.history.servers} - {""})
        down = tuple(m for m in models if is_down(m, seen_at - BREAKER) and is_down(m, seen_at - 45))
        if down and seen_at - began < 45:
            return None, ()
        if not down:
            return Verdict(reasons.IDLE, ""), ()
        meaning = reasons.NO_BACKEND if len(down) == len(models) else reasons.MODEL_FAILING
        return Verdict(meaning, "No engine answers.", seen_at - 45), down

    def step(self):
        wall = EPOCH + self.now
        view = self.fleet.step(self.now, EPOCH)
        for name, outbox in self.outboxes.items():
            alerts = wanted(view.candidates, self.silences.covering, receiver(name), outbox.held, wall)
            outbox.reconcile(alerts, self.book.by_id, wall, "")
            while name not in self.refusing and (due := next(outbox.due(self.book.by_id, wall, 86400), None)):
                self.hear(name, due.farewell or Notice.about(due.incident, due.kind, due.alert.labels, wall, ""))
                outbox.accepted(due, wall)
        for _, incident in self.book.take_revised():
            self.store.put("incident", incident.id, incident.to_record())

    def hear(self, name, notice):
        times = notice.starts_at - EPOCH, None if notice.firing else notice.at - EPOCH
        summary = notice.annotations.get("summary", "")
        self.run.heard.append(Heard(self.now, name, notice.kind.value, notice.labels, notice.subject, summary, *times))


def play(history):
    return Core(history).play()
