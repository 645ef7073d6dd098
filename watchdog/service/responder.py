"""Passes each target's snapshots to the fleet, and has changed incidents stored, logged and given their evidence."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ..clock import Clock
from ..config import Target
from ..detection import Severity, State
from ..discovery import Pod
from ..fleet import Fleet
from ..history import EvidenceCollector
from ..incidents import Incident, IncidentBook, reminder_of
from ..storage import Ledger
from ..target import Runner
from .memory import TargetMemory

log = logging.getLogger(__name__)


@dataclass
class Responder:
    fleet: Fleet
    book: IncidentBook
    ledger: Ledger
    memory: TargetMemory
    evidence: EvidenceCollector
    clock: Clock
    may_open: Callable[[Runner], bool]
    consider_restart: Callable[[Runner, Incident], None]
    on_hung: Callable[[Runner, Incident], None]
    step_soon: Callable[[], None]
    opened: Counter[str] = field(default_factory=Counter)  # incidents, by target
    troubled: set[str] = field(default_factory=set)  # the targets whose deadlines are running

    def new_runner(self, target: Target, pod: Pod | None) -> Runner:
        roster = self.fleet.roster
        known = roster.records.get(target.name)
        is_same = known is None or (known.url in (None, target.url) and (not pod or known.pod_uid in ("", pod.uid)))
        runner = Runner(target, self.clock, known if is_same else None, roster.models)
        runner.sources.set_ways(None)
        runner.on_snapshot = self._on_snapshot
        self.book.skip_to(target.name, self.clock.now())
        roster.keep(runner.snapshot)
        self.memory.recall(runner)
        reminder = reminder_of(self.book.open.get(target.name), self.clock.now(), self.clock.to_wall(0))
        if reminder and is_same:
            runner.observe(reminder)
        return runner

    def on_removed(self, runner: Runner) -> None:
        name = runner.target.name
        self.fleet.roster.unlist(name, self.clock.now())
        self.memory.uptime.end(name)
        self.opened.pop(name, None)
        self.troubled.discard(name)
        if incident := self.book.open.get(name):
            self.evidence.finish(runner, incident)

    def _on_snapshot(self, runner: Runner) -> None:
        name = runner.target.name
        before = self.book.open.get(name)
        self.memory.keep(runner.snapshot)
        incident = self.fleet.observe(runner.snapshot, self.clock.to_wall(0), may_open=self.may_open(runner))
        if name in self.book.open or runner.snapshot.verdict.state is not State.HEALTHY:
            self.troubled.add(name)
        else:
            self.troubled.discard(name)
        if incident is None:
            return
        self.opened[name] += before is None
        if before is None or (before.severity, before.closed_at) != (incident.severity, incident.closed_at):
            self.step_soon()
        if incident.closed_at is not None:
            self.evidence.finish(runner, incident)
            return
        if before is None or before.severity != incident.severity:
            self.evidence.collect(runner, incident)
        if incident.state == State.HUNG and (before is None or before.state != State.HUNG):
            self.on_hung(runner, incident)
        self.evidence.keep_up(runner, incident)
        self.consider_restart(runner, incident)

    def store_revised(self) -> None:
        """Store each incident that has changed, and log those that have opened, paged or closed."""
        for before, incident in self.book.take_revised():
            self.ledger.save(incident)
            if before is None or (before.severity, before.paged_at) != (incident.severity, incident.paged_at):
                _log_alert(incident)
            if incident.closed_at is not None and (before is None or before.closed_at is None):
                log.info("RESOLVED: %s. %s", incident.target, incident.outcome, extra=_fields(incident))


def _log_alert(incident: Incident) -> None:
    words = f"{incident.target} is {incident.state} ({incident.reason}). {incident.summary}"
    if incident.cause:
        words += f" Likely cause: {incident.cause}"
    level = logging.ERROR if incident.alert_severity == Severity.CRITICAL else logging.WARNING
    log.log(level, "ALERT %s: %s Next: %s", incident.alert_severity, words, incident.remedy, extra=_fields(incident))


def _fields(incident: Incident) -> dict[str, str]:
    return {
        "target": incident.target,
        "state": incident.state,
        "reason": incident.reason,
        "severity": incident.severity,
        "incident": incident.id,
    }
