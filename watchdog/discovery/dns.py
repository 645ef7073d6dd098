"""Targets from the addresses of one DNS name."""

import socket

from ..config import Target
from ..config.discovery import DnsDiscovery
from ..threads import in_background
from .source import DiscoveryError, Source
from .template import Template, join_address


class DnsSource(Source):
    def __init__(self, settings: DnsDiscovery) -> None:
        super().__init__(f"DNS name {settings.name}", settings.refresh)
        self._settings = settings
        self._template = Template(settings)
        self._by_host: dict[str, Target] = {}

    async def _look(self) -> None:
        self._by_host = await in_background(self._resolve)
        self._found(self._by_host.values())

    def _resolve(self) -> dict[str, Target]:
        name, port = self._settings.name, self._settings.port
        try:
            records = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise DiscoveryError(f"cannot resolve {name}: {error.strerror}") from None
        # A dual-stack engine has an address of each family, and must not be watched twice.
        records = [record for record in records if record[0] == socket.AF_INET] or records
        hosts = sorted({str(record[4][0]) for record in records})
        return {host: self._by_host.get(host) or self._template.target(join_address(host, port)) for host in hosts}
