"""Plays the engines' ups and downs to the monitor and the tracker that `run` uses, one group at a time."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..config.groups import GroupRule
from ..config.receivers import Maintenance
from ..groups import GroupMonitor, Member, name_of
from ..incidents import Change, Incident, Silences, Store, Subject, Tracker
from .cluster import Cluster, Stretch, pod_of, workload_of
from .engines import Engine
from .trial import Moment, Trial

GRID = 5  # changes this close together are seen at once
WINDOWS_TURN_EVERY = 60


class Calendar:
    """The maintenance windows, at any time of the past."""

    def __init__(self, windows: Sequence[Maintenance]) -> None:
        self.now = 0.0
        self.has_windows = bool(windows)
        self.store = Store(None)
        self.silences = Silences(self.store, lambda: self.now)
        self.silences.set_windows(windows)

    def holds_back(self, incident: Incident, until: float) -> str:
        """The window that covers all of an incident, if one does. Otherwise it pages when the window ends."""
        self.now = incident.opened_at
        end = until if incident.closed_at is None else incident.closed_at
        while window := self.silences.covering(incident.labels()):
            if self.now >= end:
                return window
            self.now = min(end, self.now + WINDOWS_TURN_EVERY)
        return ""


@dataclass
class _Stay:
    """An engine's time in one group. It moves to another when it serves another model."""

    engine: Engine
    labels: dict[str, str]
    moments: list[Moment] = field(default_factory=list)
    until: float = math.inf

    def at(self, now: float) -> Moment:
        return self.moments[bisect_right(self.moments, now, key=lambda moment: moment.at) - 1]


@dataclass
class Grouped:
    incidents: list[Incident] = field(default_factory=list)  # the groups' own
    paged_for: dict[str, dict[str, str]] = field(default_factory=dict)  # members' outages by id, and their groups' keys


def play(
    rules: Sequence[GroupRule], trials: Mapping[Engine, Trial], cluster: Cluster, calendar: Calendar, until: float
) -> Grouped:
    found = Grouped()
    arrivals: defaultdict[str, list[Stretch]] = defaultdict(list)
    for name, pod in cluster.pods.items():
        arrivals["/".join(workload_of(name))] += pod.unready
    for rule in rules:
        groups: defaultdict[str, list[_Stay]] = defaultdict(list)
        for engine, trial in trials.items():
            for stay in _stays(engine, trial, until):
                if all(label in stay.labels for label in rule.by):
                    groups[name_of({label: stay.labels[label] for label in rule.by})].append(stay)
        for stays in groups.values():
            _OneGroup(rule, stays, arrivals, calendar, found).play(until)
    return found


def _stays(engine: Engine, trial: Trial, until: float) -> list[_Stay]:
    stays: list[_Stay] = []
    for moment in trial.moments:
        # An engine that is down still belongs to the model that it served last.
        model = stays[-1].labels.get("model") if stays and moment.outage else engine.model_at(moment.at)
        labels = ({"model": model} if model else {}) | engine.labels
        if not stays or stays[-1].labels != labels:
            if stays:
                stays[-1].until = moment.at
            stays.append(_Stay(engine, labels))
        stays[-1].moments.append(moment)
    if stays and until - trial.last_at > trial.gap:
        stays[-1].until = trial.last_at
    return stays


class _OneGroup:
    def __init__(
        self,
        rule: GroupRule,
        stays: list[_Stay],
        arrivals: Mapping[str, list[Stretch]],
        calendar: Calendar,
        found: Grouped,
    ) -> None:
        self._rule = rule
        self._coming = sorted(stays, key=lambda stay: -stay.moments[0].at)
        self._present: list[_Stay] = []
        workloads = {_workload(stay.engine) for stay in stays}
        self._arrivals = [(name, each) for name in workloads for each in arrivals.get(name, ())]
        self._calendar = calendar
        self._found = found
        self._open: dict[str, Incident] = {}
        self._monitor = GroupMonitor(calendar.store, self._open)
        self._monitor.configure([rule])
        self._tracker = Tracker(self._coming[-1].moments[0].at, lambda at: at)

    def play(self, until: float) -> None:
        """It looks only when a member changes, and when a deadline that this set off has passed."""
        rule, limits = self._rule, self._coming[0].moments[0].assessment.limits
        waits = (0, rule.resolve_after, rule.missing_after, rule.pending_limit, limits.flapping_resolve_after)
        changes = [at for stay in self._coming for at in (stay.until, *(moment.at for moment in stay.moments))]
        changes += [at for _, stretch in self._arrivals for at in stretch]
        due = sorted({math.ceil(at / GRID) * GRID + wait for at in changes if at < until for wait in waits})
        while due and due[0] <= until:
            now = heapq.heappop(due)
            anyone_out = self._look(now)
            if anyone_out and self._calendar.has_windows and (not due or due[0] > now + WINDOWS_TURN_EVERY):
                heapq.heappush(due, now + WINDOWS_TURN_EVERY)

    def _look(self, now: float) -> bool:
        self._calendar.now = now
        while self._coming and self._coming[-1].moments[0].at <= now:
            self._present.append(self._coming.pop())
        self._present = [stay for stay in self._present if now < stay.until]
        members = [self._member(stay, now) for stay in self._present]
        pending = [name for name, each in self._arrivals if each.since <= now <= each.until]
        for condition in self._monitor.conditions(members, pending, now, 0, complete=True):
            if not condition.group.stands_aside:
                for outage in filter(None, (member.outage for member in members)):
                    self._found.paged_for.setdefault(outage.id, {}).update(condition.group.key)
            self._note(self._tracker.update(condition.group.subject, condition))
        return any(member.outage for member in members)

    def _member(self, stay: _Stay, now: float) -> Member:
        moment = stay.at(now)
        if moment.outage:
            moment.outage.grouped = True
            moment.outage.target_labels = stay.labels | moment.outage.target_labels
        subject = Subject(stay.engine.shown, None, stay.labels)
        workload = _workload(stay.engine)
        return Member.of(subject, stay.labels, workload, moment.assessment, moment.outage, self._calendar.silences)

    def _note(self, change: Change | None) -> None:
        incident = self._tracker.incident
        if incident and change is Change.OPENED:
            self._open[incident.target] = incident
            self._found.incidents.append(incident)
        elif change is Change.CLOSED:
            self._open.clear()


def _workload(engine: Engine) -> str:
    return "/".join(workload_of(pod_of(engine))) if "pod" in engine.labels else ""
