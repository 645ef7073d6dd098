"""Targets from the pods that match a label selector."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import replace
from itertools import chain
from typing import Any

from ..config import Target
from ..config.discovery import KubernetesDiscovery
from .cluster import ExpiredError, PodApi, events, refusal
from .pod_spec import annotations_of, leader_of, may_hide_its_flags, rank_ports, role, serving_container
from .pods import Pod, read_pod
from .port_trials import PortTrials
from .source import DiscoveryError, Source
from .template import Template, join_address

_RECONNECT_AFTER = 2
CATCH_UP = 0.5
FAILED_STAY = 300  # an evicted pod can lie about for days, or be gone in a second


class KubernetesSource(Source):
    may_flicker = False

    def __init__(self, settings: KubernetesDiscovery) -> None:
        super().__init__(f"pods with {settings.selector}", _RECONNECT_AFTER)
        self.settings = settings
        self.pods: dict[str, Pod] = {}
        self.pending: dict[str, str] = {}  # the workload of each pod that has no address yet
        self._template = Template(settings)
        self._targets: dict[str, list[Target]] = {}  # by pod
        self._port_trials = PortTrials(self._update)
        self._workers: defaultdict[str, dict[str, Pod]] = defaultdict(dict)  # by their leader's name, and their own
        self._failed_at: dict[str, float] = {}
        self._version = ""
        self.listed = 0  # the number of the last listing that was read to its end
        self._begun = 0
        self._wanted = 0
        self._watching: asyncio.Timeout | None = None

    def pod_of(self, target: str) -> Pod | None:
        return self.pods.get(target.partition(":")[0])

    def list_again(self) -> int:
        """Ask for a listing that begins after now, since a watch can be stale. Returns its number."""
        self._wanted = self._begun + 1
        if self._watching and not self._watching.expired():
            self._watching.reschedule(0)
        return self._wanted

    async def run(self, changed: Callable[[], None], pods_changed: Callable[[], None] = lambda: None) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._port_trials.run())
            await super().run(changed, pods_changed)

    async def _look(self) -> None:
        for name in [name for name in self._failed_at if not self._lingers(name)]:
            self._drop(name)
        async with aclosing(self._api()) as api:
            try:
                if self._version and self._wanted > self.listed:
                    # A listing would not show a pod that has failed and been deleted meanwhile.
                    await self._watch_for(api, CATCH_UP)
                if not self._version or self._wanted > self.listed:
                    await self._list(api)
                if self._wanted <= self.listed:
                    await self._watch_for(api, None)
            except ExpiredError:
                self._version = ""
                await self._list(api)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                self._version = ""
                raise DiscoveryError(f"the API server's reply is malformed ({type(error).__name__}: {error})") from None

    def _api(self) -> PodApi:
        return PodApi(self.settings, {"labelSelector": self.settings.selector})

    def _publish(self) -> None:
        self._found(chain.from_iterable(self._targets.values()))

    async def _list(self, api: PodApi) -> None:
        self._begun += 1
        unseen = self._targets.keys() | self.pending.keys()
        after = ""
        self._workers.clear()
        self._port_trials.untried.clear()
        while True:
            page = await api.page(after)
            for pod in page["items"] or ():
                unseen.discard(self._take(pod))
            if not (after := page["metadata"].get("continue")):
                break
        for name in [name for name in unseen if not self._lingers(name)]:
            self._drop(name)
        for name in self.pods:
            self._attach_workers(name)
        self._version = page["metadata"]["resourceVersion"]
        self._publish()
        self._pods_changed()
        self.listed = self._begun

    async def _watch_for(self, api: PodApi, seconds: float | None) -> None:
        """Watch the pods for so many seconds, or without `seconds`, until `list_again` is set."""
        watching = asyncio.timeout(seconds)
        try:
            async with watching:
                self._watching = None if seconds else watching
                await self._watch(api)
        except TimeoutError:
            if not watching.expired():
                raise
        finally:
            self._watching = None

    async def _watch(self, api: PodApi) -> None:
        async with api.watch(self._version) as response:
            self._publish()
            async for event in events(response):
                self._apply(event["type"], event["object"])

    def _apply(self, kind: str, subject: Any) -> None:
        if kind == "ERROR":
            self._version = ""
            raise refusal(subject.get("code"), subject.get("message"))
        self._version = subject["metadata"]["resourceVersion"]
        if kind != "BOOKMARK":
            self._update(subject, deleted=kind == "DELETED")

    def _update(self, subject: Any, *, deleted: bool = False) -> None:
        name = self._leader_of(subject) or _name(subject)
        targets, pod = self._targets.get(name), self.pods.get(name)
        self._take(subject, deleted=deleted)
        self._attach_workers(name)
        if self._targets.get(name) is not targets:
            self._publish()
        if self.pods.get(name) != pod:
            self._pods_changed()

    def _leader_of(self, subject: Any) -> str | None:
        if subject["metadata"].get("uid") in self._port_trials.listening:
            return None
        return leader_of(subject, serving_container(subject, self.settings.port)[0])

    def _take(self, subject: Any, *, deleted: bool = False) -> str:
        """Readiness is ignored, since a hung engine's pod is the first to lose it."""
        name, status = _name(subject), subject.get("status", {})
        container, port = serving_container(subject, self.settings.port)
        pod = read_pod(subject, container, self.settings.defaults.startup_limit)
        leader = self._leader_of(subject)
        self._port_trials.note(subject, port if leader and may_hide_its_flags(subject, container) else None, deleted)
        if leader:
            self._take_worker(leader, pod, deleted=deleted)
            return name
        known = self.pods.get(name)
        ended = status.get("phase") in ("Succeeded", "Failed")
        leaving = deleted or ended or pod.leaving or annotations_of(subject).ignore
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
            addresses = [join_address(status["podIP"], each) for each in rank_ports(subject, container, port)]
            self._keep(subject, pod, addresses, name)
            self._failed_at.pop(name, None)
        return name

    def _keep(self, subject: Any, pod: Pod, addresses: list[str], name: str) -> None:
        """The first address has the name, and any other has its port added to that."""
        labels, canary = self._labels(subject, pod), annotations_of(subject).canary
        names = [name, *(f"{name}:{address.rpartition(':')[2]}" for address in addresses[1:])]
        targets = [self._template.target(address, labels, each) for address, each in zip(addresses, names, strict=True)]
        if canary is not None:
            targets = [target.model_copy(update={"canary": canary}) for target in targets]
        if self._targets.get(_name(subject)) != targets:
            self._targets[_name(subject)] = targets
        self.pods[_name(subject)] = pod

    def _labels(self, subject: Any, pod: Pod) -> dict[str, str]:
        own = subject["metadata"].get("labels") or {}
        copied = {re.sub(r"\W", "_", key): own[key] for key in self.settings.pod_labels if key in own}
        found = {"role": role(subject), "workload": pod.workload.rpartition("/")[2]}
        unset = {name: value for name, value in found.items() if name not in self.settings.defaults.labels}
        return unset | copied | {"namespace": pod.namespace, "pod": pod.name}

    def _take_worker(self, leader: str, pod: Pod, *, deleted: bool) -> None:
        if deleted and leader not in self.pods:
            self._workers.pop(leader, None)
        elif deleted and not pod.status.trouble:
            gone = replace(pod.status, trouble="exited", reason="its pod was deleted", exit_code=None)
            self._workers[leader][pod.name] = pod._replace(status=gone)
        else:
            self._workers[leader][pod.name] = pod

    def _attach_workers(self, name: str) -> None:
        if name in self.pods and name in self._workers:
            self.pods[name] = self.pods[name]._replace(workers=tuple(self._workers[name].values()))

    def _lingers(self, name: str) -> bool:
        return name in self._failed_at and asyncio.get_running_loop().time() - self._failed_at[name] < FAILED_STAY

    def _drop(self, name: str) -> None:
        for table in (self._targets, self.pods, self.pending, self._failed_at):
            table.pop(name, None)


def _name(pod: Any) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"
