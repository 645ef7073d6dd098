"""Words on a gateway's engines, for the summary of the gateway's own fault."""

from ...observations import Backends
from ...text import count
from ..facts import Facts


def about_its_engines(f: Facts) -> str:
    """Say how the engines are, for a gateway that does not answer. No engine can cause that fault."""
    backends = f.server.gateway.backends if f.server.gateway else None
    return about_backends(backends, "the gateway's own") if backends and backends.engines else ""


def about_backends(backends: Backends, place: str = "in the gateway or the network") -> str:
    if not backends.engines:
        return " The gateway's engines are not watched, so the fault may be theirs."
    if backends.serving == backends.engines:
        return f" The engines are healthy: {backends.serving:,} of {backends.engines:,} serve, so the fault is {place}."
    return f" Of its {count(backends.engines, 'engine')}, {backends.serving or 'none'} serve."
