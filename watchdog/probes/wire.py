"""An httpx transport over llhttp, for many small requests to many hosts. docs/performance.md says what it saves."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator
from functools import lru_cache
from itertools import takewhile
from typing import Any, cast

import httptools
import httpx

KEEPALIVE = 5  # as uvicorn has it. A request that meets its close is sent again
CONNECT_TIMEOUT = 3.0  # not for the TLS handshake: where only that is slow, it is the server and not the network
NAMES_HOLD_FOR = 10
HEAD_LIMIT = 2**18
Origin = tuple[str, str, int]


class NotHttp(httpx.RemoteProtocolError):
    pass


class _Link(asyncio.Protocol):
    """One connection, and the reply that is arriving on it."""

    __slots__ = (
        *("transport", "closed", "idle_since", "_parser", "_news", "_error"),
        *("status", "received", "headers", "chunks", "whole", "reusable"),
    )
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.closed = False
        self.idle_since = 0.0
        self._parser: httptools.HttpResponseParser | None = None
        self._news: asyncio.Future[None] | None = None
        self.forget()

    def forget(self) -> None:
        self.status = self.received = 0
        self.headers: list[tuple[bytes, bytes]] = []
        self.chunks: list[bytes] = []
        self.whole = self.reusable = False
        self._parser, self._error = None, cast("Exception | None", None)

    async def ask(self, message: bytes) -> None:
        self._parser = httptools.HttpResponseParser(cast(Any, self))
        if not self.closed:
            self.transport.write(message)
        while not self.status:
            await self.more()

    async def more(self) -> None:
        if self.closed:
            raise self._error or httpx.ReadError("the connection was closed")
        self._news = asyncio.get_running_loop().create_future()
        await self._news

    def close(self, error: Exception | None = None) -> None:
        self.closed, self._parser, self._error = True, None, self._error or error
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.received += len(data)
        try:
            if self._parser and not self.whole and (self.status or self.received - len(data) < HEAD_LIMIT):
                self._parser.feed_data(data)
            else:
                self.close(NotHttp(""))
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close(NotHttp(""))
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        framed = any(name.lower() in (b"content-length", b"transfer-encoding") for name, _ in self.headers)
        self.whole = self.whole or (bool(self.status) and not (framed or exc or self.closed))
        self.closed, self._parser, self._error = True, None, self._error or exc
        self._wake()

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name, value))

    def on_headers_complete(self) -> None:
        if self._parser and not self.status and (status := self._parser.get_status_code()) >= 200:
            self.status, self.reusable = status, self._parser.should_keep_alive()

    def on_body(self, body: bytes) -> None:
        self.chunks.append(body)

    def on_message_complete(self) -> None:
        self.whole = bool(self.status)


class _Body(httpx.AsyncByteStream):
    def __init__(self, link: _Link, wire: "Wire", origin: Origin) -> None:
        self._link, self._wire, self._origin = link, wire, origin

    async def __aiter__(self) -> AsyncIterator[bytes]:
        link = self._link
        while link.chunks or not link.whole:
            if link.chunks:
                chunk, link.chunks = b"".join(link.chunks), []
                yield chunk
            else:
                await link.more()

    async def aclose(self) -> None:
        self._wire.give_back(self._origin, self._link)


class Wire(httpx.AsyncBaseTransport):
    """It keeps one idle connection for each server, and knows no proxies."""

    def __init__(self, context: ssl.SSLContext | None) -> None:
        self._context = context
        self._idle: dict[Origin, _Link] = {}  # the oldest first
        self._expiry: asyncio.TimerHandle | None = None
        self._names: dict[Origin, asyncio.Task[Any]] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, fields = request.url, request.headers.raw
        origin = url.scheme, url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        lines = [b"%s %s HTTP/1.1" % (request.method.encode(), url.raw_path), *map(b": ".join, fields), b"", b""]
        head = b"\r\n".join(lines)
        if not head.count(b"\n") == head.count(b"\r") == len(lines) - 1:
            raise httpx.LocalProtocolError("a header has a line break")
        while True:
            used = self._take(origin)
            link = used or await self._connect(origin)
            try:
                await link.ask(head + request.content)
                break
            except BaseException as error:
                link.close()
                if not used or link.received or not isinstance(error, Exception):  # else it closed while idle
                    raise
        return httpx.Response(link.status, headers=link.headers, stream=_Body(link, self, origin))

    def _take(self, origin: Origin) -> _Link | None:
        link = self._idle.pop(origin, None)
        return None if link is None or link.closed else link

    def give_back(self, origin: Origin, link: _Link) -> None:
        if link.whole and link.reusable and not link.closed and origin not in self._idle:
            link.forget()
            loop = asyncio.get_running_loop()
            self._idle[origin], link.idle_since = link, loop.time()
            self._expiry = self._expiry or loop.call_later(KEEPALIVE, self._expire, loop)
        else:
            link.close()

    def _expire(self, loop: asyncio.AbstractEventLoop) -> None:
        """One timer serves all, since a fleet has thousands."""
        before = loop.time() - KEEPALIVE
        for origin in list(takewhile(lambda origin: self._idle[origin].idle_since <= before, self._idle)):
            self._idle.pop(origin).close()
        self._expiry = loop.call_later(1, self._expire, loop) if self._idle else None

    async def _connect(self, origin: Origin) -> _Link:
        loop, (scheme, host, port) = asyncio.get_running_loop(), origin
        async with asyncio.timeout(CONNECT_TIMEOUT):
            if _is_address(host):
                _, link = await loop.create_connection(_Link, host, port)
            else:
                _, link = await loop.create_connection(_Link, sock=await self._dial(origin))
        if scheme == "https":
            assert self._context
            secured = await loop.start_tls(
                link.transport, link, self._context, server_hostname=host, ssl_handshake_timeout=3600
            )
            link.transport = secured or link.transport
        return link

    async def _dial(self, origin: Origin) -> socket.socket:
        """Callers share one lookup, so that a slow resolver gathers no backlog."""
        from aiohappyeyeballs import start_connection

        loop = asyncio.get_running_loop()

        def expire(lookup: asyncio.Task[Any]) -> None:
            failed = lookup.cancelled() or lookup.exception()
            loop.call_later(0 if failed else NAMES_HOLD_FOR, self._names.pop, origin)

        if origin not in self._names:
            self._names[origin] = asyncio.ensure_future(loop.getaddrinfo(*origin[1:], type=socket.SOCK_STREAM))
            self._names[origin].add_done_callback(expire)
        return await start_connection(await asyncio.shield(self._names[origin]), happy_eyeballs_delay=0.25)

    async def aclose(self) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expiry = None
        for origin in list(self._idle):
            if link := self._take(origin):
                link.close()


@lru_cache(maxsize=8192)
def _is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return False
