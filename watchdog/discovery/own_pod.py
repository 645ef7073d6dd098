"""A sidecar's own pod, whose status tells of crashes that happen before vLLM opens its port.

The server is watched whether or not the API server answers.
"""

import asyncio
from collections.abc import Callable
from typing import Any

from ..config.discovery import OwnPod
from ..config.target import DEFAULT_URL
from .cluster import PodApi
from .kubernetes import KubernetesSource
from .pod_spec import USUAL_PORT, rank_ports, serving_container
from .pods import Pod, read_pod

PATIENCE = 3  # with the API server, before the server is watched without the pod's status


class OwnPodSource(KubernetesSource):
    def __init__(self, settings: OwnPod) -> None:
        super().__init__(settings)
        self.description = "the watchdog's own pod"
        self._name = f"{settings.namespace}/{settings.selector}"
        self._given = settings.defaults
        labels = {"namespace": settings.namespace or "", "pod": settings.selector}
        self._targets[self._name] = [self._template.target(self._given.url or DEFAULT_URL, labels, self._given.name)]

    def pod_of(self, target: str) -> Pod | None:
        is_own = any(each.name == target for each in self._targets[self._name])
        return self.pods.get(self._name) if is_own else None

    async def run(self, changed: Callable[[], None], pods_changed: Callable[[], None] = lambda: None) -> None:
        without_api = asyncio.get_running_loop().call_later(PATIENCE, self._go_without)
        try:
            await super().run(changed, pods_changed)
        finally:
            without_api.cancel()

    def _go_without(self) -> None:
        if self.targets is None:
            self._found(self._targets[self._name], all_well=False)

    def _failed(self, error: Exception) -> None:
        super()._failed(error)
        self._go_without()

    def _api(self) -> PodApi:
        return PodApi(self.settings, {"fieldSelector": f"metadata.name={self.settings.selector}"})

    def _leader_of(self, subject: Any) -> None:
        return None

    def _take(self, subject: Any, *, deleted: bool = False) -> str:
        container, port = serving_container(subject, None)
        pod = read_pod(subject, container, self._given.startup_limit)
        addresses = [self._given.url or DEFAULT_URL]
        if addresses == [DEFAULT_URL]:
            addresses = [f"127.0.0.1:{each}" for each in rank_ports(subject, container, port or USUAL_PORT)]
        self._keep(subject, pod._replace(leaving=pod.leaving or deleted), addresses, self._given.name)
        return self._name

    def _drop(self, name: str) -> None:
        """The sidecar watches for as long as it runs."""
