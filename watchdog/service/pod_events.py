"""Tells Kubernetes what the watchdog has found in a pod, or done to it."""

import logging
import time
from contextlib import aclosing

from ..discovery import DiscoveryError, KubernetesSource, Pod, PodApi

log = logging.getLogger(__name__)


async def add_event(source: KubernetesSource, pod: Pod, reason: str, incident: str) -> None:
    """Many may read Events, so the message quotes nothing of the server's."""
    words = {"EngineHung": "The engine makes no progress", "HungEngineEvicted": "The watchdog has evicted the pod"}
    try:
        async with aclosing(PodApi(source.settings)) as api:
            await api.add_event(pod, reason, f"{words[reason]}. See the watchdog's incident {incident}.", time.time())
    except DiscoveryError as error:
        log.warning("No Event was added to the pod %s/%s: %s", pod.namespace, pod.name, error)
