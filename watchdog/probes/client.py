"""What all probes of one server share: its endpoint, and the record of what each last said."""

import asyncio
import re
from collections import Counter
from typing import NamedTuple

from ..clock import Clock
from ..observations import Fault, Outcome
from ..servers import Profile
from .http import NETWORK_ERRORS, BadReply, Endpoint
from .replies import parse, refusal

QUICK = 4  # seconds for a reply that takes no work
PROXY_ERRORS = (502, 503, 504)
OK = "ok"


class Testimony(NamedTuple):
    at: float
    ok: bool
    seconds: float
    text: str


class Away(Exception):
    """A proxy has lost the server, or it is loading."""

    def __init__(self, fault: Fault, detail: str) -> None:
        self.fault = fault
        self.detail = detail


class Paused(Exception):
    """The server turns every request away on purpose."""


def says_paused(status: int, body: bytes) -> bool:
    return refusal(status, parse(body)).outcome is Outcome.RESTING


def says(pattern: str, body: bytes) -> bool:
    return re.search(pattern, body[:1000].decode(errors="replace")) is not None


def raise_if_loading(status: int, body: bytes) -> None:
    if status in PROXY_ERRORS and says(Profile.loading, body):
        raise Away(Fault.REFUSED, "it is loading its model")


class Client:
    def __init__(self, endpoint: Endpoint, clock: Clock) -> None:
        self.endpoint = endpoint
        self.now = clock.now
        self.results: Counter[tuple[str, str]] = Counter()  # by probe and result
        self.said: dict[str, Testimony] = {}  # by probe
        self.last_status = 0  # of `get`

    def note(self, probe: str, started: float, result: str, text: str) -> None:
        now = self.now()
        self.results[probe, result] += 1
        self.said[probe] = Testimony(now, result == OK, now - started, text)

    async def get(self, path: str) -> tuple[int, bytes]:
        """Ask a route that shows whether the server is there. Raises Away, Paused, BadReply or a network error."""
        status, body = await self.endpoint.get(path)
        self.last_status = status
        if status not in PROXY_ERRORS:
            return status, body
        if says_paused(status, body):
            raise Paused
        raise_if_loading(status, body)
        raise Away(Fault.TIMEOUT if status == 504 else Fault.REFUSED, f"HTTP {status} from a proxy")

    async def ask(self, path: str) -> tuple[int, bytes]:
        """Ask a route that the watchdog can do without. Status 0 stands for no usable reply."""
        try:
            async with asyncio.timeout(QUICK):
                return await self.endpoint.get(path)
        except (BadReply, *NETWORK_ERRORS):
            return 0, b""
