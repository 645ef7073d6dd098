"""Real sockets on loopback, answering as broken proxies do."""

import asyncio
import contextlib
import gzip
import socket
import ssl
import subprocess

import pytest

from vllm_watchdog.clock import Clock
from vllm_watchdog.config import Target
from vllm_watchdog.observations import CanarySent, Fault
from vllm_watchdog.probes import Canary, Connections, Prober
from vllm_watchdog.probes.http import SIZE_LIMIT

PAGE = b"vllm:num_requests_running 1\nvllm:generation_tokens_total 5\n"


def reply(body, *headers, status=200):
    return b"HTTP/1.1 %d X\r\ncontent-length: %d\r\n%s\r\n%s" % (
        status,
        len(body),
        b"".join(h + b"\r\n" for h in headers),
        body,
    )


@contextlib.asynccontextmanager
async def server(answer, endless=b"", **options):
    heard = []

    async def handle(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            heard.append(await reader.read(65536))
            writer.write(answer(heard[-1]) if callable(answer) else answer)
            while endless:
                writer.write(endless)
                await writer.drain()
                await asyncio.sleep(0 if len(endless) > 1 else 0.01)

    async with await asyncio.start_server(handle, "127.0.0.1", 0, **options) as listening:
        yield f"127.0.0.1:{listening.sockets[0].getsockname()[1]}", heard


@contextlib.asynccontextmanager
async def prober(url, **settings):
    connections = Connections()
    try:
        made = Prober(Target(url=url, api_key="key-for-one-host", **settings), connections, Clock())
        made.identity.asked = True
        yield made
    finally:
        await connections.close()


async def within(seconds, probe):
    with contextlib.suppress(TimeoutError):
        return await asyncio.wait_for(probe.scraper.scrape(), seconds)


@pytest.mark.parametrize(
    ("answer", "endless", "problem"),
    [
        (reply(b"<!doctype html><h1>Sign in</h1>"), b"", "web page"),
        (reply(PAGE)[:-9], b"", "cut off"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 65536, "over 16 MB"),
        (reply(gzip.compress(bytes(4 * SIZE_LIMIT), 1), b"content-encoding: gzip"), b"", "over 16 MB"),
        (reply(b"no gzip", b"content-encoding: gzip"), b"", "unpacked"),
        (reply(b"", b"location: /metrics", status=302), b"", "loop"),
        (reply(b"", b"location: http://[", status=302), b"", "redirect"),
        (b"SSH-2.0-OpenSSH\r\n\r\n", b"", "not HTTP"),
    ],
    ids=["html", "cut", "endless", "bomb", "false-gzip", "loop", "bad-location", "not-http"],
)
async def test_a_bad_reply_is_named_and_proves_nothing(answer, endless, problem):
    async with server(answer, endless) as (url, _), prober(url, model="m") as probe:
        scrape = await probe.scraper.scrape()
        assert not scrape.engines
        assert problem in scrape.problem
        reports = []
        await Canary(probe, Target(url=url, model="m"), reports.append).fly(CanarySent(0, "0", 4))
        assert reports[-1].outcome in ("bad_endpoint", "failed")


async def test_a_slow_drip_meets_the_deadline_for_the_whole_request():
    async with server(b"HTTP/1.1 200 OK\r\n\r\n", b"#") as (url, _), prober(url) as probe:
        assert await within(0.1, probe) is None


async def test_the_key_does_not_follow_a_redirect_to_another_port():
    async with (
        server(reply(PAGE)) as (other, stolen),
        server(reply(b"", b"location: http://%s/metrics" % other.encode(), status=307)) as (url, _),
        prober(url) as probe,
    ):
        assert "not followed" in (await probe.scraper.scrape()).problem
        assert not stolen


async def test_the_redirect_of_old_versions_and_an_unasked_gzip_are_read():
    def answer(request):
        if b"/metrics/ " in request:
            return reply(gzip.compress(PAGE), b"content-encoding: gzip")
        return reply(b"", b"location: /metrics/", b"connection: close", status=307)

    async with server(answer) as (url, _), prober(url) as probe:
        assert (await probe.scraper.scrape()).engines["0"].generation_tokens == 5


async def test_probes_ignore_the_proxy_variables(monkeypatch):
    async with server(reply(b"")) as (proxy, proxied), server(reply(PAGE)) as (url, _):
        for name, value in (("http_proxy", proxy), ("HTTP_PROXY", proxy), ("no_proxy", ""), ("NO_PROXY", "")):
            monkeypatch.setenv(name, value and f"http://{value}")
        async with prober(url) as probe:
            assert (await probe.scraper.scrape()).engines
        assert not proxied


@pytest.mark.parametrize(
    ("answer", "fault"), [(b"", "refused"), (reply(b"", status=502), "refused"), (reply(b"", status=504), "timeout")]
)
async def test_a_proxy_without_its_upstream_is_no_answer(answer, fault):
    async with server(answer) as (url, _), prober(url) as probe:
        assert (await probe.scraper.scrape()).fault == fault


def private_ca(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context, certificate


async def test_a_private_ca_is_trusted_only_when_given(tmp_path):
    context, certificate = private_ca(tmp_path)
    async with server(reply(PAGE), ssl=context) as (url, _), server(reply(PAGE)) as (plain, _):
        async with prober(f"https://{url}", ca_file=certificate) as probe:
            assert (await probe.scraper.scrape()).engines
        for wrong in (url, plain):
            async with prober(f"https://{wrong}") as probe:
                assert (await probe.scraper.scrape()).fault is Fault.TLS


async def test_a_handshake_that_never_ends_is_a_silent_server_and_not_the_network(monkeypatch):
    monkeypatch.setattr("vllm_watchdog.probes.connections.CONNECT_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as frozen:  # the kernel accepts for it
        async with prober(f"https://127.0.0.1:{frozen.getsockname()[1]}") as probe:
            assert [await within(0.4, probe), await within(0.2, probe)] == [None, None]


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.0 200 OK\r\n\r\n" + PAGE,
        b"HTTP/1.1 103 Early\r\nlink: x\r\n\r\n" + reply(PAGE),
        b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(PAGE), PAGE),
    ],
    ids=["until-closed", "hint-first", "chunked"],
)
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_each_framing_is_read_and_a_connection_that_closed_while_idle_is_replaced(answer, host):
    async with server(answer) as (url, heard), prober(url.replace("127.0.0.1", host)) as probe:
        for _ in range(3):
            assert (await probe.scraper.scrape()).engines["0"].generation_tokens == 5
        assert len(heard) == 3


