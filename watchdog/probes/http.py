"""Requests that no reply can hurt: bounded in size, and never redirected to another host."""

import errno
import os
import socket
import ssl
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any

import aiohttp
import httpx

from .. import __version__
from ..config import Target
from ..observations import Fault
from ..redact import clean
from .connections import Connections, timeouts_for

SIZE_LIMIT = 16 * 2**20  # a page for 64 ranks is about 1.2 MB
NETWORK_ERRORS = (httpx.HTTPError, OSError)
_PACKINGS = (b"gzip", b"x-gzip", b"deflate")
_ANY_HEADER, _NO_HEADER = 47, -15  # zlib's `wbits`
_OUR_OWN = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


class BadReply(Exception):
    """The server answered, but not with anything usable."""


class CutOff(BadReply):
    """The connection ended in the middle of the body."""


class NotHttp(httpx.RemoteProtocolError):
    """The server spoke something other than HTTP."""


class Exhausted(Exception):
    """The watchdog itself is out of files or memory, which says nothing about any server."""


@lru_cache(maxsize=64)
def _headers(api_key: str | None, own: tuple[tuple[str, str], ...]) -> httpx.Headers:
    headers = httpx.Headers({"User-Agent": f"vllm-watchdog/{__version__}", "Accept-Encoding": "identity"})
    headers.update({"Authorization": f"Bearer {api_key}"} if api_key else {})
    headers.update(own)
    return headers


class Endpoint:
    def __init__(self, target: Target, connections: Connections) -> None:
        self.url = target.url or ""
        self._transport = connections.pool(target.ca_file, tls=self.url.startswith("https:"))
        self._headers = _headers(target.api_key, tuple(target.headers.items()))
        self._extensions = {"timeout": timeouts_for(self.url)}
        # Built once, since that costs nearly as much as sending them.
        self._metrics = self._request("/metrics")
        self._posted_to = ("", self._metrics.url)

    def _request(self, path: str) -> httpx.Request:
        return httpx.Request("GET", self.url + path, headers=self._headers)

    async def get(self, path: str) -> tuple[int, bytes]:
        response = await self._send(self._metrics if path == "/metrics" else self._request(path))
        try:
            return response.status_code, b"".join([chunk async for chunk in chunks(response)])
        finally:
            await _body(response).aclose()

    @asynccontextmanager
    async def post(
        self, path: str, body: dict[str, Any], headers: dict[str, str], audio: bytes | None = None
    ) -> AsyncIterator[httpx.Response]:
        content: dict[str, Any] = {"data": body, "files": {"file": ("canary.wav", audio)}} if audio else {"json": body}
        if path != self._posted_to[0]:
            self._posted_to = path, httpx.URL(self.url + path)
        request = httpx.Request("POST", self._posted_to[1], headers=self._headers, **content)
        request.read()
        request.headers.update(headers)
        response = await self._send(request)
        try:
            yield response
        finally:
            await _body(response).aclose()

    async def _send(self, request: httpx.Request) -> httpx.Response:
        for _ in range(3):
            request.extensions = self._extensions
            try:
                response = await self._transport.handle_async_request(request)
            except aiohttp.ClientResponseError:
                raise NotHttp("") from None
            if response.status_code == 200 or not response.has_redirect_location:
                return response
            await response.aclose()
            url = _redirected(request.url, response.headers["location"])
            request = httpx.Request(request.method, url, headers=request.headers, content=request.content)
        raise BadReply("a loop of redirects")


def _redirected(asked: httpx.URL, location: str) -> httpx.URL:
    try:
        url = asked.join(location)
    except (httpx.InvalidURL, ValueError):
        raise BadReply("a redirect to an invalid address") from None
    # Older vLLM adds a slash to /metrics. Behind a proxy it names its own scheme, host and path, and not the proxy's.
    if url.path != "/" and url.path.endswith("/") and f"{asked.path}/".endswith(url.path):
        return asked.copy_with(path=f"{asked.path}/")
    if (url.scheme, url.host, url.port) != (asked.scheme, asked.host, asked.port):
        place = clean(f"{url.scheme}://{url.netloc.decode(errors='replace')}", 100)
        raise BadReply(f"a redirect to {place}, which is not followed")
    return url


def _body(response: httpx.Response) -> httpx.AsyncByteStream:
    assert isinstance(response.stream, httpx.AsyncByteStream)
    return response.stream


async def chunks(response: httpx.Response, limit: int = SIZE_LIMIT) -> AsyncIterator[bytes]:
    """The body, unpacked if a proxy packed it though asked not to."""
    headers = response.headers.raw
    packed = any(name.lower() == b"content-encoding" and value.lower() in _PACKINGS for name, value in headers)
    unpacker = None
    left = limit
    try:
        async for raw in _body(response):
            if packed and raw and unpacker is None:
                has_header = raw[0] == 0x1F or raw[0] & 0x0F == 8  # some servers send deflate without zlib's
                unpacker = zlib.decompressobj(_ANY_HEADER if has_header else _NO_HEADER)
            chunk = unpacker.decompress(raw, left + 1) if unpacker else raw
            left -= max(len(raw), len(chunk))
            if left < 0:
                raise BadReply(f"a body of over {limit // 2**20} MB")
            yield chunk
    except zlib.error:
        raise BadReply("a body that cannot be unpacked") from None
    except (*NETWORK_ERRORS, aiohttp.http.HttpProcessingError):
        raise CutOff("a body that was cut off") from None


def explain(error: BaseException) -> tuple[Fault | None, str]:
    """Name a network error. No fault means that the server spoke something other than HTTP."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Fault.TLS, clean(f"{getattr(cause, 'verify_message', '') or 'bad certificate'}; check ca_file")
        if isinstance(cause, ssl.SSLError) and "EOF" not in str(cause):
            return Fault.TLS, "the handshake failed, as it does where a server speaks plain HTTP"
        if isinstance(cause, httpx.TimeoutException | TimeoutError):
            return Fault.CONNECT_TIMEOUT, "connecting timed out, which may be the network"
        if isinstance(cause, socket.gaierror):
            return Fault.REFUSED, "its name does not resolve"
        if isinstance(cause, NotHttp):
            return None, "a reply that is not HTTP"
        if isinstance(cause, OSError) and cause.errno and cause.errno > 0:
            if cause.errno in _OUR_OWN:
                raise Exhausted(os.strerror(cause.errno).lower()) from None
            return Fault.REFUSED, os.strerror(cause.errno).lower()
        cause = cause.__cause__
    return Fault.REFUSED, "the connection was closed"
