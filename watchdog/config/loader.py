"""Combines the file, the environment and the flags. Flags win over the environment, which wins over the file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .document import Document, read_document, read_text
from .environment import read_environment, unknown_variables
from .errors import SECRET_KEYS, ConfigError, Place, dotted, explain
from .schema import Config
from .state_dir import default_state_dir
from .target import CREDENTIALS, DEFAULT_URL
from .values import as_list, is_off

_FREE_FORM = ("labels", "headers", "match")


@dataclass(frozen=True)
class Overrides:
    """What the command line said: targets to add, and values by their place in the settings."""

    urls: Sequence[str] = ()
    values: Mapping[Place, Any] = field(default_factory=dict)


def load(
    path: Path | None = None,
    overrides: Overrides | None = None,
    environ: Mapping[str, str] | None = None,
    files_read: set[Path] | None = None,
) -> Config:
    """Return valid settings or raise ConfigError. Files that they depend on are added to `files_read`."""
    environ = os.environ if environ is None else environ
    files_read = set() if files_read is None else files_read
    document = Document()
    if path:
        files_read.add(path)
        document = read_document(path, environ)
    if not isinstance(document.data, dict):
        raise ConfigError(f"{path}:1: the file must be a mapping with keys such as targets and receivers")
    base = path.parent if path else Path()
    _overlay(document, overrides or Overrides(), environ)
    _read_secret_files(document, document.data, (), base, files_read)
    _apply_defaults(document)
    try:
        config = Config.model_validate(document.data, context={"base": base})
    except ValidationError as invalid:
        problems: dict[tuple[str, str], str] = {}
        explained = [explain(Config, error) for error in invalid.errors()]
        # A mistake in the defaults is one mistake, however many targets inherit it.
        for place, message in sorted(explained, key=lambda found: found[0][:1] != ("defaults",)):
            origin = document.origin(place)
            problems.setdefault((origin, message), f"{origin}: {dotted(place)}: {message}")
        raise ConfigError("\n".join(problems.values())) from None
    if config.protect_reads and not config.api_token:
        raise ConfigError(f"{document.origin(('protect_reads',))}: protect_reads needs an api_token; add one")
    files_read.update(config.causes, (target.ca_file for target in config.targets if target.ca_file))
    if "state_dir" not in config.model_fields_set:
        return config.model_copy(update={"state_dir": default_state_dir(config.listen, environ)})
    return config


def mistyped_variables(path: Path | None, environ: Mapping[str, str] | None = None) -> list[str]:
    """Describe each `VLLM_WATCHDOG_*` variable that is no setting, and that the file does not use either."""
    environ = os.environ if environ is None else environ
    unknown = dict(unknown_variables(environ))
    text = read_text(path) if path and unknown else ""
    return [problem for name, problem in unknown.items() if f"${{{name}" not in text]


def _overlay(document: Document, overrides: Overrides, environ: Mapping[str, str]) -> None:
    data = document.data
    given = [*read_environment(environ)]
    given += [("command line", place, value) for place, value in overrides.values.items() if value is not None]
    receivers: dict[str | int, int] = {}
    for origin, place, value in given:
        if place[0] == "receivers":
            entries = _list(document, "receivers")
            if place[1] not in receivers:
                receivers[place[1]] = len(entries)
                document.origins["receivers", len(entries)] = origin
                entries.append({"type": place[1]})
            place = ("receivers", receivers[place[1]], place[2])
        _put(document, place, value, origin)

    own = {place[0] for _, place, _ in given}
    name = data.pop("name") if "name" in own else None
    from_environment = as_list(data.pop("url")) if "url" in own else []
    targets = _list(document, "targets")
    urls = list(overrides.urls) or from_environment
    if not urls and not targets and not data.get("discovery"):
        if "targets" in data and ("targets",) in document.origins:
            return  # an explicit empty list
        urls = [DEFAULT_URL]
    if name and len(urls) != 1:
        raise ConfigError(f"{document.origin(('name',))}: a name needs exactly one URL outside the config file")
    for url in urls:
        document.origins["targets", len(targets)] = "command line" if overrides.urls else document.origin(("url",))
        targets.append({"url": url, "name": name or (len(urls) == 1 and data.get("pod")) or ""})


def _list(document: Document, key: str) -> list[Any]:
    entries = document.data.setdefault(key, [])
    if not isinstance(entries, list):
        raise ConfigError(f"{document.origin((key,))}: {key}: must be a list, each item starting with '- '")
    return entries


def _put(document: Document, place: Place, value: Any, origin: str) -> None:
    node = document.data
    for depth, key in enumerate(place[:-1], 1):
        node = node[key] if isinstance(key, int) else node.setdefault(key, {})
        if not isinstance(node, dict) and key != "receivers":
            raise ConfigError(f"{document.origin(place[:depth])}: {dotted(place[:depth])}: must be a mapping")
    key = str(place[-1])
    if key.removesuffix("_file") in SECRET_KEYS:
        node.pop(key.removesuffix("_file"), None)
        node.pop(f"{key}_file", None)
    # A relative path outside the file is relative to the working directory.
    is_path = key.endswith("_file") or (key.endswith("_dir") and not is_off(value))
    node[key] = str(Path(value).expanduser().absolute()) if is_path else value
    document.origins[place] = origin


def _read_secret_files(document: Document, node: Any, place: Place, base: Path, files_read: set[Path]) -> None:
    """Replace `KEY_file: PATH` by `KEY: content`, for every key that holds a secret."""
    if isinstance(node, list):
        for index, item in enumerate(node):
            _read_secret_files(document, item, (*place, index), base, files_read)
    if not isinstance(node, dict):
        return
    for key in [key for key in node if key not in _FREE_FORM]:
        plain = key.removesuffix("_file")
        if plain == key or plain not in SECRET_KEYS:
            _read_secret_files(document, node[key], (*place, key), base, files_read)
            continue
        origin = document.origins[(*place, plain)] = document.origin((*place, key))
        where = f"{origin}: {dotted((*place, key))}"
        if plain in node:
            raise ConfigError(f"{where}: give {plain} or {key}, not both")
        file = base / Path(str(node.pop(key))).expanduser()
        files_read.add(file)
        try:
            node[plain] = read_text(file).strip()
        except ConfigError as error:
            raise ConfigError(f"{where}: {error}") from None
        if not node[plain]:
            raise ConfigError(f"{where}: {file} is empty")


def _apply_defaults(document: Document) -> None:
    defaults = document.data.get("defaults", {})
    if not isinstance(defaults, dict):
        return
    targets = document.data["targets"]
    for index, target in enumerate(targets):
        target = {"url": target} if isinstance(target, str) else target
        targets[index] = _inherit(document, target, ("targets", index), defaults, ("defaults",))
    # Whoever can edit a discovery source could otherwise collect the key meant for the static targets.
    public = {key: value for key, value in defaults.items() if key not in CREDENTIALS}
    for index, block in enumerate(_list(document, "discovery")):
        if isinstance(block, dict):
            place = ("discovery", index, "defaults")
            block["defaults"] = _inherit(document, block.get("defaults", {}), place, public, ("defaults",))


def _inherit(document: Document, own: Any, place: Place, defaults: Any, source: Place) -> Any:
    if not isinstance(own, dict) or not isinstance(defaults, dict):
        return own
    merged = dict(own)
    for key, value in defaults.items():
        if key in own:
            merged[key] = _inherit(document, own[key], (*place, key), value, (*source, key))
        else:
            document.origins[(*place, key)] = document.origin((*source, key))
            merged[key] = (
                _inherit(document, {}, (*place, key), value, (*source, key)) if isinstance(value, dict) else value
            )
    return merged
