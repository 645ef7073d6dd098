"""Reads llama.cpp, whose pages wait for the step in progress, and wake it if it sleeps."""

import asyncio
import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..observations import Reading, Rest, Scrape
from ..servers import Profile
from .http import NETWORK_ERRORS, BadReply, Endpoint
from .metrics import read_page

WAIT = 1.5
LONGEST_WAIT = 600
MOST_SLOTS = 4096


class Slots:
    def __init__(self, endpoint: Endpoint, now: Callable[[], float]) -> None:
        self._endpoint, self._now = endpoint, now
        self._asking: asyncio.Task[Reading | None] | None = None  # one at most, as each holds a thread of the server
        self._last = Reading()
        self._idle_since = -math.inf
        self._slots: dict[int, tuple[Any, Any, int]] = {}

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()
        self._asking = None

    def read_again_after(self, at: float) -> None:
        """A canary ended then. Its tokens must be read soon, or they would later pass for a user's."""
        if at > self._idle_since:
            self._idle_since = -math.inf

    async def read(self, props: dict[str, Any], profile: Profile, started: float, leave_idle: float) -> Scrape | Rest:
        if props.get("is_sleeping") is True:
            return Rest(self._now(), "asleep")
        if self._now() - self._idle_since >= leave_idle - 1:
            self._asking = self._asking or asyncio.create_task(self._ask(props, profile))
            await asyncio.wait([self._asking], timeout=WAIT)
            if not self._asking.done():  # it is in a step
                return Scrape(started, self._now(), {"0": replace(self._last, running=max(1, self._last.running))})
            asked, self._asking = self._asking, None
            if (reading := asked.result()) is None:
                return Scrape(started, self._now(), {})
            self._last, self._idle_since = reading, -math.inf if reading.load else self._now()
        return Scrape(started, self._now(), {"0": self._last})

    async def _ask(self, props: dict[str, Any], profile: Profile) -> Reading | None:
        began, metrics = self._now(), props.get("endpoint_metrics")
        with suppress(BadReply, ValueError, TypeError, LookupError, AttributeError, RecursionError, *NETWORK_ERRORS):
            async with asyncio.timeout(LONGEST_WAIT):
                status, page = await self._endpoint.get(profile.page if metrics else "/slots")
            if status == 200 and metrics:
                return read_page(page, 0, 0, profile).engines["0"]
            if status == 200:
                return self._count(json.loads(page)[:MOST_SLOTS], stepped=self._now() - began > WAIT)
        return None

    def _count(self, slots: list[dict[str, Any]], *, stepped: bool) -> Reading:
        """Makes counters of the slots. One keeps its last task's count until its next has a token."""
        tokens, begun = 0, int(stepped)
        for place, slot in enumerate(slots):
            progress = slot.get("next_token") or [{}]
            decoded = int((progress[0] if isinstance(progress, list) else progress).get("n_decoded", 0))
            new = (slot.get("id_task"), slot.get("n_prompt_tokens_processed"), decoded)
            old, self._slots[place] = self._slots.get(place, new), new
            tokens, begun = tokens + (decoded - old[2] if decoded >= old[2] else decoded), begun + (old[:2] != new[:2])
        running = sum(bool(slot.get("is_processing")) for slot in slots)
        return Reading(running, 0, self._last.prompt_tokens + begun, self._last.generation_tokens + tokens)