async def test_endless_headers_are_not_http():
    async with server(b"HTTP/1.1 200 OK\r\nx: ", b"x" * 65536) as (url, _), prober(url) as probe:
        assert "not HTTP" in (await probe.scraper.scrape()).problem


async def test_one_connection_serves_reads_in_a_row_and_one_that_is_given_up_is_closed():
    requests, ended = [], asyncio.Event()

    async def handle(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while await reader.read(65536):
                requests.append(writer)
                writer.write(reply(PAGE) * (len(requests) < 3))
        ended.set()

    async with await asyncio.start_server(handle, "127.0.0.1", 0) as listening:
        async with prober(f"127.0.0.1:{listening.sockets[0].getsockname()[1]}") as probe:
            assert (await probe.scraper.scrape()).engines and (await probe.scraper.scrape()).engines
            assert await within(0.2, probe) is None
            await asyncio.wait_for(ended.wait(), 30)
        assert len(set(requests)) == 1


async def test_a_connection_that_stays_idle_is_closed(monkeypatch):
    monkeypatch.setattr("vllm_watchdog.probes.connections.KEEPALIVE", 0.1)
    ended = asyncio.Event()

    async def handle(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            while await reader.read(65536):
                writer.write(reply(PAGE))
        ended.set()

    listening = await asyncio.start_server(handle, "127.0.0.1", 0)
    async with listening, prober(f"127.0.0.1:{listening.sockets[0].getsockname()[1]}") as probe:
        for _ in range(2):
            assert (await probe.scraper.scrape()).engines
            await asyncio.wait_for(ended.wait(), 30)
            ended.clear()
