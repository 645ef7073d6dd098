"""Where a gateway sends its requests, and how a canary through it reaches only watched engines."""

from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_PRIVATE_DOMAINS = (".svc", ".local", ".internal")


class Deployment(NamedTuple):
    """One place to which a gateway routes."""

    name: str  # that users ask for; empty for a router's worker, which gets every name as it is
    address: str  # empty for a provider's own
    is_private: bool  # no provider has such an address
    provider: str = ""  # as LiteLLM calls it
    model: str = ""  # that the gateway asks for there
    id: str = ""  # a name that reaches only this deployment
    route: str = ""  # for its kind of request, if the gateway knows that
    fallbacks: str = ""  # the names that take its requests when it fails


class Way(NamedTuple):
    """How to ask a gateway for one model."""

    route: str = ""  # empty where the kind of request is not known
    aliases: tuple[str, ...] = ()  # to use in place of the name, where that leads to other deployments too


@lru_cache(maxsize=8192)
def address_of(url: str, seen_from: str = "") -> str:
    """Return the host and the port. A loopback address means the host of the URL `seen_from`."""
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return ""
    if host in _LOOPBACK:
        host = urlsplit(seen_from).hostname or host
    return host and f"{'localhost' if host in _LOOPBACK else host}:{port}"


def is_private(url: str) -> bool:
    """Providers use TLS and a public name."""
    host = address_of(url).rpartition(":")[0]
    return bool(host) and (not url.startswith("https:") or "." not in host or host.endswith(_PRIVATE_DOMAINS))
