"""Runs a service and its web application until a signal says stop."""

import asyncio
import contextlib
import logging
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from functools import partial

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from ..config import ConfigError
from ..config.values import parse_listen
from ..service import Service, systemd
from ..service.reloader import Reloader
from ..storage import StateDirInUse
from ..web import create_app
from .certificate import Certificate
from .certificate import load as load_certificate
from .heap import collect_when_grown
from .logging_setup import set_up_logging

FILES_PER_TARGET = 4
MOST_CLIENTS = 2048
EXIT_WITHIN = 0.6
THREAD_TURN = 0.0002  # the loop waits this long, at each of its turns, for a thread that writes a report
log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's handlers would raise the signal again on the way out."""
        yield


class _Client(H11Protocol):
    """Past the limit, a new client replaces the one longest without a reply. So the probes keep their sockets."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.since = self.loop.time()
        clients = [each for each in self.connections if isinstance(each, _Client) and not each.transport.is_closing()]
        if len(clients) > _most_clients():
            min(clients, key=lambda each: each.since).transport.abort()

    def on_response_complete(self) -> None:
        self.since = self.loop.time()
        super().on_response_complete()


def _most_clients() -> int:
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MOST_CLIENTS if files < 0 else min(MOST_CLIENTS, files // 4)


def bind(listen: str) -> socket.socket:
    host, port = parse_listen(listen)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=512, dualstack_ipv6=host == "::")
    except (OSError, ValueError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ConfigError(f"cannot listen on {listen}: {why}; choose another address with --listen") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def raise_file_limit(targets: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    limit, needed = resource.getrlimit(resource.RLIMIT_NOFILE)[0], 64 + FILES_PER_TARGET * targets
    if 0 <= limit < needed:
        log.warning(
            "The open-file limit is %d, and %d targets may need %d. Raise it (ulimit -n)", limit, targets, needed
        )


def prepare(reloader: Reloader) -> tuple[Service, socket.socket]:
    """Do all that bad settings can make fail, before anything is announced."""
    loaded = reloader.load()
    config = loaded.config
    set_up_logging(config.log_format, config.log_level)
    if config.tls:
        load_certificate(config.tls)
    raise_file_limit(len(config.targets))
    listener = bind(config.listen)
    try:
        return Service(loaded, reloader), listener
    except StateDirInUse as refusal:
        listener.close()
        raise ConfigError(str(refusal)) from None


async def serve(service: Service, listener: socket.socket) -> None:
    settings = uvicorn.Config(
        create_app(service),
        http=_Client,
        backlog=max(1, _most_clients() // 4),  # so many are accepted at once, before any is counted
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=1,
    )
    tls = service.config.tls
    certificate = Certificate(tls, partial(setattr, service, "certificate_problem")) if tls else None
    server, loop = _Server(settings), asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, setattr, server, "should_exit", True)
    loop.add_signal_handler(signal.SIGHUP, service.reloader.requested.set if service.reloader else lambda: None)
    async with service.running():
        settings.load()
        settings.ssl = certificate.context if certificate else None
        sys.setswitchinterval(THREAD_TURN)
        collector = asyncio.create_task(collect_when_grown())
        systemd.notify("READY=1")
        await server.serve([listener])
        systemd.notify("STOPPING=1")
        collector.cancel()
        farewell = asyncio.create_task(service.deliver_before_leaving())
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, farewell.cancel)
        await asyncio.wait([farewell])
        # Python would wait for a name lookup that hangs. The store is safe at any moment.
        deadline = threading.Timer(EXIT_WITHIN, os._exit, [0])
        deadline.daemon = True
        deadline.start()
