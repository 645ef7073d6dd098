"""Acts on each change of an incident: stores it, pages, saves evidence, considers a restart."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from ..alerts import Dispatcher
from ..clock import Clock
from ..detection import State
from ..groups import Roster
from ..incidents import Attendance, Change, Incident, Ledger, Store, Subject, Tracker
from ..observations import Served, Tick
from ..watching import Watch
from .auto_restart import AutoRestart
from .baselines import Baselines
from .canary_deaths import DeathRecords
from .collector import Collector

LOG_LINES = 15
SHORT_ABSENCE = 120
log = logging.getLogger(__name__)


class Responder:
    def __init__(
        self,
        watches: Mapping[str, Watch],
        ledger: Ledger,
        dispatcher: Dispatcher,
        collector: Collector,
        auto_restart: AutoRestart,
        roster: Roster,
        store: Store,
        clock: Clock,
    ) -> None:
        self._watches, self._ledger, self._dispatcher = watches, ledger, dispatcher
        self._collector, self._auto_restart, self._store, self._clock = collector, auto_restart, store, clock
        self._roster = roster
        self._served = self._restore_served()
        self._baselines, self.attendance = Baselines(store), Attendance(store, clock.wall)
        self._deaths = DeathRecords(store)
        self._trackers: dict[str, Tracker] = {}
        self._troubled: set[str] = set()
        self.opened: Counter[str] = Counter()

    def _restore_served(self) -> set[str]:
        """After an orderly stop and a reboot or a long absence, a refused port is an engine loading."""
        served = set()
        for name, stopped_at in self._store.restore("served", lambda at: at if at is True else float(at)).items():
            if stopped_at is True or self._clock.wall() - stopped_at < min(SHORT_ABSENCE, time.monotonic()):
                served.add(name)
                self._store.put("served", name, True)
            else:
                self._store.delete("served", name)
        return served

    def on_added(self, watch: Watch) -> None:
        name, now = watch.target.name, self._clock.now()
        tracker = self._trackers[name] = Tracker(now, self._clock.to_wall, self._ledger.open.get(name))
        watch.on_assessment = self._respond
        self._baselines.recall(watch)
        self._deaths.recall(watch)
        if name in self._served:
            watch.observe(Served(now))
        if reminder := tracker.reminder(now):
            watch.observe(reminder)

    def _respond(self, watch: Watch) -> None:
        target, latest = watch.target, watch.assessment
        name, tracker = target.name, self._trackers[target.name]
        if latest.served and name not in self._served:
            self._served.add(name)
            self._store.put("served", name, True)
        self._baselines.keep(watch)
        self._deaths.keep(watch)
        self.attendance.note(name, latest.verdict.state, lambda: self._roster.labels_of(watch))
        cause = tracker.incident and tracker.incident.closed_at is None and tracker.incident.cause
        change = tracker.update(Subject(name, target.url, target.labels), latest)
        incident = tracker.incident if change or name in self._ledger.open else None
        (self._troubled.add if incident or latest.verdict.state is not State.HEALTHY else self._troubled.discard)(name)
        watch.recovering = tracker.well
        if incident is None:
            return
        # Once the cause is known or the engine restarted, later lines would only push the telling ones out.
        if watch.log_tail and latest.verdict.state.critical and not cause and not incident.restart_unproved:
            incident.log_lines = watch.log_tail[-LOG_LINES:]
        if change is Change.CLOSED:
            self._resolve(incident, watch)
            return
        if incident.grouped or change in (Change.OPENED, Change.RAISED):
            self._group(watch, incident, new=change is Change.OPENED)
        if change:
            incident.whereabouts = self._roster.labels_of(watch) if change is Change.OPENED else incident.whereabouts
            self._ledger.save(incident)
        if change in (Change.OPENED, Change.RAISED):
            self.opened[name] += change is Change.OPENED
            self._page(incident)
            self._collector.collect(watch, incident)
        elif change is Change.NEWS:
            self._dispatcher.announce(incident, "update")
        self._collector.keep_up(watch, incident)
        self._auto_restart.consider(watch, incident)

    def _group(self, watch: Watch, incident: Incident, *, new: bool) -> None:
        """A member's alert is a warning with its groups' labels. If it is no longer a member, it pages itself."""
        keys = self._roster.keys_of(watch)
        incident.grouped = bool(keys)
        for _, key in keys if new else ():
            incident.target_labels |= key

    def _page(self, incident: Incident) -> None:
        cause = f" Likely cause: {incident.cause}" if incident.cause else ""
        words = f"{incident.target} is {incident.state} ({incident.reason}). {incident.summary}{cause}"
        level = logging.ERROR if incident.alert_severity == "critical" else logging.WARNING
        log.log(
            level, "ALERT %s: %s Next: %s", incident.alert_severity, words, incident.remedy, extra=_fields(incident)
        )
        self._dispatcher.announce(incident, "update" if incident.grouped and incident.paged else None)

    def _resolve(self, incident: Incident, watch: Watch | None) -> None:
        log.info("RESOLVED: %s. %s", incident.target, incident.outcome, extra=_fields(incident))
        self._ledger.save(incident)
        self._dispatcher.resolve(incident)
        self._collector.finish(watch, incident)
        self._auto_restart.forget(incident)

    def on_removed(self, name: str, watch: Watch | None = None) -> None:
        self.attendance.end(name)
        if incident := self._ledger.open.get(name):
            incident.close(self._clock.wall(), "The target is no longer watched.")
            self._resolve(incident, watch)
        for table in (self._trackers, self.opened):
            table.pop(name, None)
        self._troubled.discard(name)
        self._served.discard(name)
        self._store.delete("served", name)

    def forget_absent(self) -> None:
        """Close what an earlier run left for targets that are gone."""
        for name in (self._served | {n for n, i in self._ledger.open.items() if not i.of_group}) - self._watches.keys():
            self.on_removed(name)
        self._baselines.keep_only(self._watches)
        self._deaths.keep_only(self._watches)

    def tick(self) -> None:
        """Deadlines pass between observations too."""
        self.attendance.tick()
        for name in list(self._troubled):
            self._watches[name].observe(Tick(self._clock.now()))

    def stop(self) -> None:
        self.attendance.tick(last=True)
        for name in self._served - self._ledger.open.keys():
            if name in self._watches and self._watches[name].verdict.state is not State.DEAD:
                self._store.put("served", name, self._clock.wall())


def _fields(incident: Incident) -> dict[str, str]:
    return {name: getattr(incident, name) for name in ("target", "state", "reason", "severity")} | {
        "incident": incident.id
    }
