"""Loads the settings again on request, or when any file that they came from changes."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..config import Config, ConfigError, Overrides, load, mistyped_variables
from ..logs import Catalogue
from ..threads import in_background

POLL = 1
log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    config: Config
    catalogue: Catalogue | None  # None: the built-in one, which is read only if some target has a log
    problems: Sequence[str] = ()  # mistakes that must not keep the watchdog from watching


class Reloader:
    def __init__(self, path: Path | None, overrides: Overrides) -> None:
        self._path, self._overrides = path, overrides
        self._files: set[Path] = set()
        self._loaded_from: dict[Path, bytes] = {}
        self.requested = asyncio.Event()
        self.problem = ""

    def load(self) -> Loaded:
        before = self._contents()
        try:
            config = load(self._path, self._overrides, files_read=self._files)
            return Loaded(
                config, Catalogue.load(config.causes) if config.causes else None, mistyped_variables(self._path)
            )
        finally:
            self._loaded_from = self._contents() | before

    def _contents(self) -> dict[Path, bytes]:
        """By content, since a ConfigMap's swap of a symlink changes nothing else that can be relied on."""
        digests = dict.fromkeys(self._files, b"")
        for path in digests:
            with contextlib.suppress(OSError):
                digests[path] = hashlib.sha256(path.read_bytes()).digest() if path.is_file() else b""
        return digests

    async def run(self, apply: Callable[[Loaded], None]) -> None:
        previous = self._loaded_from
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.requested.wait(), POLL if self._files else None)
            contents = await in_background(self._contents)
            # Twice the same, so that a file caught half written is not taken.
            if self.requested.is_set() or self._loaded_from != contents == previous:
                self.requested.clear()
                await self.reload(apply)
            previous = contents

    async def reload(self, apply: Callable[[Loaded], None]) -> None:
        try:
            apply(await in_background(self.load))
        except ConfigError as error:
            self.problem = str(error)
            log.error("The new settings are refused, and the old ones stay: %s", error)
        except Exception as error:
            self.problem = type(error).__name__
            log.exception("Reloading failed inside the watchdog")
        else:
            self.problem = ""
            log.info("Settings reloaded")
