"""What a server's command line says about it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from .. import policy

LARGEST_CONFIG = 2**20
_SHORT_FLAGS = {
    "-n": "nnodes",
    "-r": "node-rank",
    "-dpn": "data-parallel-rank",
    "-dpr": "data-parallel-start-rank",
    "-dpl": "data-parallel-size-local",
    "-dpb": "data-parallel-backend",
    "-dph": "data-parallel-hybrid-lb",
    "-dpe": "data-parallel-external-lb",
    "-dpa": "data-parallel-address",
}
_BACKENDS = ("data-parallel-backend", "distributed-executor-backend")
_ONLY_WITH_OTHER_HOSTS = {*_SHORT_FLAGS.values()} - {"nnodes", "node-rank", *_BACKENDS}


class Arguments(NamedTuple):
    other_hosts: bool  # some of its ranks may be elsewhere
    connector: str


def read(words: Sequence[str], folder: Path) -> Arguments:
    """`folder` is the process's own in /proc, through which its `--config` file is read."""
    flags = _flags(words)
    if "config" in flags:
        from_file = _config(folder, flags["config"])
        if from_file is None:  # it could say anything, and this answer asks for more proof
            return Arguments(True, policy.connector_in(" ".join(words)))
        flags = from_file | flags
    other_hosts = (
        bool(flags.keys() & _ONLY_WITH_OTHER_HOSTS)
        or flags.get("nnodes", "1") != "1"
        or any(flags.get(name, "mp") not in ("mp", "uni") for name in _BACKENDS)
    )
    return Arguments(other_hosts, policy.connector_in(" ".join([*words, *flags.values()])))


def _flags(words: Sequence[str]) -> dict[str, str]:
    flags = {}
    for word, following in zip(words, [*words[1:], ""], strict=True):
        flag, equals, value = word.partition("=")
        if flag in _SHORT_FLAGS or flag.startswith("--"):
            flags[_SHORT_FLAGS.get(flag) or _name(flag)] = value if equals else following
    return flags


def _name(flag: object) -> str:
    return re.sub("^-+", "", str(flag)).replace("_", "-")


def _config(folder: Path, name: str) -> dict[str, str] | None:
    path = folder / "root" / name[1:] if name.startswith("/") else folder / "cwd" / name
    with suppress(OSError, yaml.YAMLError, AttributeError, RecursionError):
        if path.is_file() and path.stat().st_size <= LARGEST_CONFIG:
            return {_name(key): str(value) for key, value in yaml.safe_load(path.read_bytes()).items()}
    return None
