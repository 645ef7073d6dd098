"""One target: its sources, its judge, and the latest assessment."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from .. import observations as seen
from .. import policy
from ..clock import Clock
from ..config import Target
from ..detection import Assessment, Judge, State, Verdict
from ..discovery import Pod
from ..logs import Catalogue
from ..probes import Connections, Testimony
from ..redact import clean
from ..text import rfc3339
from ..threads import supervised
from .history import History
from .last_page import LastPage
from .plot import Plot
from .probe_loop import ProbeLoop
from .recording import Recording
from .scale import Scale
from .sources.base import Link, Source, Status
from .sources.log import LogSource
from .sources.pod_log import Cluster, PodLogSource

FRESH = 0.05  # an assessment this old is used again
log = logging.getLogger(__name__)


@lru_cache(maxsize=1024)
def _model_name(listed: str) -> str:
    return clean(listed, 200)


class Watch:
    def __init__(self, target: Target, clock: Clock) -> None:
        self.target = target
        self.clock = clock
        self.created_at = clock.now()
        self._judge = Judge(self.created_at, http=bool(target.url))
        self._link = Link(target.name, clock, self._reported, self._current)
        self._outdated = False
        self.assessment = self._judge.assess(self.created_at)
        self.on_assessment: Callable[[Watch], None] = lambda watch: None
        self.since = clock.wall()  # when its state began
        self.observed_at: float | None = None  # when a source last reported
        self.unready_at = -math.inf  # when somebody last asked /ready, and was told no
        self.recovering = False  # it has an incident, and has worked since

        self.probes: ProbeLoop | None = None
        self.log: LogSource | None = None
        self.pod_log: PodLogSource | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._scale = Scale()
        self._logged_warnings: object = None

        self.history = History()
        self.recording = Recording(self._judge.looks_back)
        self.last_page = LastPage()

    # Starting and stopping.

    def start(self, connections: Connections, catalogue: Callable[[], Catalogue], delay: float = 0) -> None:
        """Begin probing, or begin again with changed settings. What the judge knows is kept."""
        self.stop()
        target = self.target
        answer_tokens = target.expect.max_tokens if target.expect else 0
        self.observe(seen.Configured(self.clock.now(), target.changed(), answer_tokens, target.models))
        if target.url and not self._pod_failed:
            self.probes = ProbeLoop(target, connections, self._link)
            self._tell_probes()
            self._keep_running("probing", partial(self.probes.run, delay))
        self.log = None
        if target.log_file:
            self.log = LogSource(self._link, target.log_file, catalogue, has_url=bool(target.url))
            self._keep_running("reading its log", self.log.follow)

    def _keep_running(self, what: str, loop: Callable[[], Awaitable[None]]) -> None:
        self._tasks.append(asyncio.create_task(supervised(f"{self.target.name}: {what}", loop)))

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._tasks = []
        if self.pod_log:
            self.pod_log.close()

    def fit(self, scale: Scale) -> None:
        self._scale = scale
        self.history.scale = scale
        self.recording.scale = scale
        self._tell_probes()

    def place(self, pod: Pod, cluster: Cluster) -> None:
        """Says which pod it is, or what has become of that."""
        before = self.pod
        if self.pod_log is None:
            self.pod_log = PodLogSource(self._link, cluster, pod)
        self.pod_log.cluster = cluster
        self.pod_log.pod = pod
        for worker in pod.workers:
            if before is None or worker not in before.workers:
                self._reported(replace(worker.status, at=self.clock.now(), worker=f"{worker.namespace}/{worker.name}"))
        if before is None or pod._replace(workers=()) != before._replace(workers=()):
            self._tell_probes()
            if self._pod_failed:  # its address may be another pod's by now
                self.stop()
            self._reported(replace(pod.status, at=self.clock.now()))

    def _tell_probes(self) -> None:
        if self.probes:
            self.probes.scale = self._scale
            if self.pod and self.pod.connector:
                self.probes.prober.identity.setup.connector = self.pod.connector

    @property
    def _pod_failed(self) -> bool:
        return self.pod is not None and self.pod.status.trouble == "failed"

    def sweep(self, number: int) -> None:
        well = self.verdict.state is State.HEALTHY and "metrics" in self.assessment.witnesses
        delay = self._scale.sweep_delay(self.target.name, number, well=well)
        if self.probes and delay is not None:
            self.probes.sweep_at = self.clock.now() + delay

    def relearn(self) -> None:
        """Accept its present speed as usual, and forget any reason to hold canaries back."""
        now, known = self.clock.now(), self.assessment.baseline
        if self.probes:
            self.probes.canary.probe.begin_process()
            self.probes.canary.report_models(anew=True)
        self.observe(seen.Baseline(now, known.model, known.version, accepted=True))
        self.observe(seen.CanaryDeaths(now, 0))
        self.observe(seen.Tick(now))

    # Observations.

    def _reported(self, observation: seen.Observation) -> None:
        self.observed_at = self.clock.now()
        self.observe(observation)

    def observe(self, observation: seen.Observation) -> None:
        self.recording.add(observation, self.assessment)
        self._judge.observe(observation)
        self._outdated = not isinstance(observation, seen.News)
        if self._outdated:
            return
        old = self.assessment
        self.assessment = self._judge.assess(max(observation.at, old.at))
        self._note_changes(old)
        self.history.note(observation, self.assessment)
        if isinstance(observation, seen.Scrape):
            self._keep_page(observation.at)
        if self.pod_log and not self.log:
            self.pod_log.run(self.assessment)
        self.on_assessment(self)

    def _current(self) -> Assessment:
        now = self.clock.now()
        if self._outdated or now - self.assessment.at > FRESH:
            return self._judge.assess(now)
        return self.assessment

    def _note_changes(self, old: Assessment) -> None:
        latest, new, name = self.assessment, self.verdict, self.target.name
        if new.state is not old.verdict.state or not self.history.spans_kept:
            self.since = self.clock.to_wall(latest.at if new.onset is None else new.onset)
            level = logging.INFO if new.state.badness < State.SATURATED.badness else logging.WARNING
            extra = {"target": name, "state": new.state.value, "reason": new.reason}
            log.log(level, "%s is %s (%s). %s", name, new.state, new.reason, new.summary, extra=extra)
        if self.probes:
            signs = (latest.balanced, latest.passive, self.probes.prober.identity.misnamed)
            if signs != self._logged_warnings:
                self._logged_warnings = signs
                for warning in self.warnings if any(signs) else ():
                    log.warning("%s: %s", name, warning)

    def _keep_page(self, now: float) -> None:
        if self.probes and (page := self.probes.prober.scraper.take_page()):
            scale = Scale(0) if self.verdict.state is State.STALLED else self._scale  # a hang's page is kept whole
            self.last_page.offer(page, now, self.probes.prober.identity.profile.kind, scale)

    # What is known of it.

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict

    @property
    def model(self) -> str:
        """The one that it is a replica of. A gateway has none."""
        if self.assessment.server.gateway:
            return ""
        if self.target.model in self.adapters:
            return _model_name(self.target.model)
        return self.assessment.baseline.model or (_model_name(self.listed[0]) if self.listed else "")

    @property
    def listed(self) -> list[str]:
        return self.probes.prober.models.names if self.probes else []

    @property
    def adapters(self) -> frozenset[str]:
        return self.probes.prober.models.adapters if self.probes else frozenset()

    @property
    def role(self) -> str:
        """Each role in a group is counted by itself."""
        if self.assessment.server.gateway:
            return "gateway"
        said = self.probes.prober.identity.setup.role if self.probes else ""
        return said if said in policy.ROLES else ""

    @property
    def server(self) -> str | None:
        """None until it has answered."""
        return self.probes.prober.identity.profile.kind if self.probes and self.assessment.served else None

    @property
    def pod(self) -> Pod | None:
        return self.pod_log.pod if self.pod_log else None

    @property
    def workload(self) -> str:
        return self.pod.workload if self.pod else ""

    @property
    def release(self) -> str:
        """What a rollout changes. Empty while that is not known."""
        if self.pod and self.pod.revision:
            return f"revision {self.pod.revision}"
        return self.assessment.version

    @property
    def said(self) -> dict[str, Testimony]:
        """What each probe last got."""
        return self.probes.prober.client.said if self.probes else {}

    @property
    def gap(self) -> float:
        """The longest time between two readings in a row."""
        return 2 * self.target.interval + 4 if self.target.url else 25

    def plot(self, since: float, first: str = "") -> Plot:
        """From that time on the wall clock, for the ranks that are worst off."""
        ranks = sorted(self.assessment.ranks, key=lambda rank: (rank.name != first, -rank.verdict.state.badness))
        epoch = self.clock.to_wall(0)
        return Plot.of(self.history, [rank.name for rank in ranks], since - epoch, self.clock.now(), epoch, self.gap)

    # Its evidence.

    async def gathered(self) -> None:
        """Wait a little for what is being fetched."""
        if self.probes and self.probes.process and self.verdict.state.failing:
            await self.probes.process.refresh_stacks()
        if self.pod_log:
            await self.pod_log.settled()

    @property
    def stacks(self) -> str:
        return self.probes.process.stacks if self.probes and self.probes.process else ""

    @property
    def log_tail(self) -> list[str]:
        reader = self.log or self.pod_log
        return reader.tail if reader else []

    # What its sources say of themselves.

    def _statuses(self) -> list[Status]:
        sources: list[Source | None] = [self.log, self.pod_log, *(self.probes.sources if self.probes else ())]
        return [source.status(self.assessment) for source in sources if source]

    @property
    def witnesses(self) -> list[str]:
        others = (name for status in self._statuses() for name in status.witnesses)
        return list(dict.fromkeys([*self.assessment.witnesses, *others]))

    @property
    def warnings(self) -> list[str]:
        return [text for status in self._statuses() for text in status.warnings if text]

    @property
    def learning(self) -> bool:
        """Whether a slowdown could not be seen at its present load."""
        return any(rank.speed and rank.slowdown is None for rank in self.assessment.ranks)

    @property
    def hint(self) -> str:
        """How to gain the most useful witness that it lacks."""
        if hint := next((status.hint for status in self._statuses() if status.hint), ""):
            return hint
        if self.assessment.server.gateway or (self.assessment.passive and "metrics" not in self.witnesses):
            return ""
        if self.target.process == "auto" and not (self.probes and self.probes.process):
            return "Run it beside the server to page sooner and name the stuck frame."
        if "log" not in self.witnesses and not self.pod:
            return "Set log_file to get a crash's cause."
        return "" if self.target.gpu_metrics_url else "Set gpu_metrics_url to get a GPU's faults as causes."

    def to_json(self) -> dict[str, Any]:
        def fields(verdict: Verdict) -> dict[str, Any]:
            return {"state": verdict.state.value, "reason": verdict.reason, "summary": verdict.summary}

        ranks = self.assessment.ranks
        asked = self.assessment.models.models if self.assessment.models else {}
        return {
            "name": self.target.name,
            "url": self.target.url,
            **fields(self.verdict),
            "since": rfc3339(self.since),
            "labels": self.target.labels,
            "server": self.server,
            "version": self.assessment.version or None,
            "witnesses": self.witnesses,
            "hint": self.hint or None,
            "warnings": self.warnings,
            "models": [{"name": _model_name(name), "state": model.state.value} for name, model in asked.items()],
            "engines": [{"engine": r.name, **fields(r.verdict), "numbers": dict(r.verdict.numbers)} for r in ranks],
        }
