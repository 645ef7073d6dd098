"""Reads an evidence bundle of any released format, or a recording taken out of one."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from .. import observations as seen
from ..config import Thresholds
from ..detection import is_sound
from ..history.bundles import FORMAT
from ..incidents import Subject
from ..redact import clean
from ..target import recording
from . import format1
from .recorded import Recorded

SIZE_LIMIT = 64 * 2**20
LINE_LIMIT = 2**20
LATEST = 4e9  # the year 2096
_KINDS = {kind.__name__: kind for kind in get_args(seen.Observation)}


class Damaged(Exception):
    """The file is not a bundle that can be replayed, for the reason given."""


class _Header(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)
    format: int
    epoch: float = Field(ge=0, le=LATEST)
    target: str
    url: str | None
    labels: dict[str, str]


def read_bundle(path: Path) -> Recorded:
    try:
        if path.is_dir() or path.suffix == ".jsonl":
            return _read_files(path)
        if path.stat().st_size > SIZE_LIMIT:
            raise Damaged(f"it is over the limit of {SIZE_LIMIT // 2**20} MB")
        with zipfile.ZipFile(path) as archive:
            marker = next((name for name in archive.namelist() if name.rpartition("/")[2] == "FORMAT"), "FORMAT")
            return _read_files(zipfile.Path(archive, marker.removesuffix("FORMAT")))
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise Damaged(f"it is not a whole zip file ({error}); download it again") from None
    except OSError as error:
        raise Damaged(error.strerror or str(error)) from None


def _read_files(folder: Path | zipfile.Path) -> Recorded:
    if folder.is_file():
        return _read_recording(folder)
    version = _text(folder / "FORMAT").strip()
    if version == "1":
        try:
            return format1.rebuild(
                json.loads(_text(folder / "incident.json")), list(_rows(folder / "observations.jsonl"))
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise Damaged(f"its files are not as format 1 has them ({_why(error)})") from None
    if version != str(FORMAT):
        raise Damaged(f"it has format {clean(version, 20)!r}; this release reads 1 to {FORMAT}, so upgrade it")
    return _read_recording(folder / "recording.jsonl")


def _text(file: Path | zipfile.Path) -> str:
    if not file.is_file():
        raise Damaged(f"it holds no {file.name}, so it is not a whole evidence bundle")
    with file.open("rb") as stream:
        data = stream.read(SIZE_LIMIT + 1)
    if len(data) > SIZE_LIMIT:
        raise Damaged(f"{file.name} is over the limit of {SIZE_LIMIT // 2**20} MB")
    return data.decode("utf-8-sig", errors="replace")


def _rows(file: Path | zipfile.Path) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(_text(file).split("\n"), 1):
        if line.strip():
            try:
                yield dict(json.loads(line[:LINE_LIMIT]))
            except (ValueError, TypeError, RecursionError):
                raise Damaged(f"line {number} of {file.name} is not a JSON object") from None


def _read_recording(file: Path | zipfile.Path) -> Recorded:
    rows, observations, unknown = _rows(file), [], set()
    try:
        first = next(rows, {})
        if isinstance(first.get("format"), int) and first["format"] > recording.FORMAT:
            raise Damaged(f"its recording has format {first['format']}, from a newer release; upgrade this one")
        header = _Header.model_validate(first)
        for row in rows:
            if (kind := str(row.get("kind"))) in _KINDS:
                observations.append(observation(row, header.epoch))
            else:
                unknown.add(clean(kind, 40))
    except ValueError as error:
        raise Damaged(f"{file.name} is damaged after {len(observations)} observations ({_why(error)})") from None
    if not observations:
        raise Damaged(f"{file.name} holds no observations")
    notes = [f"Observations of unknown kinds were left out: {', '.join(sorted(unknown)[:8])}."] * bool(unknown)
    return Recorded(Subject(header.target, header.url, header.labels), header.epoch, observations, notes)


@cache
def _adapter(kind: str) -> TypeAdapter[seen.Observation]:
    return TypeAdapter(_KINDS[kind])


def observation(row: dict[str, Any], epoch: float) -> seen.Observation:
    if row.get("is_vllm") is False:  # older recordings say this in place of what the server's profile allows
        row = row | {"counts_steps": False, "times_tokens": False, "hides_queue": True, "python": False}
    event = _adapter(row["kind"]).validate_json(json.dumps(row, allow_nan=False))
    if not all(0 <= epoch + getattr(event, name, event.at) <= LATEST for name in ("at", "started", "onset")):
        raise ValueError("a time is out of range")
    if isinstance(event, seen.Configured):
        known = {name: value for name, value in event.settings.items() if name in Thresholds.model_fields}
        return replace(event, settings=Thresholds.model_validate(known).changed())
    if isinstance(event, seen.Baseline | seen.SiblingSpeed) and not is_sound(event):
        raise ValueError("a baseline holds a number that is no time or load")
    return event


def _why(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return clean(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 150)
    return clean(f"{type(error).__name__}: {error}", 150)
