"""Passes what one target's sources observe to its judge, and yields a snapshot after each assessment."""

import logging
from collections.abc import Callable, Mapping

from .. import observations as seen
from ..clock import Clock
from ..config import Target
from ..detection import Assessment, Judge, State
from ..logs import Catalogue
from ..probes import Connections
from ..snapshot import TargetRecord, TargetSnapshot
from .details import TargetDetails, warnings_of
from .recorder import Recorder
from .records import record_of
from .scale import Scale
from .source_set import SourceSet
from .sources.base import Link

FRESH = 0.05  # an assessment this old is used again
LOG_LINES = 15
log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self,
        target: Target,
        clock: Clock,
        remembered: TargetRecord | None = None,
        models: Mapping[str, str] | None = None,
    ) -> None:
        """`remembered` is what the target was before. `models` gives each workload's model, for a pod that loads."""
        now = clock.now()
        self.target = target
        self.on_snapshot: Callable[[Runner], None] = lambda runner: None
        self.observed_at: float | None = None  # when a source last reported
        self._clock = clock
        self._models = {} if models is None else models
        self._judge = Judge(now, http=bool(target.url))
        self._outdated = False
        self._since = clock.wall()  # when the present state began
        self._logged_warnings: object = None
        self.sources = SourceSet(Link(target.name, clock, self._reported, self._current))
        self.recorder = Recorder(self._judge.looks_back)
        self.snapshot = TargetSnapshot(remembered or TargetRecord(target.name), watched_since=now)
        self._take(self._judge.assess(now))
        if remembered and remembered.served:
            self.observe(seen.Served(now))

    def start(self, connections: Connections, catalogue: Callable[[], Catalogue], delay: float = 0) -> None:
        """Begin probing, or begin again with a changed `target`. What the judge knows is kept."""
        target = self.target
        answer_tokens = target.expect.max_tokens if target.expect else 0
        self.observe(seen.Configured(self._clock.now(), target.changed(), answer_tokens, target.models))
        self.sources.start(target, connections, catalogue, delay)
        self._take(self.snapshot.assessment)

    def fit(self, scale: Scale) -> None:
        self.sources.fit(scale)
        self.recorder.fit(scale)

    def relearn(self) -> None:
        """Accept the present speed as usual, and forget any reason to hold canaries back."""
        now, known = self._clock.now(), self.snapshot.assessment.baseline
        self.sources.allow_canaries()
        self.observe(seen.Baseline(now, known.model, known.version, accepted=True))
        self.observe(seen.CanaryDeaths(now, 0))
        self.observe(seen.Tick(now))

    def details(self) -> TargetDetails:
        return TargetDetails.of(self.target, self.snapshot, self._since, self.sources)

    def observe(self, observation: seen.Observation) -> None:
        old = self.snapshot.assessment
        self.recorder.recording.add(observation, old)
        self._judge.observe(observation)
        self._outdated = not isinstance(observation, seen.News)
        if self._outdated:
            return
        latest = self._judge.assess(max(observation.at, old.at))
        self._take(latest)
        self._log_changes(old, latest)
        self.recorder.note(observation, latest, self.sources.probes)
        self.sources.follow_up(latest)
        self.on_snapshot(self)

    def _reported(self, observation: seen.Observation) -> None:
        self.observed_at = self._clock.now()
        self.observe(observation)

    def _current(self) -> Assessment:
        now, latest = self._clock.now(), self.snapshot.assessment
        return self._judge.assess(now) if self._outdated or now - latest.at > FRESH else latest

    def _take(self, latest: Assessment) -> None:
        pod = self.sources.pod
        self.snapshot = TargetSnapshot(
            record_of(self.target, latest, self.sources, self.snapshot.record, self._models),
            latest,
            release=f"revision {pod.revision}" if pod and pod.revision else latest.version,
            watched_since=self.snapshot.watched_since,
            log_lines=tuple(self.sources.log_tail[-LOG_LINES:]) if latest.verdict.state.failing else (),
        )

    def _log_changes(self, old: Assessment, latest: Assessment) -> None:
        new, name = latest.verdict, self.target.name
        if new.state is not old.verdict.state or not self.recorder.history.spans_kept:
            self._since = self._clock.to_wall(latest.at if new.onset is None else new.onset)
            level = logging.INFO if new.state.badness < State.SATURATED.badness else logging.WARNING
            extra = {"target": name, "state": new.state.value, "reason": new.reason}
            log.log(level, "%s is %s (%s). %s", name, new.state, new.reason, new.summary, extra=extra)
        if probes := self.sources.probes:
            signs = (latest.balanced, latest.passive, probes.prober.identity.misnamed)
            if signs != self._logged_warnings:
                self._logged_warnings = signs
                for warning in warnings_of(self.sources.statuses(latest)) if any(signs) else ():
                    log.warning("%s: %s", name, warning)
