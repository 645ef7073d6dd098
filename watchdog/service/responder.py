"""Acts on each change to an incident of a target or a group: stores it, pages, saves evidence, considers a restart."""

import logging
from collections import Counter
from dataclasses import dataclass, field

from ..alerts import Dispatcher, Kind
from ..clock import Clock
from ..detection import Severity, State
from ..groups import GroupCondition, GroupMonitor, Member
from ..incidents import Change, Incident, Ledger, Silences, Subject, TargetCondition, Tracker
from ..observations import Tick
from ..target import Watch
from .auto_restart import AutoRestart
from .evidence import EvidenceCollector
from .fleet import Fleet
from .labels import TargetLabels
from .memory import TargetMemory
from .routes import Routes

LOG_LINES = 15
_PAGED = (Change.OPENED, Change.RAISED)
log = logging.getLogger(__name__)


@dataclass
class Responder:
    fleet: Fleet
    labels: TargetLabels
    monitor: GroupMonitor
    routes: Routes
    memory: TargetMemory
    ledger: Ledger
    silences: Silences
    dispatcher: Dispatcher
    evidence: EvidenceCollector
    auto_restart: AutoRestart
    clock: Clock
    opened: Counter[str] = field(default_factory=Counter)  # incidents, by target
    _trackers: dict[str, Tracker] = field(default_factory=dict)  # by the name of a target or a group
    _troubled: set[str] = field(default_factory=set)  # the targets whose deadlines are running
    _groups: set[str] = field(default_factory=set)  # those that have a tracker

    def _tracker(self, name: str) -> Tracker:
        if name not in self._trackers:
            self._trackers[name] = Tracker(self.clock.now(), self.clock.to_wall, self.ledger.open.get(name))
        return self._trackers[name]

    # What every incident gets.

    def _act(self, incident: Incident, change: Change | None) -> None:
        if change is None:
            return
        self.ledger.save(incident)
        if change is Change.CLOSED:
            log.info("RESOLVED: %s. %s", incident.target, incident.outcome, extra=_fields(incident))
            self.dispatcher.resolve(incident)
        elif change in _PAGED:
            _log_alert(incident)
            # A member's alert stays a warning when it becomes an outage, so that is an update.
            self.dispatcher.announce(incident, Kind.UPDATE if incident.grouped and incident.paged else None)
        elif change is Change.NEWS:
            self.dispatcher.announce(incident, Kind.UPDATE)

    def _end(self, name: str, outcome: str) -> Incident | None:
        """For a subject that is gone. Returns the incident that this closed."""
        tracker = self._tracker(name)
        del self._trackers[name]
        if incident := tracker.open:
            self._act(incident, tracker.end(self.clock.now(), outcome))
        return incident

    # Targets.

    def on_added(self, watch: Watch) -> None:
        tracker = self._tracker(watch.target.name)
        watch.on_assessment = self._respond
        self.memory.recall(watch)
        if reminder := tracker.reminder(self.clock.now()):
            watch.observe(reminder)

    def on_removed(self, name: str, watch: Watch | None = None) -> None:
        self.memory.forget(name)
        self.opened.pop(name, None)
        self._troubled.discard(name)
        if incident := self._end(name, "The target is no longer watched."):
            self._wind_up(watch, incident)

    def _respond(self, watch: Watch) -> None:
        name = watch.target.name
        tracker = self._trackers[name]
        self.memory.keep(watch)
        if incident := tracker.open:
            _keep_log_lines(watch, incident)
        may_open = not self.fleet.awaits_word_of(watch)
        impact = self.routes.impact(watch) if watch.verdict.severity is Severity.CRITICAL else ""
        change = tracker.update(_subject(watch), TargetCondition(watch.assessment, impact), may_open=may_open)
        watch.recovering = tracker.well
        if tracker.open or watch.verdict.state is not State.HEALTHY:
            self._troubled.add(name)
        else:
            self._troubled.discard(name)
        if tracker.incident and (change or tracker.open):
            self._attend(watch, tracker.incident, change)

    def _attend(self, watch: Watch, incident: Incident, change: Change | None) -> None:
        if change is Change.CLOSED:
            self._act(incident, change)
            self._wind_up(watch, incident)
            return
        if change is Change.OPENED:
            self.opened[incident.target] += 1
            incident.whereabouts = self.labels.of(watch)
            incident.log_lines = watch.log_tail[-LOG_LINES:] if watch.verdict.state.failing else []
            for key in self.monitor.keys_of(incident.whereabouts):
                incident.target_labels |= key  # so that a silence on the group covers its members
        if incident.grouped or change in _PAGED:
            # One for which no other incident pages any longer does so itself after all.
            incident.grouped = self._is_paged_for(watch, incident)
        self._act(incident, change)
        if change in _PAGED:
            self.evidence.collect(watch, incident)
        self.evidence.keep_up(watch, incident)
        self.auto_restart.consider(watch, incident)

    def _is_paged_for(self, watch: Watch, incident: Incident) -> bool:
        if self.routes.engines_page_for(watch, incident):
            return True
        if incident.partial:
            return self._a_sibling_pages_for(watch, incident)
        return self.monitor.pages_for(self.labels.of(watch))

    def _a_sibling_pages_for(self, watch: Watch, incident: Incident) -> bool:
        """One adapter that fails on every replica of a group is one page."""
        keys = self.monitor.keys_of(self.labels.of(watch))
        broken = set(watch.assessment.models.broken) if watch.assessment.models else set()
        if not broken:
            return incident.grouped
        for name, other in self.ledger.open.items():
            sibling = self.fleet.watches.get(name)
            if other is incident or other.grouped or other.silenced or not sibling or not sibling.assessment.models:
                continue
            shares_a_group = any(key in keys for key in self.monitor.keys_of(self.labels.of(sibling)))
            same_models = sibling.verdict.remembered or broken <= set(sibling.assessment.models.broken)
            if shares_a_group and other.partial and same_models:
                return True
        return False

    def _wind_up(self, watch: Watch | None, incident: Incident) -> None:
        self.evidence.finish(watch, incident)
        self.auto_restart.forget(incident)

    # Groups.

    def weigh_groups(self) -> None:
        watches = self.fleet.watches.values() if self.monitor.rules else ()
        conditions = self.monitor.conditions(
            map(self._member, watches),
            self.fleet.pending(),
            self.clock.now(),
            self.clock.to_wall(0),
            complete=self.fleet.complete,
        )
        for condition in conditions:
            self._respond_to_group(condition)
        with_incidents = {name for name, incident in self.ledger.open.items() if incident.of_group}
        for name in (self._groups | with_incidents) - self.monitor.groups.keys():
            self._groups.discard(name)
            self._end(name, "The settings no longer have this group.")

    def _member(self, watch: Watch) -> Member:
        incident = self.ledger.open.get(watch.target.name)
        labels = self.labels.of(watch)
        member = Member.of(_subject(watch), labels, watch.workload, watch.assessment, incident, self.silences)
        return member._replace(impact=self.routes.impact(watch)) if member.outage else member

    def _respond_to_group(self, condition: GroupCondition) -> None:
        subject = condition.group.subject
        self._groups.add(subject.name)
        tracker = self._tracker(subject.name)
        change = tracker.update(subject, condition)
        if tracker.incident and (change or tracker.open):
            tracker.incident.audience = condition.audience
            self._act(tracker.incident, change)

    # Each second.

    def tick(self) -> None:
        self.memory.uptime.tick()
        self.routes.update()
        for name in list(self._troubled):  # deadlines pass between observations too
            self.fleet.watches[name].observe(Tick(self.clock.now()))
        if self.fleet.complete:
            self._forget_absent()
        self.weigh_groups()

    def _forget_absent(self) -> None:
        """Close what an earlier run left for targets that are gone."""
        with_incidents = {name for name, incident in self.ledger.open.items() if not incident.of_group}
        for name in with_incidents - self.fleet.watches.keys():
            self.on_removed(name)
        self.memory.keep_only(self.fleet.watches)


def _subject(watch: Watch) -> Subject:
    return Subject(watch.target.name, watch.target.url, watch.target.labels)


def _keep_log_lines(watch: Watch, incident: Incident) -> None:
    """Once the cause is known or the engine was restarted, later lines would only push the telling ones out."""
    if watch.log_tail and watch.verdict.state.failing and not incident.cause and not incident.restart_unproved:
        incident.log_lines = watch.log_tail[-LOG_LINES:]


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
