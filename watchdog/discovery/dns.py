"""Targets from the addresses of one DNS name."""

import socket

from ..config import Target
from ..config.discovery import DnsDiscovery
from ..threads import in_background
from .source import DiscoveryError, Source
from .template import Template, join_address

_NO_ADDRESSES = (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))  # as after a scale to zero


class DnsSource(Source):
    drops_unready = True  # as a headless Service does

    def __init__(self, settings: DnsDiscovery) -> None:
        super().__init__(f"DNS name {settings.name}", settings.refresh)
        self._settings = settings
        self._template = Template(settings)
        self._by_host: dict[str, Target] = {}
        self._has_had_addresses = False

    async def _look(self) -> None:
        self._by_host = await in_background(self._resolve)
        self._has_had_addresses |= bool(self._by_host)
        self._found(self._by_host.values(), all_well=self._has_had_addresses)
        if not self._has_had_addresses:
            raise DiscoveryError(f"{self._settings.name} has had no address yet; check the name")

    def _resolve(self) -> dict[str, Target]:
        name, port = self._settings.name, self._settings.port
        try:
            records = socket.getaddrinfo(name, port, type=socket.SOCK_STREAM)
        except OSError as error:
            if error.errno in _NO_ADDRESSES:
                return {}
            raise DiscoveryError(f"cannot resolve {name}: {error.strerror}") from None
        # A dual-stack engine has an address of each family, and must not be watched twice.
        records = [record for record in records if record[0] == socket.AF_INET] or records
        hosts = sorted({str(record[4][0]) for record in records})
        return {host: self._by_host.get(host) or self._template.target(join_address(host, port)) for host in hosts}
