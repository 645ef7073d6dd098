"""Reads a pod's log through the API server when it is in trouble, and diagnoses it as a `log_file` would be."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from typing import NamedTuple

from ...detection import Assessment
from ...discovery import DiscoveryError, KubernetesSource, Pod, PodApi, Refused
from ...logs import Catalogue, read_excerpt
from ...threads import in_background
from .base import Link, Source, Status

AT_ONCE = 4
DENIED = "The pod's log cannot be read, so a page may lack the cause: allow the account to get pods/log."


class Cluster(NamedTuple):
    """What the pods of one discovery block share."""

    source: KubernetesSource
    catalogue: Callable[[], Catalogue]
    turn: asyncio.Semaphore


class PodLogSource(Source):
    def __init__(self, link: Link, cluster: Cluster, pod: Pod) -> None:
        self._link = link
        self.cluster = cluster
        self.pod = pod
        self.tail: list[str] = []
        self._problem = ""
        self._read_for: object = None
        self._reads: tuple[asyncio.Task[bool], ...] = ()

    def run(self, latest: Assessment) -> None:
        """Once for each failure of each container."""
        state, status = latest.verdict.state, self.pod.status
        workers = (pod for pod in self.pod.workers if f"{pod.namespace}/{pod.name}" == latest.failed_worker)
        worker = next(workers, None)
        failure = (state, status.restarts, status.trouble, worker and worker.status) if state.failing else None
        if failure and failure != self._read_for:
            crashed = "pod_restarts" in latest.verdict.numbers
            read = asyncio.create_task(self._link.guarded(lambda: self._read_first_to_fail(worker, crashed=crashed)))
            self._reads = (*(task for task in self._reads if not task.done()), read)
        self._read_for = failure

    def status(self, latest: Assessment) -> Status:
        return Status(("pod",) if self._problem else ("log", "pod"), (self._problem, self.pod.problem))

    def close(self) -> None:
        for task in self._reads:
            task.cancel()

    async def settled(self) -> None:
        if self._reads:
            await asyncio.wait(self._reads, timeout=5)

    async def _read_first_to_fail(self, worker: Pod | None, *, crashed: bool) -> None:
        """A leader's log shows only that it lost its worker."""
        if not (worker and await self._read(worker, crashed=True)):
            await self._read(self.pod, crashed=crashed)

    async def _read(self, pod: Pod, *, crashed: bool) -> bool:
        """Returns whether it found a cause."""
        cluster, now = self.cluster, self._link.clock.now
        previous = crashed and pod.status.trouble in ("", "crash_loop") and pod.status.exit_code is not None
        try:
            async with cluster.turn, aclosing(PodApi(cluster.source.settings)) as api:
                data = await api.log(pod.namespace, pod.name, pod.container, previous=previous)
                cause, self.tail = await in_background(
                    lambda: read_excerpt(data, cluster.catalogue(), now(), crashed=crashed)
                )
        except DiscoveryError as error:
            denied = isinstance(error, Refused) and error.status == 403
            self._problem = DENIED if denied else f"The pod's log could not be read: {error}"
            return False
        self._problem = ""
        if cause:
            self._link.report(replace(cause, at=now()))
        return cause is not None
