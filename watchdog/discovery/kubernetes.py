"""Targets from the pods that match a label selector."""

import asyncio
import re
from contextlib import aclosing
from typing import Any

from ..config import Target
from ..config.discovery import KubernetesDiscovery
from .cluster import ExpiredError, PodApi, events, refusal
from .pods import Pod, read_pod, serving_container
from .source import DiscoveryError, Source
from .template import Template, join_address

_RECONNECT_AFTER = 2
FAILED_STAY = 300  # an evicted pod can lie about for days, or be gone in a second


class KubernetesSource(Source):
    def __init__(self, settings: KubernetesDiscovery) -> None:
        super().__init__(f"pods with {settings.selector}", _RECONNECT_AFTER)
        self.settings = settings
        self.pods: dict[str, Pod] = {}
        self.pending: dict[str, str] = {}  # the workload of each pod that has no address yet
        self._template = Template(settings)
        self._targets: dict[str, Target] = {}
        self._failed_at: dict[str, float] = {}
        self._version = ""
        self.listed = 0  # the number of the last listing that was read to its end
        self._begun = 0
        self._wanted = 0
        self._watching: asyncio.Timeout | None = None

    def list_again(self) -> int:
        """Ask for a listing that begins after now, since a watch can be stale. Returns its number."""
        self._wanted = self._begun + 1
        if self._watching and not self._watching.expired():
            self._watching.reschedule(0)
        return self._wanted

    async def _look(self) -> None:
        for name in [name for name in self._failed_at if not self._lingers(name)]:
            self._drop(name)
        async with aclosing(PodApi(self.settings)) as api:
            try:
                if not self._version or self._wanted > self.listed:
                    await self._list(api)
                await self._watch_until_doubted(api)
            except ExpiredError:
                self._version = ""
                await self._list(api)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                self._version = ""
                raise DiscoveryError(f"the API server's reply is malformed ({type(error).__name__}: {error})") from None

    async def _list(self, api: PodApi) -> None:
        self._begun += 1
        unseen, after = self._targets.keys() | self.pending.keys(), ""
        while True:
            page = await api.page(after)
            for pod in page["items"] or ():
                unseen.discard(self._take(pod))
            if not (after := page["metadata"].get("continue")):
                break
        for name in [name for name in unseen if not self._lingers(name)]:
            self._drop(name)
        self._version = page["metadata"]["resourceVersion"]
        self._found(self._targets.values())
        self._pods_changed()
        self.listed = self._begun

    async def _watch_until_doubted(self, api: PodApi) -> None:
        if self._wanted > self.listed:
            return
        watching = asyncio.timeout(None)
        try:
            async with watching:
                self._watching = watching
                await self._watch(api)
        except TimeoutError:
            if not watching.expired():
                raise
        finally:
            self._watching = None

    async def _watch(self, api: PodApi) -> None:
        async with api.watch(self._version) as response:
            self._found(self._targets.values())
            async for event in events(response):
                self._apply(event["type"], event["object"])

    def _apply(self, kind: str, subject: Any) -> None:
        if kind == "ERROR":
            self._version = ""
            raise refusal(subject.get("code"), subject.get("message"))
        self._version = subject["metadata"]["resourceVersion"]
        if kind == "BOOKMARK":
            return
        name = _name(subject)
        target, pod = self._targets.get(name), self.pods.get(name)
        self._take(subject, deleted=kind == "DELETED")
        if self._targets.get(name) is not target:
            self._found(self._targets.values())
        if self.pods.get(name) != pod:
            self._pods_changed()

    def _take(self, subject: Any, *, deleted: bool = False) -> str:
        """Readiness is ignored, since a hung engine's pod is the first to lose it."""
        name, about, status = _name(subject), subject["metadata"], subject.get("status", {})
        container, port = serving_container(subject, self.settings.port)
        pod, known = read_pod(subject, container, self.settings.defaults.startup_limit), self.pods.get(name)
        leaving = deleted or about.get("deletionTimestamp") or status.get("phase") in ("Succeeded", "Failed")
        self.pending.pop(name, None)
        if pod.status.trouble == "failed" and known and known.uid == pod.uid:
            self.pods[name] = pod
            self._failed_at.setdefault(name, asyncio.get_running_loop().time())
        elif leaving or not status.get("podIP") or port is None:
            if not self._lingers(name):
                self._drop(name)
            if not leaving and port:
                self.pending[name] = pod.workload
        else:
            own = about.get("labels", {})
            labels = {re.sub(r"\W", "_", key): own[key] for key in self.settings.pod_labels if key in own}
            labels |= {"namespace": pod.namespace, "pod": pod.name}
            target = self._template.target(join_address(status["podIP"], port), labels, name)
            self._targets[name] = self._targets[name] if self._targets.get(name) == target else target
            self.pods[name] = pod
            self._failed_at.pop(name, None)
        return name

    def _lingers(self, name: str) -> bool:
        return name in self._failed_at and asyncio.get_running_loop().time() - self._failed_at[name] < FAILED_STAY

    def _drop(self, name: str) -> None:
        for table in (self._targets, self.pods, self.pending, self._failed_at):
            table.pop(name, None)


def _name(pod: Any) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
