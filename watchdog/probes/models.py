"""The models that a server has loaded."""

import asyncio
import re
from contextlib import suppress
from typing import Any

from .. import policy
from ..config.target import MOST_MODELS
from ..observations import Outcome
from ..redact import clean
from .client import OK, QUICK, Client
from .http import NETWORK_ERRORS, BadReply
from .recognition import listed_in
from .replies import Refusal, parse, refusal

LONGEST_NAME = 1000
_UNLOADED = ("unloaded", "not-loaded", "loading", "sleeping")
_WORKERS_MODEL = re.compile(rb'[{,]model_name="([^"\\\n]{1,1000})"')


def _is_loaded(model: dict[str, Any]) -> bool:
    """Servers that load models on demand say so in several ways."""
    status = model.get("status") or model.get("state")
    if isinstance(status, dict):
        status = status.get("value")
    return status not in _UNLOADED


class Models:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.names: list[str] = []  # base models first
        self.adapters: frozenset[str] = frozenset()
        self.base_names: tuple[str, ...] = ()
        self._behind_placeholder = policy.NO_NAME

    def keep(self, listed: list[dict[str, Any]]) -> None:
        loaded = sorted(filter(_is_loaded, listed), key=lambda model: bool(model.get("parent")))
        names = [str(model["id"])[:LONGEST_NAME].encode(errors="replace").decode() for model in loaded[:MOST_MODELS]]
        self.adapters = frozenset(name for name, model in zip(names, loaded, strict=False) if model.get("parent"))
        real = [name for name in names if name != policy.PLACEHOLDER]
        self.names = real if real or not names else [self._behind_placeholder]
        self.base_names = tuple(name for name in self.names if name not in self.adapters)

    async def refresh(self) -> list[str]:
        """Raises Refusal, BadReply or a network error."""
        started = self._client.now()
        try:
            listed = await self._list()
        except (Refusal, BadReply, *NETWORK_ERRORS) as error:
            why = str(error) if isinstance(error, Refusal | BadReply) else "no reply"
            self._client.note("models", started, "failed", why)
            raise
        if all(model["id"] == policy.PLACEHOLDER for model in listed):
            await self._ask_the_workers()
        self.keep(listed)
        self._client.note("models", started, OK, clean(", ".join(self.names)) or "none is named")
        if not self.names:
            raise Refusal(Outcome.RESTING, "no model is loaded")
        return self.names

    async def sweep(self) -> None:
        with suppress(Refusal, BadReply, *NETWORK_ERRORS):
            async with asyncio.timeout(QUICK):
                await self.refresh()

    async def _list(self) -> list[dict[str, Any]]:
        status, body = await self._client.endpoint.get("/v1/models")
        reply = parse(body)
        if status != 200:
            refused = refusal(status, reply)
            raise Refusal(refused.outcome, f"/v1/models answers {refused.detail}")
        if not (listed := listed_in(reply)):
            raise Refusal(Outcome.BAD_ENDPOINT, "/v1/models does not answer with a list of models")
        return listed

    async def _ask_the_workers(self) -> None:
        """sglang-router gathers its workers' series, and their labels have the name."""
        _, page = await self._client.ask("/engine_metrics")
        if found := _WORKERS_MODEL.search(page):
            self._behind_placeholder = found[1].decode(errors="replace")
