"""Targets from Prometheus `file_sd` files."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ..config import ConfigError, Target
from ..config.discovery import FileDiscovery
from ..config.document import MOST_VALUES, read_document, read_text, too_many_values
from ..threads import in_background
from .source import DiscoveryError, Source
from .template import Template

_SHAPE = "write a list of {targets: [host:port], labels: {name: value}}"


class FileSource(Source):
    def __init__(self, settings: FileDiscovery) -> None:
        super().__init__(str(settings.path), settings.refresh)
        self._path = settings.path
        self._template = Template(settings)
        self._files: dict[Path, tuple[str, list[Target]]] = {}  # the last good text of each, and its targets

    async def _look(self) -> None:
        errors = await in_background(self._read)
        if self._files or not errors:
            found: dict[str, Target] = {}
            for _, targets in self._files.values():
                found |= {target.name: target for target in reversed(targets) if target.name not in found}
            self._found((found[name] for name in sorted(found)), all_well=not errors)
        if errors:
            raise DiscoveryError(errors[0])

    def _read(self) -> list[str]:
        """Read the files. As in Prometheus, a bad file keeps its last targets and holds up no other file."""
        known, files, errors = {target.name: target for target in self.targets or ()}, {}, []
        for path in _matches(self._path):
            try:
                if (text := read_text(path)) != self._files.get(path, (None,))[0]:
                    targets = [
                        known[new.name] if known.get(new.name) == new else new for new in self._parse(path, text)
                    ]
                    self._files[path] = (text, targets)
            except (ConfigError, DiscoveryError) as error:
                errors.append(str(error))
            if path in self._files:
                files[path] = self._files[path]
        self._files = files
        return errors

    def _parse(self, path: Path, text: str) -> list[Target]:
        try:
            groups = json.loads(text, parse_int=str, parse_float=str)
        except (ValueError, RecursionError) as error:
            if path.suffix == ".json":
                raise DiscoveryError(f"{path}: not valid JSON: {error}") from None
            groups = read_document(path).data
        if next(islice(_values(groups), MOST_VALUES, None), False):
            raise too_many_values(path)
        try:
            return [
                self._template.target(address, labels) for address, labels in _entries([] if groups is None else groups)
            ]
        except DiscoveryError as error:
            raise DiscoveryError(f"{path}: {error}") from None


def _values(document: Any) -> Iterator[bool]:
    """Yield once for each value, however deep."""
    left = [document]
    while left:
        yield True
        value = left.pop()
        left += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _matches(pattern: Path) -> list[Path]:
    """A glob may match nothing, but the folder that it starts from must be readable."""
    wild = next((index for index, part in enumerate(pattern.parts) if re.search(r"[*?[]", part)), None)
    if wild is None or pattern.is_file():
        return [pattern]
    folder = Path(*pattern.parts[:wild])
    try:
        next(folder.iterdir(), None)
    except OSError as error:
        raise DiscoveryError(f"cannot read {folder}: {error.strerror}") from None
    # As in a shell, wildcards skip hidden files: those are an editor's, or half written.
    hidden = pattern.name.startswith(".")
    paths = folder.glob(str(pattern.relative_to(folder)))
    return sorted(path for path in paths if path.is_file() and path.name.startswith(".") == hidden)


def _entries(groups: Any) -> Iterator[tuple[str, dict[str, str]]]:
    if not isinstance(groups, list):
        raise DiscoveryError(_SHAPE)
    for number, group in enumerate(groups, 1):
        malformed = DiscoveryError(f"group {number} is malformed; {_SHAPE}")
        if not isinstance(group, dict) or group.keys() - {"targets", "labels"}:
            raise malformed
        addresses, labels = group.get("targets") or [], group.get("labels") or {}
        if not isinstance(addresses, list) or not isinstance(labels, dict):
            raise malformed
        labels = {name: json.dumps(text) if isinstance(text, bool) else text or "" for name, text in labels.items()}
        if not all(isinstance(text, str) for text in [*addresses, *labels.values()]):
            raise malformed
        yield from ((address, labels) for address in addresses)
