"""An httpx transport over llhttp, for many small requests to many hosts. docs/performance.md says what it saves."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator
from functools import lru_cache
from itertools import takewhile
from typing import Any, cast

import h11
import httptools
import httpx

KEEPALIVE = 5  # as uvicorn has it. A request that meets its close is sent again
CONNECT_TIMEOUT = 3.0  # not for the TLS handshake: where only that is slow, it is the server and not the network
NAMES_HOLD_FOR = 10
HEAD_LIMIT = 2**18
Origin = tuple[str, str, int]


class NotHttp(httpx.RemoteProtocolError):
    pass


class _ReplyIsWhole(Exception):
    """Stops the parser at anything that follows the reply."""


def _tidied(received: bytes) -> bytes | None:
    """The same reply with a head that llhttp takes, or None while the head is not all there.

    llhttp refuses some heads that httpx's own parser takes, such as a folded header or a repeated Content-Length.
    """
    parser = h11.Connection(h11.CLIENT, HEAD_LIMIT)
    parser.send(h11.Request(method="GET", target="/", headers=[("host", "any")]))
    parser.receive_data(received)
    while isinstance(head := parser.next_event(), h11.InformationalResponse):
        pass
    if not isinstance(head, h11.Response):
        return None
    chunked = any(name == b"transfer-encoding" for name, _ in head.headers)
    lines = [b"%s: %s" % field for field in head.headers if not (chunked and field[0] == b"content-length")]
    return b"\r\n".join([b"HTTP/%s %d -" % (head.http_version, head.status_code), *lines, b"", parser.trailing_data[0]])


class _Link(asyncio.Protocol):
    """One connection, and the reply that is arriving on it."""

    __slots__ = (
        *("transport", "closed", "idle_since", "_parser", "_news", "_error"),
        *("status", "head", "headers", "chunks", "whole", "reusable"),
    )
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.closed = False
        self.idle_since = 0.0
        self._news: asyncio.Future[None] | None = None
        self.forget()

    def forget(self) -> None:
        self.status = 0
        self.head = b""  # all that has come, until the status is known
        self.headers: list[tuple[bytes, bytes]] = []
        self.chunks: list[bytes] = []
        self.whole = False
        self.reusable = False
        self._parser: httptools.HttpResponseParser | None = None
        self._error: Exception | None = None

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
        self._end(error)
        self.transport.abort()

    def _end(self, error: Exception | None) -> None:
        self.closed = True
        self._parser = None
        self._error = self._error or error

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._feed(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade, h11.ProtocolError, NotHttp):
            self.close(NotHttp(""))
        self._wake()

    def _feed(self, data: bytes) -> None:
        if self._parser is None or self.whole or len(self.head) > HEAD_LIMIT:
            raise NotHttp("")
        if not self.status:
            self.head += data
        try:
            self._parser.feed_data(data)  # once it has refused a head, it refuses all that follows
        except httptools.HttpParserError:
            if self.status:
                raise
            if tidy := _tidied(self.head):
                self._parser = httptools.HttpResponseParser(cast(Any, self))
                self._parser.feed_data(tidy)

    def connection_lost(self, exc: Exception | None) -> None:
        framed = any(name.lower() in (b"content-length", b"transfer-encoding") for name, _ in self.headers)
        if self.status and not (framed or exc or self.closed):  # such a body ends with its connection
            self.whole = True
        self._end(exc)
        self._wake()

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)

    def on_message_begin(self) -> None:
        if self.whole:
            raise _ReplyIsWhole
        self.headers = []  # those of a 103 are not the reply's

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name, value.rstrip()))

    def on_headers_complete(self) -> None:
        if self._parser and (status := self._parser.get_status_code()) >= 200:
            self.status = status
            self.head = b""
            self.reusable = self._parser.should_keep_alive()

    def on_body(self, body: bytes) -> None:
        self.chunks.append(body)

    def on_message_complete(self) -> None:
        self.whole = bool(self.status)


class _Body(httpx.AsyncByteStream):
    def __init__(self, link: _Link, wire: "Wire", origin: Origin) -> None:
        self._link = link
        self._wire = wire
        self._origin = origin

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
        url = request.url
        origin = url.scheme, url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        message = _head_of(request) + request.content
        link = await self._ask_on_idle_link(origin, message)
        if link is None:
            link = await self._connect(origin)
            try:
                await link.ask(message)
            except BaseException:
                link.close()
                raise
        return httpx.Response(link.status, headers=link.headers, stream=_Body(link, self, origin))

    async def _ask_on_idle_link(self, origin: Origin, message: bytes) -> _Link | None:
        """None if there is none, or the server was giving it up as the request went out."""
        link = self._take(origin)
        if link is None:
            return None
        try:
            await link.ask(message)
        except BaseException as error:
            link.close()
            if link.head or not isinstance(error, Exception):
                raise
            return None
        if link.status == 408:
            link.close()
            return None
        return link

    def _take(self, origin: Origin) -> _Link | None:
        link = self._idle.pop(origin, None)
        return None if link is None or link.closed else link

    def give_back(self, origin: Origin, link: _Link) -> None:
        if link.whole and link.reusable and not link.closed and origin not in self._idle:
            link.forget()
            loop = asyncio.get_running_loop()
            link.idle_since = loop.time()
            self._idle[origin] = link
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
        loop = asyncio.get_running_loop()
        scheme, host, port = origin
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


def _head_of(request: httpx.Request) -> bytes:
    start = b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)
    lines = [start, *map(b": ".join, request.headers.raw), b"", b""]
    head = b"\r\n".join(lines)
    if not head.count(b"\n") == head.count(b"\r") == len(lines) - 1:
        raise httpx.LocalProtocolError("a header has a line break")
    return head


@lru_cache(maxsize=8192)
def _is_address(host: str) -> bool:
    try:
        return bool(ipaddress.ip_address(host))
    except ValueError:
        return False
