"""Plays the engines' ups and downs to the same fleet code that `run` uses, and counts the pages."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..alerts.wanted import Alert, labels_to_match, wanted
from ..config.groups import GroupRule
from ..config.receivers import Maintenance, Receiver
from ..detection import Severity
from ..fleet import Candidate, Failure, Fleet, FleetView
from ..fleet.candidates import GATHER
from ..fleet.member import TRUSTED_FOR
from ..incidents import Incident, IncidentBook, Silences
from ..records import MemoryRecords
from ..snapshot import TargetRecord, TargetSnapshot
from .cluster import Cluster, pod_of, workload_of
from .engines import Engine
from .trial import Moment, Trial

GRID = 5  # changes this close together are seen at once
WINDOWS_TURN_EVERY = 60
_ON_CALL = Receiver(type="webhook", severities=["critical"])


class _Change(NamedTuple):
    at: float
    engine: Engine
    moment: Moment | None  # None when Prometheus no longer scrapes the engine


@dataclass
class Paging:
    """What a rerun found."""

    pages: int = 0
    of_groups: list[Incident] = field(default_factory=list)
    paged_at: dict[str, float] = field(default_factory=dict)  # by incident id, silenced or not
    held_back_by: dict[str, str] = field(default_factory=dict)  # the window that silenced all of an incident

    def marked(self, incident: Incident) -> Incident:
        incident = replace(incident, paged_at=self.paged_at.get(incident.id))
        window = self.held_back_by.get(incident.id)
        return (
            incident.with_event(incident.opened_at, "silence", f"{window}, so nobody is paged.") if window else incident
        )


class Rerun:
    def __init__(
        self,
        rules: Sequence[GroupRule],
        windows: Sequence[Maintenance],
        trials: Mapping[Engine, Trial],
        cluster: Cluster,
        of_cluster: Sequence[Incident],
    ) -> None:
        self._now = 0.0
        self._trials = trials
        sharing = Counter(engine.shown for engine in trials)
        self._names = {
            each: each.shown if sharing[each.shown] == 1 else f"{each.shown} ({each.name})" for each in trials
        }
        self._of_cluster = of_cluster
        self._has_windows = bool(windows)
        self._silences = Silences(MemoryRecords(), lambda: self._now)
        self._silences.set_windows(windows)
        self._book = IncidentBook()
        self._fleet = Fleet(MemoryRecords(), self._book)
        self._fleet.groups.rules = rules
        self._unready = [
            ("/".join(workload_of(name)), each) for name, pod in cluster.pods.items() for each in pod.unready
        ]
        self._alerts: dict[str, Alert] = {}
        self._found = Paging()

    def play(self, until: float) -> Paging:
        """Step only when something changes, and while an incident is open or a replica is missing."""
        changes = sorted(self._changes(until), key=lambda change: -change.at)
        times = [change.at for change in changes] + [at for _, stretch in self._unready for at in stretch]
        times += [at for each in self._of_cluster for at in (each.opened_at, each.closed_at) if at is not None]
        due: list[float] = sorted({math.ceil(at / GRID) * GRID for at in times})
        while due and due[0] <= until + GRID:
            now = heapq.heappop(due)
            if now == self._now:
                continue
            self._now = now
            has_changed = bool(changes) and changes[-1].at <= now
            while changes and changes[-1].at <= now:
                self._apply(changes.pop())
            for wait in self._waits(self._step(), has_changed=has_changed):
                heapq.heappush(due, now + wait)
        self._found.of_groups = [each for each in self._book.by_id.values() if each.of_group]
        return self._found

    def _changes(self, until: float) -> Iterator[_Change]:
        for engine, trial in self._trials.items():
            yield from (_Change(moment.at, engine, moment) for moment in trial.moments)
            if trial.moments and until - trial.last_at > trial.gap:
                yield _Change(trial.last_at + 0.001, engine, None)

    def _apply(self, change: _Change) -> None:
        engine, moment, roster = change.engine, change.moment, self._fleet.roster
        name = self._names[engine]
        outage, before = moment.outage if moment else None, self._book.open.get(name)
        if before and (outage is None or outage.id != before.id):
            self._book.end(name, self._now, "")
        if moment is None:
            roster.unlist(name, self._now)
            return
        # An engine that is down still belongs to the model that it served last.
        known = roster.records.get(name)
        model = known.model if known and outage else engine.model_at(moment.at)
        workload = "/".join(workload_of(pod_of(engine))) if "pod" in engine.labels else ""
        record = TargetRecord(name, engine.name, engine.labels, model, workload=workload, served=True)
        roster.keep(TargetSnapshot(record, moment.assessment))
        if outage:
            self._book.put(replace(outage, target=name, paged_at=self._found.paged_at.get(outage.id)))

    def _step(self) -> FleetView:
        now, found = self._now, self._found
        arriving = [workload for workload, each in self._unready if each.since <= now <= each.until]
        view = self._fleet.step(now, 0, arriving=arriving, others=list(self._cluster_faults()))
        before = self._alerts
        self._alerts = wanted(view.candidates, self._silences.covering, _ON_CALL, before, now)
        found.pages += len({each.key for each in self._alerts.values()} - {each.key for each in before.values()})
        for incident, failures, *_ in view.candidates:
            if incident.paged_at is not None or incident.id not in self._book.by_id:
                found.paged_at.setdefault(incident.id, now)
            windows = [self._silences.covering(labels_to_match(incident, each, incident.severity)) for each in failures]
            if found.held_back_by.setdefault(incident.id, windows[0]) and not all(windows):
                found.held_back_by[incident.id] = ""
        return view

    def _cluster_faults(self) -> Iterator[Candidate]:
        for incident in self._of_cluster:
            if incident.opened_at <= self._now < (incident.closed_at or math.inf) + GRID:
                records = self._fleet.roster.records.values()
                named = [("target", record.name) for record in records if record.url in incident.members]
                own = ("group", incident.target)
                paged = replace(incident, paged_at=self._found.paged_at.get(incident.id))
                yield Candidate(paged, [Failure(incident.target_labels, (own,))], frozenset([own, *named]))

    def _waits(self, view: FleetView, *, has_changed: bool) -> set[float]:
        """Return the deadlines that this step may have set off."""
        waits: set[float] = set()
        is_paging = any(each.incident.severity == Severity.CRITICAL for each in view.candidates)
        if is_paging and self._has_windows:
            waits.add(WINDOWS_TURN_EVERY - self._now % WINDOWS_TURN_EVERY)
        if is_paging and has_changed:
            waits |= {GATHER, TRUSTED_FOR}
        for group in view.groups.values():
            if group.name in self._book.open and not group.faults:
                waits.add(max(GRID, group.rule.resolve_after))
            if has_changed and any(replicas.missing(group.rule) > 0 for replicas in group.roles.values()):
                waits |= {group.rule.missing_after, group.rule.pending_limit}
        return waits
