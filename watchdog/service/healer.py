"""Restarts an engine, if the operator asked for that, once its evidence is saved."""

from collections.abc import Mapping

from ..detection import State
from ..incidents import Incident
from ..restart import Restarter, killable
from ..watching import Watch
from .errands import Errands


def should_kill(watch: Watch) -> bool:
    return killable(watch.assessment, watch.target.restart, watch.clock.now())


class Healer:
    def __init__(self, watches: Mapping[str, Watch], restarter: Restarter, errands: Errands) -> None:
        self._watches, self._restarter, self._errands = watches, restarter, errands
        self._process: dict[str, int] = {}  # for each incident, the engine's restart count when last seen

    def consider(self, watch: Watch, incident: Incident, *, recovering: bool) -> None:
        settings, latest = watch.target.restart, watch.assessment
        if not settings.command:
            return
        if self._process.setdefault(incident.id, latest.restarts) != latest.restarts:
            self._process[incident.id], incident.restart_ran = latest.restarts, False
        if recovering:
            self._restarter.engine_serves(incident)
        elif not incident.restart_ran and not self._errands.busy(incident.id) and should_kill(watch):
            failing = sum(other.verdict.state.badness >= State.STALLED.badness for other in self._watches.values())
            if self._restarter.permit(incident, settings, failing, len(self._watches)):
                self._errands.add(incident.id, lambda: self._restarter.run(incident, settings))

    def forget(self, incident: Incident) -> None:
        self._process.pop(incident.id, None)
