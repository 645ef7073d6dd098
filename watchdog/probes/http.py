"""Requests that no reply can hurt: bounded in size, and never redirected to another host."""

import asyncio
import errno
import os
import socket
import ssl
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from .. import __version__
from ..config import Target
from ..observations import Fault
from ..redact import clean

SIZE_LIMIT = 16 * 2**20  # a page for 64 ranks is about 1.2 MB
KEEPALIVE = 4  # uvicorn closes idle connections at 5 s, and a request that meets that close fails
CONNECT_TIMEOUT = 3.0
_TIMEOUTS = {"timeout": {"connect": CONNECT_TIMEOUT}}
NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, OSError)
_OUR_OWN = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class BadReply(Exception):
    """The server answered, but not with anything usable."""


class Exhausted(Exception):
    """The watchdog itself is out of files or memory, which says nothing about any server."""


class Connections:
    """One pool for all targets that trust the same CA. Probes ignore the proxy variables."""

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._given = transport
        self._pools: dict[bytes | bool, httpx.AsyncBaseTransport] = {}

    def pool(self, ca_file: Path | None, *, tls: bool = False) -> httpx.AsyncBaseTransport:
        if self._given:
            return self._given
        key = ca_file.read_bytes() if ca_file else tls
        if key not in self._pools:
            limits = httpx.Limits(max_connections=None, keepalive_expiry=KEEPALIVE)
            # The system's CAs take megabytes, and plain HTTP has no use for them.
            context = ssl.create_default_context(cafile=ca_file) if key else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            self._pools[key] = AiohttpTransport(verify=context, trust_env=False, limits=limits)
        return self._pools[key]

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


class Endpoint:
    def __init__(self, target: Target, connections: Connections) -> None:
        self.url = target.url or ""
        self._transport = connections.pool(target.ca_file, tls=self.url.startswith("https:"))
        self._headers = httpx.Headers({"User-Agent": f"vllm-watchdog/{__version__}", "Accept-Encoding": "identity"})
        if target.api_key:
            self._headers["Authorization"] = f"Bearer {target.api_key}"
        self._headers.update(target.headers)
        if target.interval > KEEPALIVE:
            self._headers["Connection"] = "close"  # it would expire before the next read anyway
        self._slow_handshake = False
        self._metrics = self._request("/metrics")  # built once, since that costs nearly as much as sending it

    def _request(self, path: str) -> httpx.Request:
        return httpx.Request("GET", self.url + path, headers=self._headers, extensions=_TIMEOUTS)

    async def get(self, path: str) -> tuple[int, bytes]:
        response = await self._send(self._metrics if path == "/metrics" else self._request(path))
        try:
            return response.status_code, b"".join([chunk async for chunk in chunks(response)])
        finally:
            await response.aclose()

    @asynccontextmanager
    async def post(
        self, path: str, body: dict[str, Any], headers: dict[str, str], audio: bytes | None = None
    ) -> AsyncIterator[httpx.Response]:
        content: dict[str, Any] = {"data": body, "files": {"file": ("canary.wav", audio)}} if audio else {"json": body}
        request = httpx.Request("POST", self.url + path, headers=self._headers, extensions=_TIMEOUTS, **content)
        request.read()
        request.headers.update(headers)
        response = await self._send(request)
        try:
            yield response
        finally:
            await response.aclose()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        for _ in range(3):
            response = await self._exchange(request)
            if not response.has_redirect_location:
                return response
            await response.aclose()
            try:
                url = request.url.join(response.headers["location"])
            except (httpx.InvalidURL, ValueError):
                raise BadReply("a redirect to an invalid address") from None
            if (url.scheme, url.host, url.port) != (request.url.scheme, request.url.host, request.url.port):
                place = clean(f"{url.scheme}://{url.netloc.decode(errors='replace')}", 100)
                raise BadReply(f"a redirect to {place}, which is not followed")
            request = httpx.Request(
                request.method, url, headers=request.headers, content=request.content, extensions=_TIMEOUTS
            )
        raise BadReply("a loop of redirects")

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        """The TLS handshake counts as connecting. Where only that is slow, it is the server and not the network."""
        try:
            if not self._slow_handshake:
                return await self._transport.handle_async_request(request)
        except (httpx.TimeoutException, TimeoutError):
            if request.url.scheme != "https":
                raise
        self._slow_handshake = False
        async with asyncio.timeout(CONNECT_TIMEOUT):
            (await asyncio.open_connection(request.url.host, request.url.port or 443))[1].close()
        self._slow_handshake = True
        patient = httpx.Request(request.method, request.url, headers=request.headers, content=request.content)
        response = await self._transport.handle_async_request(patient)
        self._slow_handshake = False
        return response


async def chunks(response: httpx.Response, limit: int = SIZE_LIMIT) -> AsyncIterator[bytes]:
    """The body, unpacked if a proxy packed it though asked not to."""
    unpacker = zlib.decompressobj(47) if response.headers.get("content-encoding") in ("gzip", "deflate") else None
    left = limit
    assert isinstance(response.stream, httpx.AsyncByteStream)
    try:
        async for raw in response.stream:
            chunk = unpacker.decompress(raw, left + 1) if unpacker else raw
            left -= max(len(raw), len(chunk))
            if left < 0:
                raise BadReply(f"a body of over {limit // 2**20} MB")
            yield chunk
    except zlib.error:
        raise BadReply("a body that cannot be unpacked") from None
    except NETWORK_ERRORS:
        raise BadReply("a body that was cut off") from None


def explain(error: BaseException) -> tuple[Fault | None, str]:
    """Name a network error. No fault means that the server spoke something other than HTTP."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, aiohttp.ClientConnectorCertificateError):
            cause = cause.certificate_error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Fault.TLS, clean(f"{getattr(cause, 'verify_message', '') or 'bad certificate'}; check ca_file")
        if isinstance(cause, ssl.SSLError | aiohttp.ClientSSLError) and "EOF" not in str(cause):
            return Fault.TLS, "the handshake failed, as it does where a server speaks plain HTTP"
        if isinstance(cause, httpx.TimeoutException | TimeoutError):
            return Fault.CONNECT_TIMEOUT, "connecting timed out, which may be the network"
        if isinstance(cause, socket.gaierror | aiohttp.ClientConnectorDNSError):
            return Fault.REFUSED, "its name does not resolve"
        if isinstance(cause, aiohttp.ClientResponseError):
            return None, "a reply that is not HTTP"
        if isinstance(cause, OSError) and cause.errno and cause.errno > 0:
            if cause.errno in _OUR_OWN:
                raise Exhausted(os.strerror(cause.errno).lower()) from None
            return Fault.REFUSED, os.strerror(cause.errno).lower()
        cause = cause.__cause__
    return Fault.REFUSED, "the connection was closed"
