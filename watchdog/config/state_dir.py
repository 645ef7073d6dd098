"""Where the watchdog keeps its state when the settings do not say."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from .values import parse_listen

_MACHINE_ID = Path("/etc/machine-id")
_USUAL_HOSTS = ("127.0.0.1", "localhost", "0.0.0.0", "::", "::1")


def default_state_dir(listen: str, environ: Mapping[str, str]) -> Path | None:
    """Return a folder for this machine and this address, so that watchdogs with one home folder do not collide."""
    host, port = parse_listen(listen)
    root = Path(environ.get("XDG_STATE_HOME", ""))
    if not root.is_absolute():  # the XDG specification says to ignore a relative path
        try:
            root = Path(environ.get("HOME") or Path.home()) / ".local/state"
        except RuntimeError:
            return None
    machine = ""
    with contextlib.suppress(OSError):  # a container has none, and its host name changes
        machine = _MACHINE_ID.read_text(errors="replace").strip()[:8]
    parts = [machine, "" if host in _USUAL_HOSTS else host, str(port)]
    return root / "vllm-watchdog" / "-".join(filter(None, parts)) if port else None
