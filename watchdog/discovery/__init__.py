"""Finds targets in files, DNS and Kubernetes, and spreads them over shards."""

from ..config.discovery import AnyDiscovery, DnsDiscovery, FileDiscovery, OwnPod
from .cluster import PodApi
from .dns import DnsSource
from .files import FileSource
from .kubernetes import KubernetesSource
from .lease import Lease
from .own_pod import OwnPodSource
from .pods import Pod
from .shard import owns
from .source import DiscoveryError, Refused, Source

__all__ = ["DiscoveryError", "KubernetesSource", "Lease", "Pod", "PodApi", "Refused", "Source", "make_source", "owns"]


def make_source(settings: AnyDiscovery) -> Source:
    if isinstance(settings, FileDiscovery):
        return FileSource(settings)
    if isinstance(settings, DnsDiscovery):
        return DnsSource(settings)
    return OwnPodSource(settings) if isinstance(settings, OwnPod) else KubernetesSource(settings)
