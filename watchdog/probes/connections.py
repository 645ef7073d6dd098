"""The pools of connections to the watched servers. They use aiohttp, since httpx's own pool is too slow for a fleet."""

import socket
import ssl
from pathlib import Path

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from ..tls import client_context, trusting_nobody

KEEPALIVE = 5  # seconds for which uvicorn keeps an idle connection open
KEEPALIVE_MARGIN = 0.05  # a connection is given up this much earlier, so that no canary meets its close
CONNECT_TIMEOUT = 3.0


class Connections:
    """One pool serves all targets that trust the same CA. Probes ignore the proxy variables."""

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._given = transport
        self._pools: dict[bytes | bool, httpx.AsyncBaseTransport] = {}

    def pool(self, ca_file: Path | None, *, tls: bool = False) -> httpx.AsyncBaseTransport:
        if self._given:
            return self._given
        key = ca_file.read_bytes() if ca_file else tls
        if key not in self._pools:
            trust = client_context(ca_file) if key else trusting_nobody()
            self._pools[key] = AiohttpTransport(verify=trust, client=lambda: _session(trust))
        return self._pools[key]

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


def timeouts_for(url: str) -> dict[str, float]:
    """aiohttp would count the TLS handshake as connecting, but a slow handshake shows a frozen server."""
    return {} if url.startswith("https:") else {"connect": CONNECT_TIMEOUT}


def _session(trust: ssl.SSLContext) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(
        ssl=trust, limit=0, keepalive_timeout=KEEPALIVE - KEEPALIVE_MARGIN, socket_factory=_socket
    )
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Return a socket that gives up on a host which acknowledges nothing. A frozen server's kernel still does."""
    made = socket.socket(*address[:3])
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(CONNECT_TIMEOUT * 1000))
    return made
