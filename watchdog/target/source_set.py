"""The sources of one target: its probes, its log file and its pod. This starts and stops them."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial

from ..config import Target
from ..deployments import Way
from ..detection import Assessment, State
from ..discovery import Pod
from ..logs import Catalogue
from ..probes import Connections
from ..threads import supervised
from .probe_loop import ProbeLoop
from .scale import Scale
from .sources.base import Link, Source, Status
from .sources.log import LogSource
from .sources.pod_log import Cluster, PodLogSource


class SourceSet:
    def __init__(self, link: Link) -> None:
        self.probes: ProbeLoop | None = None
        self.log: LogSource | None = None
        self.pod_log: PodLogSource | None = None
        self.may_flicker = False  # the discovery source that lists the target can drop it by mistake
        self._link = link
        self._tasks: list[asyncio.Task[None]] = []
        self._scale = Scale()
        self.ways: Mapping[str, Way] | None = {}

    def start(self, target: Target, connections: Connections, catalogue: Callable[[], Catalogue], delay: float) -> None:
        self.stop()
        if target.url and not self._pod_failed:
            self.probes = ProbeLoop(target, connections, self._link)
            self._tell_probes()
            self._keep_running("probing", partial(self.probes.run, delay))
        self.log = None
        if target.log_file:
            self.log = LogSource(self._link, target.log_file, catalogue, has_url=bool(target.url))
            self._keep_running("reading its log", self.log.follow)

    def _keep_running(self, what: str, loop: Callable[[], Awaitable[None]]) -> None:
        self._tasks.append(asyncio.create_task(supervised(f"{self._link.name}: {what}", loop)))

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._tasks = []
        if self.pod_log:
            self.pod_log.close()

    def fit(self, scale: Scale) -> None:
        self._scale = scale
        self._tell_probes()

    def set_ways(self, ways: Mapping[str, Way] | None) -> None:
        """Say how a gateway's canaries reach its watched engines. None holds them back until that is known."""
        self.ways = ways
        self._tell_probes()

    def sweep(self, number: int, latest: Assessment) -> None:
        well = latest.verdict.state is State.HEALTHY and "metrics" in latest.witnesses
        delay = self._scale.sweep_delay(self._link.name, number, well=well)
        if self.probes and delay is not None:
            self.probes.sweep_at = self._link.clock.now() + delay

    def follow_up(self, latest: Assessment) -> None:
        """Fetch the pod's log if the verdict calls for that."""
        if self.pod_log and not self.log:
            self.pod_log.run(latest)

    def allow_canaries(self) -> None:
        if self.probes:
            self.probes.canary.probe.begin_process()
            self.probes.canary.report_models(anew=True)

    def statuses(self, latest: Assessment) -> list[Status]:
        sources: list[Source | None] = [self.log, self.pod_log, *(self.probes.sources if self.probes else ())]
        return [source.status(latest) for source in sources if source]

    # The pod.

    @property
    def pod(self) -> Pod | None:
        return self.pod_log.pod if self.pod_log else None

    def update_pod(self, pod: Pod, cluster: Cluster) -> None:
        """Update the target's pod, and report its status and its workers' if they have changed."""
        before, now = self.pod, self._link.clock.now()
        if self.pod_log is None:
            self.pod_log = PodLogSource(self._link, cluster, pod)
        self.pod_log.cluster = cluster
        self.pod_log.pod = pod
        for worker in pod.workers:
            if before is None or worker not in before.workers:
                self._link.report(replace(worker.status, at=now, worker=f"{worker.namespace}/{worker.name}"))
        if before is None or pod._replace(workers=()) != before._replace(workers=()):
            self._tell_probes()
            if self._pod_failed:  # its address may be another pod's by now
                self.stop()
            self._link.report(replace(pod.status, at=now))

    def _tell_probes(self) -> None:
        if self.probes:
            self.probes.scale = self._scale
            self.probes.prober.identity.ways = self.ways
            if self.pod and self.pod.connector:
                self.probes.prober.identity.setup.connector = self.pod.connector

    @property
    def _pod_failed(self) -> bool:
        return self.pod is not None and self.pod.status.trouble == "failed"

    # Evidence.

    async def gather_evidence(self) -> None:
        """Take fresh stacks, and wait a little for a pod's log that is being fetched."""
        if self.probes and self.probes.process and self._link.assess().verdict.state.failing:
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
