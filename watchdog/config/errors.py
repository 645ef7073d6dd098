"""Turns a schema violation into a line that names the place, the key and the mend."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from ..redact import clean

Place = tuple[str | int, ...]
SECRET_KEYS = frozenset({"api_key", "api_token", "routing_key", "secret", "url"})
_EXPECTED = {
    "bool": "must be true or false",
    "dict": "must be a mapping of names to values",
    "int": "must be a whole number",
    "list": "must be a list, each item starting with '- '",
    "model": "must be a mapping of settings",
    "path": "must be a path",
    "string_type": "must be a single value, not a list or mapping",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
}


class ConfigError(Exception):
    """The settings are wrong. The message has one line for each mistake."""


def dotted(place: Place) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")


def nearest(word: str, choices: list[str]) -> str:
    match = get_close_matches(word.lower().replace("-", "_"), choices, n=1, cutoff=0.5)
    return f"did you mean {match[0]!r}?" if match else f"choose from {', '.join(sorted(choices))}"


def explain(root: type[BaseModel], error: ErrorDetails) -> tuple[Place, str]:
    place, owner = _follow(root, error["loc"])
    kind, context = error["type"], error.get("ctx", {})
    if kind == "extra_forbidden":
        return place, f"unknown key {clean(str(place[-1]), 60)!r}; {nearest(str(place[-1]), list(owner.model_fields))}"
    if kind == "missing":
        return place, f"add the required key {place[-1]!r}"
    if kind == "union_tag_not_found":
        return place, "add the required key 'type'"
    if kind == "union_tag_invalid":
        tags = [tag.strip(" '") for tag in context["expected_tags"].split(",")]
        return (*place, "type"), f"unknown type {clean(context['tag'], 60)!r}; {nearest(context['tag'], tags)}"
    known = next((text for prefix, text in _EXPECTED.items() if kind.startswith(prefix)), None)
    return place, known or error["msg"].removeprefix("Value error, ").replace("Input should", "must")


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from models_in(argument)


def _follow(root: type[BaseModel], location: Place) -> tuple[Place, type[BaseModel]]:
    """Drop the union tags from pydantic's location, and find the model that owns its last key."""
    place: list[str | int] = []
    owner, candidates = root, [root]
    for part in location:
        if isinstance(part, str) and len(candidates) > 1:
            candidates = [model for model in candidates if part in get_args(model.model_fields["type"].annotation)]
            continue
        place.append(part)
        if isinstance(part, str) and candidates:
            owner = candidates[0]
            field = owner.model_fields.get(part)
            candidates = list(models_in(field.annotation)) if field else []
    return tuple(place), owner
