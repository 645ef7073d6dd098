"""The bundle saved before a restart destroys what an engineer needs."""

import asyncio
import contextlib
import io
import json
import logging
import shlex
import zipfile
from collections.abc import Callable, Container
from pathlib import Path

from ..config.target import Evidence
from ..incidents import Incident
from ..redact import scrub
from ..restart.command import run_command
from ..threads import in_background

FORMAT = 2
FILE_LIMIT = 4 * 2**20
MEMORY_LIMIT = 8 * 2**20
DISK_LIMIT = 256 * 2**20
Files = dict[str, str | bytes]  # text is cut and cleaned of secrets; bytes are stored as they are
log = logging.getLogger(__name__)


def with_incident(bundle: bytes, incident: Incident) -> bytes:
    """Return the bundle with the incident as it stands now. A bundle that is damaged is returned as it is."""
    buffer = io.BytesIO()
    try:
        with zipfile.ZipFile(io.BytesIO(bundle)) as old, zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                is_the_incident = name == "incident.json"
                new.writestr(name, json.dumps(incident.to_json(), indent=1) if is_the_incident else old.read(name))
    except zipfile.BadZipFile:
        return bundle
    return buffer.getvalue()


class Bundles:
    """Zip files under the state directory, or the newest few in memory where there is none."""

    def __init__(self, state_dir: Path | None) -> None:
        self._folder = state_dir / "evidence" if state_dir else None
        self._in_memory: dict[str, bytes] = {}
        self._packing = asyncio.Lock()

    async def run_commands(self, incident: Incident, settings: Evidence) -> dict[str, str]:
        results = await asyncio.gather(*(run_command(words, incident, settings.timeout) for words in settings.commands))
        return {
            f"command-{number}.txt": f"$ {shlex.join(words)}\n{result.output}\n[{result.outcome}]\n"
            for number, (words, result) in enumerate(zip(settings.commands, results, strict=True), 1)
        }

    async def save(self, incident_id: str, files: Callable[[], Files]) -> None:
        """Add files to a bundle, in place of any of the same names. `files` is called in another thread."""
        async with self._packing:
            unsaved = await in_background(lambda: self._save(incident_id, files()))
        self._in_memory.pop(incident_id, None)
        if unsaved:
            self._in_memory[incident_id] = unsaved
            while len(self._in_memory) > 1 and sum(map(len, self._in_memory.values())) > MEMORY_LIMIT:
                del self._in_memory[next(iter(self._in_memory))]

    def _save(self, incident_id: str, files: Files) -> bytes | None:
        """Returns the bundle if the disk would not take it."""
        earlier: Files = {}
        with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(self.read(incident_id) or b"")) as old:
            earlier = {name: old.read(name) for name in old.namelist()}
        buffer, fresh = io.BytesIO(), {name: content for name, content in files.items() if content}
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as bundle:
            for name, content in (earlier | {"FORMAT": b"%d\n" % FORMAT} | fresh).items():
                data = content if isinstance(content, bytes) else scrub(content[:FILE_LIMIT]).encode(errors="replace")
                bundle.writestr(name, data)
        if self._folder:
            try:
                self._folder.mkdir(exist_ok=True, mode=0o700)
                partial = self._folder / f"{incident_id}.partial"
                partial.write_bytes(buffer.getvalue())
                partial.replace(partial.with_suffix(".zip"))
                return None
            except OSError as error:
                log.error("Cannot save evidence in %s (%s); it is kept in memory", self._folder, error.strerror)
        return buffer.getvalue()

    def read(self, incident_id: str) -> bytes | None:
        if incident_id not in self._in_memory and self._folder:
            with contextlib.suppress(OSError):
                return (self._folder / f"{incident_id}.zip").read_bytes()
        return self._in_memory.get(incident_id)

    def prune(self, kept_incidents: Container[str], before: float) -> None:
        """Remove the oldest beyond the limit, and those older than `before` whose incident is gone."""
        with contextlib.suppress(OSError):
            files = sorted(self._folder.iterdir(), key=lambda path: -path.stat().st_mtime) if self._folder else []
            total = 0
            for path in (path for path in files if path.suffix in (".zip", ".partial")):
                total += path.stat().st_size
                if total > DISK_LIMIT or (path.stem not in kept_incidents and path.stat().st_mtime < before):
                    path.unlink()
