"""Reads YAML as plain text values, remembering the line of each."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from ..decoding import decoded
from .errors import ConfigError, Place, dotted

_VARIABLE = re.compile(r"\$(\$)?\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_DEEPEST = 20
_LARGEST_MB = 4
MOST_VALUES = 250_000


@dataclass
class Document:
    """Settings before validation. Scalars stay text, so `name: no` and `api_key: 0123` mean what they say."""

    data: Any = field(default_factory=dict)
    origins: dict[Place, str] = field(default_factory=dict)

    def origin(self, place: Place) -> str:
        while place and place not in self.origins:
            place = place[:-1]
        return self.origins.get(place, "settings")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_MB * 2**20 + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > _LARGEST_MB * 2**20:
        raise ConfigError(f"{path} is over the limit of {_LARGEST_MB} MB; is it the right file?")
    return decoded(data)


def read_document(path: Path, environ: Mapping[str, str] | None = None) -> Document:
    """Parse a file. With `environ`, replace `${VAR}` and `${VAR:-default}` in its values."""
    # Pasting from a web page or a chat leaves no-break spaces and code fences.
    text = re.sub(r"(?m)^[ \u00a0]+", lambda indent: " " * len(indent[0]), read_text(path).rstrip("\x1a"))
    text = re.sub(r"(?m)^```.*", "", re.sub("(?<=[:-])\u00a0", " ", text))
    _refuse_if_too_large(path, text)
    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = (error.problem_mark.line if error.problem_mark else 0) + 1
        source = "".join(text.splitlines()[line - 1 : line])
        hint = "; indent with spaces, not tabs" if "\t" in source else ""
        hint = hint or ('; inside {...} or [...], quote a variable: "${VAR}"' if "${" in source else "")
        raise ConfigError(f"{path}:{line}: not valid YAML: {error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{path}: not valid YAML: it holds control characters or is nested too deeply") from None
    if root is None:
        raise ConfigError(f"{path}:1: the file is empty")
    reader = _Reader(path, environ)
    reader.origins[()] = f"{path}:1"
    return Document(reader.convert(root, ()), reader.origins)


def too_many_values(path: Path) -> ConfigError:
    return ConfigError(f"{path} has over {MOST_VALUES:,} values, counting each use of an anchor")


def _refuse_if_too_large(path: Path, text: str) -> None:
    """Count with libyaml, which is 20 times as fast as the parser whose messages we show, and keeps nothing."""
    values = 0
    key_is_next: list[bool | None] = [None]  # for each open collection; None for a list
    with contextlib.suppress(yaml.YAMLError):
        for event in yaml.parse(text, Loader=yaml.CSafeLoader):
            if isinstance(event, yaml.NodeEvent):
                values += not key_is_next[-1]
                key_is_next[-1] = None if key_is_next[-1] is None else not key_is_next[-1]
            if isinstance(event, yaml.CollectionStartEvent):
                key_is_next.append(isinstance(event, yaml.MappingStartEvent) or None)
            elif isinstance(event, yaml.CollectionEndEvent):
                key_is_next.pop()
            if values > MOST_VALUES:
                raise too_many_values(path)
            if len(key_is_next) > 2 * _DEEPEST:
                raise ConfigError(f"{path}: not valid YAML: it is nested too deeply")


class _Reader:
    def __init__(self, path: Path, environ: Mapping[str, str] | None) -> None:
        self._path = path
        self._environ = environ
        self._values = 0
        self.origins: dict[Place, str] = {}

    def convert(self, node: yaml.Node, place: Place) -> Any:
        where = self.origins.setdefault(place, f"{self._path}:{node.start_mark.line + 1}")
        self._values += 1
        if self._values > MOST_VALUES:
            raise too_many_values(self._path)
        if len(place) > _DEEPEST:
            raise ConfigError(f"{where}: an anchor refers to itself, or the file is nested too deeply")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*place, index)) for index, item in enumerate(node.value)]
        return None if node.tag.endswith(":null") else self._expand(node.value, place)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            where = f"{self._path}:{key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{where}: a key must be plain text; quote a value that starts with {{ or [")
            if key.value == "<<":
                for base in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(base, yaml.MappingNode):
                        raise ConfigError(f"{where}: << must refer to a mapping")
                    merged = {**self.convert(base, (*place, "<<")), **merged}
            elif key.value in own:
                raise ConfigError(f"{where}: {key.value!r} is given twice; remove one")
            else:
                self.origins[(*place, key.value)] = where
                own[key.value] = self.convert(value, (*place, key.value))
        return {key: value for key, value in {**merged, **own}.items() if value is not None}

    def _expand(self, text: str, place: Place) -> str:
        environ = self._environ
        if environ is None:
            return text

        def value(found: re.Match[str]) -> str:
            escaped, name, default = found.groups()
            if escaped:
                return found[0][1:]
            if default is None and name not in environ:
                raise ConfigError(
                    f"{self.origins[place]}: {dotted(place)}: the environment variable {name} is not set;"
                    f" set it, or write ${{{name}:-default}}"
                )
            return environ.get(name) or default or ""

        return _VARIABLE.sub(value, text)
