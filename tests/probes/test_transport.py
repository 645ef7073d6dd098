"""The probes' transport and httpx's own must read each reply alike."""

import asyncio
import contextlib
import gzip
import zlib

import httpx
import pytest

from tests.probes.test_bad_replies import PAGE, prober, reply
from vllm_watchdog.config import Target
from vllm_watchdog.probes import Connections, Endpoint
from vllm_watchdog.probes.http import NETWORK_ERRORS, BadReply

OK = b"HTTP/1.1 200 OK\r\n"
LENGTH = b"content-length: %d\r\n" % len(PAGE)
CHUNKED = b"transfer-encoding: chunked\r\n"
CHUNKS = b"%x\r\n%s\r\n0\r\n\r\n" % (len(PAGE), PAGE)
REPLIES = {
    "plain": reply(PAGE),
    "empty": reply(b""),
    "no content": b"HTTP/1.1 204 No Content\r\n\r\n",
    "no reason": b"HTTP/1.1 200\r\n" + LENGTH + b"\r\n" + PAGE,
    "until closed": b"HTTP/1.0 200 OK\r\n\r\n" + PAGE,
    "chunked": OK + CHUNKED + b"\r\n" + CHUNKS,
    "chunk extension and trailer": OK + CHUNKED + b"\r\n2;a=b\r\nhi\r\n0\r\nx: y\r\n\r\n",
    "bare line feeds": (OK + LENGTH + b"\r\n").replace(b"\r", b"") + PAGE,
    "folded header": OK + b"x-note: one\r\n two\r\n" + LENGTH + b"\r\n" + PAGE,
    "gzip in capitals": reply(gzip.compress(PAGE), b"Content-Encoding: GZIP"),
    "deflate": reply(zlib.compress(PAGE), b"content-encoding: deflate"),
    "raw deflate": reply(zlib.compress(PAGE, wbits=-15), b"content-encoding: deflate"),
    "two replies": reply(PAGE) + reply(b"another"),
    "hint with headers": b"HTTP/1.1 103 Early Hints\r\ncontent-encoding: gzip\r\n\r\n" + reply(PAGE),
    "continue": b"HTTP/1.1 100 Continue\r\n\r\n" + reply(PAGE),
    "server error": reply(b"no", status=500),
    "lengths that differ": OK + LENGTH + b"content-length: 3\r\n\r\n" + PAGE,
    "cut off": reply(PAGE)[:-5],
    "bad chunk": OK + CHUNKED + b"\r\nzz\r\n",
    "not HTTP": b"SSH-2.0-OpenSSH\r\n\r\n",
    "nothing": b"",
}


@contextlib.asynccontextmanager
async def serving(handle):
    async def guarded(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            await handle(reader, writer)

    async with await asyncio.start_server(guarded, "127.0.0.1", 0) as listening:
        yield f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}"


async def by_both(url, times=1):
    ours, theirs, connections = [], [], Connections()
    endpoint = Endpoint(Target(url=url), connections)
    async with httpx.AsyncClient(trust_env=False) as client:
        for _ in range(times):
            try:
                ours.append(await endpoint.get("/metrics"))
            except (BadReply, *NETWORK_ERRORS):
                ours.append("refused")
            try:
                response = await client.get(f"{url}/metrics")
                theirs.append((response.status_code, response.content))
            except httpx.HTTPError:
                theirs.append("refused")
    await connections.close()
    return ours, theirs


@pytest.mark.parametrize("piece", [7, 10_000], ids=["in pieces", "whole"])
@pytest.mark.parametrize("name", REPLIES)
async def test_each_reply_gives_what_httpx_gives(name, piece):
    async def handle(reader, writer):
        await reader.read(65536)
        data = REPLIES[name]
        for start in range(0, len(data), piece):
            writer.write(data[start : start + piece])
            await asyncio.sleep(0)

    async with serving(handle) as url:
        ours, theirs = await by_both(url)
    assert ours == theirs


@pytest.mark.parametrize("head", [LENGTH + LENGTH, LENGTH + CHUNKED, CHUNKED + LENGTH])
async def test_a_reply_that_gives_its_length_twice_is_a_bad_endpoint_and_no_outage(head):
    async def handle(reader, writer):
        await reader.read(65536)
        writer.write(OK + head + b"\r\n" + CHUNKS)

    async with serving(handle) as url, prober(url) as probe:
        assert "not HTTP" in (await probe.scraper.scrape()).problem


async def test_a_408_that_ends_an_idle_connection_is_not_the_next_reply():
    async def handle(reader, writer):
        await reader.read(65536)
        writer.write(reply(PAGE))
        await asyncio.sleep(0)
        writer.write(reply(b"", b"connection: close", status=408))

    async with serving(handle) as url:
        ours, _ = await by_both(url, 3)
    assert ours == [(200, PAGE)] * 3


async def test_a_redirect_that_only_adds_a_slash_stays_with_the_proxy():
    async def handle(reader, writer):
        request = await reader.read(65536)
        moved = reply(b"", b"location: http://inner:8000/metrics/", b"connection: close", status=307)
        writer.write(reply(PAGE) if b"/metrics/ " in request else moved)

    connections = Connections()
    async with serving(handle) as url:
        assert await Endpoint(Target(url=url), connections).get("/metrics") == (200, PAGE)
    await connections.close()
