"""Tells which kind of server answers, before any route is asked that could disturb it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .. import policy
from ..config import Target
from ..deployments import Way
from ..observations import Server
from ..servers import Profile, profiles
from .client import Client, raise_if_loading, says
from .http import BadReply, NotHttp
from .metrics import author_of
from .replies import parse

_NOT_THE_SERVERS = (0, 502, 504)  # statuses after which no other route would reach it either


def listed_in(reply: dict[str, Any]) -> list[dict[str, Any]]:
    listed = reply.get("data")
    if not isinstance(listed, list):
        return []
    return [model for model in listed if isinstance(model, dict) and model.get("id")]


def _by_owner(models: list[dict[str, Any]]) -> Profile | None:
    if not models:
        return None
    owner = models[0].get("owned_by")
    if owner == models[0]["id"] and owner not in profiles():
        owner = "=id"
    return next((profile for profile in profiles().values() if owner in profile.owners), None)


@lru_cache(maxsize=256)
def _describe(
    profile: Profile, leave_idle: float, hazard: str, lag: float, stale_for: float, *, unsure: bool
) -> Server:
    """Cached, so that an unchanged description is the same object."""
    return Server(
        at=0,
        title=profile.title,
        unit=profile.unit,
        lag=lag,
        stale_for=stale_for,
        prefill=profile.prefill,
        leave_idle=(leave_idle or profile.leave_idle) if profile.reader or profile.leave_idle else 0,
        gateway=profile.is_gateway,
        hazard=hazard,
        counts_steps="steps" in profile.series,
        times_tokens="gaps" in profile.series,
        hides_queue=profile.hides_queue or unsure,  # until its page shows more, it is any server
        python=profile.python,
    )


class Identity:
    def __init__(self, client: Client, target: Target) -> None:
        self._client = client
        self._setting = target.server
        self._labelled_role = target.labels.get("role", "")
        self._names_its_models = bool(target.model or target.models)
        self.ways: Mapping[str, Way] | None = {}  # to a gateway's watched engines; None until the fleet has said
        self._first_page = True
        self._may_be_replaced = False
        self.setup = policy.Setup()
        self.asked = False
        self.is_current = False  # it was recognised, and nothing has hinted at another server since
        self.servers_seen = 0
        self._begin_server()
        self.command_is_read = False
        self.trial_gap = 0.0  # for which it is left alone, to see whether it sleeps
        self.leave_idle = target.canary_idle_interval if "canary_idle_interval" in target.model_fields_set else 0

    def _begin_server(self) -> None:
        """Forget what was found out about the server that had this address before."""
        self._found: Profile | None = None  # the kind that it has shown, whatever the setting says
        self.profile = profiles()["vllm" if self._setting == "auto" else self._setting]
        self.setup = policy.Setup(self._labelled_role, self.setup.connector)
        self.unsure = False  # nothing has shown its kind, so its page is to be tried
        self.misnamed = ""
        self.fronts_own_engines = False
        self.servers_seen += 1

    @property
    def hazard(self) -> str:
        """A wrong `server` setting makes no canary safe."""
        may_be_asked = self._names_its_models or self.fronts_own_engines or self.ways != {}
        if self.profile.is_gateway and not may_be_asked:
            return policy.NO_WATCHED_MODEL
        return policy.hazard(self._found or self.profile, self.setup)

    @property
    def idle_gap(self) -> float:
        return self.leave_idle or self.trial_gap

    def describe(self, *, remote_page: bool) -> Server:
        has_role = self.setup.role in policy.ROLES
        lag = max(self.profile.lag, profiles()["ray"].lag * remote_page)
        stale_for = self.profile.role_stale_for * has_role
        return _describe(self.profile, self.idle_gap, self.hazard, lag, stale_for, unsure=self.unsure)

    def ask_again(self, *, may_be_replaced: bool = False) -> None:
        """Recognise the server anew if it may have been replaced, or if it told nothing the last time."""
        if may_be_replaced:
            self._may_be_replaced = True
            self.is_current = False
        if may_be_replaced or self._found is None:
            self.asked = False

    async def recognise(self) -> None:
        """If this hangs, the next read goes on without it."""
        self.asked = True
        self._first_page = True
        status, body = 0, b""
        with suppress(BadReply, NotHttp):
            status, body = await self._client.endpoint.get("/v1/models")
        raise_if_loading(status, body)
        if self._may_be_replaced and status not in _NOT_THE_SERVERS:
            self._may_be_replaced = False
            self._begin_server()
        listed = listed_in(parse(body))
        found = _by_owner(listed)
        if found and found.page:
            found = await self._by_sign(behind_engine=True) or found
        elif found is None and status not in _NOT_THE_SERVERS:
            found = await self._by_sign(behind_engine=False) or await self._by_version(listed)
            self.unsure = self._setting == "auto" and self._found is None and status in (200, 404)
        if found:
            self._adopt(found)
        self.is_current = status not in _NOT_THE_SERVERS

    async def _by_sign(self, *, behind_engine: bool) -> Profile | None:
        """Where `server` names a kind, only / is asked, which is enough to tell Ollama."""
        any_route = self._setting in ("auto", "gateway")
        replies: dict[str, bytes] = {}
        for profile in profiles().values():
            if behind_engine and not profile.poses_as_engine:
                continue
            for route, pattern in profile.signs.items():
                if route not in replies and (any_route or route == "/"):
                    replies[route] = (await self._client.ask(route))[1]
                if says(pattern, replies.get(route, b"")):
                    return profile
        return None

    async def _by_version(self, listed: list[dict[str, Any]]) -> Profile | None:
        """vLLM behind a proxy that trims the list of models."""
        if not listed or "owned_by" in listed[0]:
            return None
        _, body = await self._client.ask("/version")
        return profiles()["vllm"] if parse(body).get("version") else None

    def learn_from_page(self, status: int, page: bytes, *, has_series: bool) -> None:
        """`has_series` says whether the page has those of the present profile."""
        if status == 200:
            self.is_current |= has_series
            if author := self._author(page, has_series=has_series):
                self._adopt(author)
            self._read_role(page)
        if self.unsure and status < 500:
            self.unsure = False
            self.profile = profiles()["openai"]

    def _author(self, page: bytes, *, has_series: bool) -> Profile | None:
        first, self._first_page = self._first_page, False
        for profile in profiles().values() if first or not has_series else ():
            if profile.page_sign and profile.page_sign.encode() in page:
                return profile
        if not has_series:
            return author_of(page)
        return self.profile if self._found is None else None

    def _read_role(self, page: bytes) -> None:
        label = self.profile.role_label
        if label and (found := re.search(rb'[{,]%s="(\w{1,20})"' % label.encode(), page)):
            self.setup.switches_roles |= b'%s="dynamic"' % label.encode() in page
            if not self.setup.switches_roles:
                self.setup.role = found[1].decode()

    async def ask_role(self) -> None:
        """SGLang's page has no series, and so no role, until its first step."""
        if "server_info" not in self.profile.routes:
            return
        if not self.setup.role:
            status, body = await self._client.ask("/server_info")
            if status == 404:
                status, body = await self._client.ask("/get_server_info")
            self._take_role(parse(body))
        await self.follow_role()

    async def follow_role(self) -> None:
        if self.setup.switches_roles:
            self._take_role(parse((await self._client.ask("/model_info"))[1]))

    def _take_role(self, info: dict[str, Any]) -> None:
        self.setup.switches_roles |= info.get("enable_pd_role_switch") is True
        if (mode := info.get("disaggregation_mode")) in policy.ROLES:
            self.setup.role = mode

    def _adopt(self, found: Profile) -> None:
        self._found = found
        self.unsure = False
        self.misnamed = ""
        speaks_only_openai = self._setting == "openai" and not found.page
        if self._setting in ("auto", found.kind) or speaks_only_openai:
            self.profile = found
        elif self._setting not in ("openai", "gateway"):  # these may stand in front of any engine
            self.misnamed = f"server is set to {self._setting}, but this is {found.title}. Set it to auto."
