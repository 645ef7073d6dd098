"""Loads the settings again on request, or when any file that they came from changes."""

import asyncio
import contextlib
import hashlib
import logging
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from ..config import Config, ConfigError, Overrides, load, mistyped_variables
from ..config.environment import PREFIX, is_for_a_receiver
from ..logs import Catalogue
from ..threads import in_background

POLL = 1
_PLACING = (f"{PREFIX}LISTEN", f"{PREFIX}STATE_DIR")  # the manifest and its probes rely on these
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
        self._environ = dict(os.environ)
        self._left_out: list[str] = []  # why, for each setting that a sidecar runs without
        self.requested = asyncio.Event()
        self.problem = ""

    def load(self) -> Loaded:
        before = self._contents()
        try:
            config = load(self._path, self._overrides, self._environ, files_read=self._files)
            problems = [*self._left_out, *mistyped_variables(self._path, self._environ)]
            return Loaded(config, Catalogue.load(config.causes) if config.causes else None, problems)
        finally:
            self._loaded_from = self._contents() | before

    def leave_out(self, error: ConfigError) -> bool:
        """Drop the settings that `error` blames, if this is a sidecar. Return whether any were dropped.

        A sidecar that exits takes vLLM out of its Service, so it runs with whatever is valid.
        """
        if not self._environ.get(f"{PREFIX}POD"):
            return False
        own = [name for name in self._environ if name.startswith(PREFIX) and name != f"{PREFIX}POD"]
        origins = {line.partition(":")[0] for line in str(error).splitlines()}
        blamed = [name for name in own if name in origins]
        if not blamed and self._path:
            self._path = None
        else:
            # Where the error names no variable, the receivers are the last to go.
            blamed = blamed or [name for name in own if not is_for_a_receiver(name) and name not in _PLACING] or own
            if not blamed:
                return False
        for name in blamed:
            del self._environ[name]
        self._left_out += [f"{line.removesuffix('.')}." for line in str(error).splitlines()]
        return True

    def _contents(self) -> dict[Path, bytes]:
        """Read the watched files. Only their content shows that a ConfigMap has swapped its symlink."""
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
