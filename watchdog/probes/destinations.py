"""Asks a gateway where it routes, if it is of a kind that can say."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from ..config.target import MOST_MODELS
from ..deployments import Deployment, address_of, is_private
from ..redact import clean
from .client import Client
from .recognition import Identity
from .replies import parse

_ROUTES = {
    "chat": "/v1/chat/completions",
    "completion": "/v1/completions",
    "embedding": "/v1/embeddings",
    "rerank": "/v1/rerank",
}
MOST_FALLBACKS_ASKED = 50


@dataclass
class Destinations:
    client: Client
    identity: Identity
    url: str
    found: tuple[Deployment, ...] | None = None  # None until the gateway has said

    async def refresh(self) -> None:
        """What was found stays if the gateway does not answer."""
        route = self.identity.profile.destinations
        reply = parse((await self.client.ask(route))[1]) if route else {}
        if isinstance(workers := reply.get("workers"), list):
            urls = [str(_mapping(worker).get("url", "")).partition("@")[0] for worker in workers[:MOST_MODELS]]
            self.found = tuple(Deployment("", address_of(url, self.url), is_private(url)) for url in sorted(urls))
            if self.found:  # it passes each name on as it is, to engines that cost nothing
                self.identity.fronts_own_engines = all(each.is_private for each in self.found)
        elif isinstance(listed := reply.get("data"), list):
            found = [self._deployment(_mapping(each)) for each in listed[:MOST_MODELS]]
            self.found = await self._with_fallbacks([each for each in found if each.name and "*" not in each.name])

    def _deployment(self, listed: dict[str, Any]) -> Deployment:
        settings, about = _mapping(listed.get("litellm_params")), _mapping(listed.get("model_info"))
        url = str(settings.get("api_base") or "")
        provider, _, model = str(settings.get("model") or "").partition("/")
        if settings.get("custom_llm_provider") or not model:
            provider, model = str(settings.get("custom_llm_provider") or "openai"), str(settings.get("model") or "")
        return Deployment(
            name=str(listed.get("model_name") or "")[:1000],
            address=address_of(url, self.url),
            is_private=is_private(url),
            provider=provider[:100],
            model=model.removeprefix(f"{provider}/")[:1000],
            id=str(about.get("id") or "")[:1000],
            route=_ROUTES.get(str(about.get("mode")), ""),
        )

    async def _with_fallbacks(self, found: list[Deployment]) -> tuple[Deployment, ...]:
        fallbacks = {}
        for name in sorted({each.name for each in found if each.is_private})[:MOST_FALLBACKS_ASKED]:
            names = parse((await self.client.ask(f"/fallback/{quote(name, safe='')}"))[1]).get("fallback_models")
            fallbacks[name] = clean(", ".join(map(str, names)), 100) if isinstance(names, list) else ""
        return tuple(each._replace(fallbacks=fallbacks.get(each.name, "")) for each in found)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
