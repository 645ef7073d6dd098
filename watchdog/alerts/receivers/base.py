"""What all senders share."""

import asyncio
import hashlib
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import httpx

from ... import __version__
from ...config.receivers import AnyReceiver
from ...redact import MASK, clean
from ...tls import client_context
from ..notice import Notice
from ..reconcile import Habits

TIMEOUT = 10
MOST_REDIRECTS = 5
REPLY_LIMIT = 65_536
LONGEST_RETRY_AFTER = 45  # a page is tried at least once a minute
OUR_PATHS = {"alerts", "enqueue", "timestamp", "sign"}


class Undelivered(Exception):
    """No reply is final: the notice is tried again, after at least `wait` seconds."""

    def __init__(self, detail: str, *, wait: float = 0) -> None:
        super().__init__(detail)
        self.wait = wait


def quoted(reply: str, url: str | httpx.URL) -> str:
    """A receiver's words, without any part of the address that it may echo: each could be its token."""
    tail = str(url).partition("://")[2].partition("/")[2]
    pieces = {form for piece in re.split("[/?&=]", tail) for form in (piece, unquote(piece)) if len(form) >= 4}
    for piece in sorted(pieces - OUR_PATHS, key=len, reverse=True):
        reply = reply.replace(piece, MASK)
    return clean(reply, 150)


class Poster:
    """HTTP for receivers and the heartbeat. It honours the proxy variables, and its errors hold no URL."""

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._transport = transport
        self._clients: dict[Path | None, httpx.AsyncClient] = {}

    def _client(self, ca_file: Path | None) -> httpx.AsyncClient:
        if ca_file not in self._clients:
            headers = {"User-Agent": f"vllm-watchdog/{__version__}", "Accept-Encoding": "identity"}
            limits = httpx.Limits(max_connections=None, keepalive_expiry=4)
            trust = client_context(ca_file, with_public_cas=True)
            self._clients[ca_file] = httpx.AsyncClient(
                verify=trust, transport=self._transport, headers=headers, limits=limits, timeout=None
            )
        return self._clients[ca_file]

    async def request(self, method: str, url: str | httpx.URL, ca_file: Path | None = None, **options: Any) -> bytes:
        try:
            async with asyncio.timeout(TIMEOUT):
                place = httpx.URL(url)
                for _ in range(MOST_REDIRECTS):
                    body = b""
                    async with self._client(ca_file).stream(method, place, **options) as response:
                        async for chunk in response.aiter_bytes():
                            body += chunk[:REPLY_LIMIT]
                            if len(body) >= REPLY_LIMIT:
                                break
                    if not response.next_request or not (response.status_code in (307, 308) or method == "GET"):
                        break
                    place = _followed(place, response.next_request.url)
        except TimeoutError:
            raise Undelivered(f"no reply within {TIMEOUT} s") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, ImportError) as error:
            raise Undelivered(quoted(f"{type(error).__name__}: {error}", url)) from None
        status = response.status_code
        if not response.is_success:
            detail = f"HTTP {status} {quoted(body.decode(errors='replace'), url)}".strip()
            raise Undelivered(detail, wait=_retry_after(response))
        return body

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


def _followed(old: httpx.URL, new: httpx.URL) -> httpx.URL:
    """The headers and the body hold secrets, so they stay with this server. It may move them to TLS."""
    upgrade = (old.scheme, new.scheme) == ("http", "https")
    if new.host != old.host or not (upgrade or (new.scheme, new.port) == (old.scheme, old.port)):
        place = quoted(f"{new.scheme}://{new.netloc.decode()}", old)
        raise Undelivered(f"it redirects to {place}, which is not followed; set the new URL")
    return new.copy_with(userinfo=old.userinfo)


def _retry_after(response: httpx.Response) -> float:
    text = response.headers.get("retry-after", "")
    try:
        seconds = float(text) if text[:1].isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return 30 if response.status_code == 429 else 0
    return min(max(0, seconds), LONGEST_RETRY_AFTER)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


class Sender(ABC):
    batch = 1  # most notices in one request
    gather = 0.0  # wait for more before sending
    spacing = 0.0  # between requests
    retry_spacing = 0.0
    habits = Habits()

    def __init__(self, key: str, settings: AnyReceiver, url: str, poster: Poster, wall: Callable[[], float]) -> None:
        self.key, self.settings, self._url, self._poster, self._wall = key, settings, url, poster, wall

    @property
    def address(self) -> str:
        """A hash of where the notices go. Receivers with the same address hold the same alerts."""
        return digest(f"{self.settings.type} {self._url}")

    @property
    def selection(self) -> str:
        """A hash of what tells apart two receivers with one address."""
        headers = getattr(self.settings, "headers", {})
        return digest(repr([sorted(self.settings.match.items()), sorted(self.settings.severities), headers]))

    async def _post(self, body: Any, url: str | httpx.URL | None = None) -> bytes:
        headers = getattr(self.settings, "headers", None)
        return await self._poster.request("POST", url or self._url, self.settings.ca_file, json=body, headers=headers)

    @abstractmethod
    async def send(self, notices: Sequence[Notice]) -> None:
        """Deliver, or raise Undelivered."""
