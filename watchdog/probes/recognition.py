"""Tells which kind of server answers, before any route is asked that could disturb it."""

from typing import Any

from ..servers import Profile, profiles

_UNLOADED = ("unloaded", "not-loaded", "loading", "sleeping")


def listed_in(reply: dict[str, Any]) -> list[dict[str, Any]]:
    listed = reply.get("data")
    return (
        [model for model in listed if isinstance(model, dict) and model.get("id")] if isinstance(listed, list) else []
    )


def is_loaded(model: dict[str, Any]) -> bool:
    """Servers that load models on demand say so in several ways."""
    status = model.get("status") or model.get("state")
    return (status.get("value") if isinstance(status, dict) else status) not in _UNLOADED


def by_owner(models: list[dict[str, Any]]) -> Profile | None:
    owner = models[0].get("owned_by") if models else None
    owner = "=id" if models and owner == models[0]["id"] and owner not in profiles() else owner
    return next((profile for profile in profiles().values() if owner in profile.owners), None)


def by_greeting(body: bytes) -> Profile | None:
    return next((p for p in profiles().values() if p.greeting and body.startswith(p.greeting.encode())), None)
