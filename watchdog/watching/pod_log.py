"""Reads a pod's log through the API server when it is in trouble, and diagnoses it as a `log_file` would be."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from ..discovery import DiscoveryError, KubernetesSource, Pod, PodApi, Refused
from ..logs import Catalogue, read_excerpt
from ..observations import LogCause
from ..threads import in_background

AT_ONCE = 4


class PodLog:
    def __init__(self, source: KubernetesSource, catalogue: Callable[[], Catalogue], turn: asyncio.Semaphore) -> None:
        self.source, self._catalogue, self._turn = source, catalogue, turn
        self.tail: list[str] = []
        self.problem = ""

    async def read(self, pod: Pod, now: Callable[[], float], *, crashed: bool) -> LogCause | None:
        previous = crashed and pod.status.trouble in ("", "crash_loop") and pod.status.exit_code is not None
        try:
            async with self._turn, aclosing(PodApi(self.source.settings)) as api:
                data = await api.log(pod.namespace, pod.name, pod.container, previous=previous)
                cause, self.tail = await in_background(lambda: read_excerpt(data, self._catalogue(), now()))
        except DiscoveryError as error:
            denied = isinstance(error, Refused) and error.status == 403
            self.problem = (
                "Its log cannot be read, so a page may lack the cause: allow the account to get pods/log."
                if denied
                else f"Its log could not be read: {error}"
            )
            return None
        self.problem = ""
        return cause
