"""One target: its probes and log, its judge, and the latest assessment."""

import asyncio
import logging
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import observations as seen
from ..clock import Clock
from ..config import Target
from ..detection import Assessment, Judge, State, Verdict
from ..discovery import Pod
from ..logs import Catalogue, LogFollower
from ..probes import Connections
from ..redact import clean
from ..text import rfc3339
from ..threads import in_background, supervised
from .history import History
from .last_page import LastPage
from .patrol import Patrol
from .plot import Plot
from .pod_log import PodLog
from .recording import Recording

FRESH = 0.05
SMALL_FLEET, BATCH = 20, 0.1  # a larger one wakes every so many seconds, which takes less CPU than for each target
LARGE_FLEET = 100  # among more targets, each keeps less of its past
BALANCER_WARNING = (
    "Its counters jump back and forth, so the URL looks like a load balancer over several engines. "
    "Only test requests are used; watch each engine by its own address."
)
log = logging.getLogger(__name__)


class Watch:
    def __init__(self, target: Target, clock: Clock) -> None:
        self.target, self.clock = target, clock
        self.created_at = clock.now()
        self._judge = Judge(self.created_at, http=bool(target.url))
        self.assessment = self._judge.assess(self.created_at)
        self.history, self.recording, self.last_page = History(), Recording(), LastPage()
        self.patrol: Patrol | None = None
        self.follower: LogFollower | None = None
        self.pod: Pod | None = None
        self.pod_log: PodLog | None = None
        self.recovering = False  # it has an incident, and has worked since
        self.on_assessment: Callable[[Watch], None] = lambda watch: None
        self.since = clock.wall()
        self.observed_at: float | None = None  # when a probe or the log last reported
        self._among = 1
        self._outdated, self._warned = False, ""
        self._log_read_for: object = None
        self._reading_log: asyncio.Task[None] | None = None
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict

    @property
    def model(self) -> str:
        listed = self.patrol.prober.models if self.patrol else []
        return self.assessment.baseline.model or (clean(listed[0], 200) if listed else "")

    @property
    def server(self) -> str | None:
        """None until it has answered."""
        return self.patrol.prober.profile.kind if self.patrol and self.assessment.served else None

    @property
    def workload(self) -> str:
        return self.pod.workload if self.pod else ""

    @property
    def log_tail(self) -> list[str]:
        reader = self.follower or self.pod_log
        return reader.tail if reader else []

    @property
    def gap(self) -> float:
        """The longest time between two readings in a row."""
        return 2 * self.target.interval + 4 if self.target.url else 25

    def plot(self, since: float, first: str = "") -> Plot:
        """From that time on the wall clock, for the ranks that are worst off."""
        ranks = sorted(self.assessment.ranks, key=lambda rank: (rank.name != first, -rank.verdict.state.badness))
        epoch = self.clock.to_wall(0)
        return Plot.of(self.history, [rank.name for rank in ranks], since - epoch, self.clock.now(), epoch, self.gap)

    def share_with(self, targets: int) -> None:
        """Says how many targets the watchdog has, this one included."""
        self._among = targets
        self.history.sparing = self.recording.sparing = targets > LARGE_FLEET
        if self.patrol:
            self.patrol.grid = BATCH if targets > SMALL_FLEET else 0

    def place(self, pod: Pod) -> None:
        self.pod = pod
        if pod.status.trouble == "failed":  # its address may be another pod's by now
            self.stop()
        self._probed(replace(pod.status, at=self.clock.now()))

    def _read_pod_log(self) -> None:
        """Once for each failure of each container."""
        pod, reader, state = self.pod, self.pod_log, self.verdict.state
        failure = (state, pod.status.restarts, pod.status.trouble) if pod and state.critical else None
        if pod and reader and failure and failure != self._log_read_for and not self.follower:

            async def read() -> None:
                if cause := await reader.read(pod, self.clock.now, crashed="pod_restarts" in self.verdict.numbers):
                    self.observe(replace(cause, at=self.clock.now()))

            self._reading_log = asyncio.create_task(read())
            self._tasks = [*(task for task in self._tasks if not task.done()), self._reading_log]
        self._log_read_for = failure

    async def gathered(self) -> None:
        """Wait a little for what is being fetched for the evidence."""
        inspector = self.patrol and self.patrol.inspector
        if inspector and self.verdict.state.critical and self.clock.now() - inspector.stacks_at > 5:
            with suppress(TimeoutError):
                await asyncio.wait_for(inspector.take_stacks(), 10)
        if self._reading_log:
            await asyncio.wait([self._reading_log], timeout=5)

    @property
    def stacks(self) -> str:
        inspector = self.patrol and self.patrol.inspector
        return inspector.stacks_text if inspector and self.clock.now() - inspector.stacks_at < 60 else ""

    @property
    def witnesses(self) -> list[str]:
        inspector, gpus = self.patrol and self.patrol.inspector, self.patrol and self.patrol.gpus
        others = {
            "log": any(reader and not reader.problem for reader in (self.follower, self.pod_log)),
            "pod": self.pod,
            "process": inspector and inspector.family,
            "stacks": inspector and inspector.has_stacks and not inspector.stack_problem,
            "gpu": gpus and gpus.works,
        }
        return [*self.assessment.witnesses, *(name for name, works in others.items() if works)]

    @property
    def hint(self) -> str:
        """How to gain the most useful witness that it lacks."""
        has, inspector = self.witnesses, self.patrol and self.patrol.inspector
        if "metrics" not in has and self.target.url and self.assessment.answers and self.assessment.served:
            return self.patrol.prober.profile.without_metrics if self.patrol else ""
        if inspector and inspector.hint and (self.assessment.server.is_vllm or self.server == "llama.cpp"):
            return inspector.hint
        missing = {
            "Run it beside the server to page sooner and name the stuck frame.": not inspector
            and self.target.process == "auto",
            "Set log_file to get a crash's cause.": "log" not in has and not self.pod,
            "Set gpu_metrics_url to get a GPU's faults as causes.": not self.target.gpu_metrics_url,
        }
        return next((text for text, lacks in missing.items() if lacks), "")

    def start(self, connections: Connections, catalogue: Callable[[], Catalogue], delay: float = 0) -> None:
        """Begin probing, or begin again with changed settings. What the judge knows is kept."""
        self.stop()
        expect = self.target.expect
        self.observe(seen.Configured(self.clock.now(), self.target.changed(), expect.max_tokens if expect else 0))
        if self.target.url and not (self.pod and self.pod.status.trouble == "failed"):
            self.patrol = Patrol(self.target, connections, self.clock, self._probed, self._current)
            self._keep_running("probing", partial(self.patrol.run, delay))
        self.follower = None
        if self.target.log_file:
            self._keep_running("reading its log", partial(self._follow, self.target.log_file, catalogue))

    def _keep_running(self, what: str, loop: Callable[[], Awaitable[None]]) -> None:
        self._tasks.append(asyncio.create_task(supervised(f"{self.target.name}: {what}", loop)))

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._tasks = []

    async def _follow(self, path: Path, catalogue: Callable[[], Catalogue]) -> None:
        """The file is touched only in other threads, since its mount may hang."""
        self.follower = follower = await in_background(lambda: LogFollower(path, catalogue()))
        problem = ""
        try:
            while True:
                for observation in await in_background(lambda: follower.poll(self.clock.now())):
                    if not (self.target.url and isinstance(observation, seen.Scrape | seen.Rest | seen.LogReady)):
                        self._probed(observation)
                if follower.problem and follower.problem != problem:
                    log.warning("%s: %s", self.target.name, follower.problem)
                problem = follower.problem
                if not self.target.url:
                    self._probed(seen.Tick(self.clock.now()))
                await asyncio.sleep(1)
        finally:
            threading.Thread(target=follower.close, daemon=True).start()

    def _probed(self, observation: seen.Observation) -> None:
        self.observed_at = self.clock.now()
        self.observe(observation)

    def observe(self, observation: seen.Observation) -> None:
        self.recording.add(observation, self.assessment)
        self._judge.observe(observation)
        self._outdated = not isinstance(observation, seen.News)
        if not self._outdated:
            old, self.assessment = self.assessment, self._judge.assess(max(observation.at, self.assessment.at))
            self._note_changes(old)
            self.history.note(observation, self.assessment)
            if isinstance(observation, seen.Scrape):
                self._keep_page(observation.at)
            self._read_pod_log()
            self.on_assessment(self)

    def _current(self) -> Assessment:
        now = self.clock.now()
        return self._judge.assess(now) if self._outdated or now - self.assessment.at > FRESH else self.assessment

    def _note_changes(self, old: Assessment) -> None:
        new, name = self.verdict, self.target.name
        if new.state is not old.verdict.state or not self.history.spans_kept:
            self.since = self.clock.wall()
            level = logging.INFO if new.state.badness < State.SATURATED.badness else logging.WARNING
            extra = {"target": name, "state": new.state.value, "reason": new.reason}
            log.log(level, "%s is %s (%s). %s", name, new.state, new.reason, new.summary, extra=extra)
        if self.patrol and self.patrol.prober.misnamed not in ("", self._warned):
            self._warned = self.patrol.prober.misnamed
            log.warning("%s: %s", name, self._warned)
        if self.assessment.balanced and not old.balanced:
            log.warning("%s: %s", name, BALANCER_WARNING)

    def _keep_page(self, now: float) -> None:
        if self.patrol and (prober := self.patrol.prober).page:
            among = 0 if self.verdict.state is State.STALLED else self._among
            self.last_page.offer(prober.page, now, prober.profile.kind, among=among, brief=among > LARGE_FLEET)
            prober.page = b""

    @property
    def warnings(self) -> list[str]:
        found = [
            BALANCER_WARNING if self.assessment.balanced else "",
            self.follower.problem if self.follower else "",
            self.pod_log.problem if self.pod_log else "",
            self.patrol.gpus.problem if self.patrol and self.patrol.gpus else "",
            self.patrol.prober.warning if self.patrol else "",
            self.patrol.prober.misnamed if self.patrol else "",
        ]
        return [text for text in found if text]

    def to_json(self) -> dict[str, Any]:
        def fields(verdict: Verdict) -> dict[str, Any]:
            return {"state": verdict.state.value, "reason": verdict.reason, "summary": verdict.summary}

        ranks = self.assessment.ranks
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
            "engines": [{"engine": r.name, **fields(r.verdict), "numbers": dict(r.verdict.numbers)} for r in ranks],
        }
