"""The known causes of failure: the built-in ones, and a user's own."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..config import ConfigError
from ..config.document import read_document
from ..config.errors import dotted, explain
from ..text import alternatives

DATA = Path(__file__).parent / "data"
RESTART = {
    "helps": "A restart brings it back, though it may happen again.",
    "unsure": "A restart helps only if the cause has passed.",
    "futile": "A restart alone will not help.",
}


@dataclass(frozen=True, slots=True)
class Cause:
    id: str
    title: str
    explanation: str
    remedies: tuple[str, ...]
    quote: str
    source: str


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seen: re.Pattern[str]
    remedies: list[str]


class Entry(BaseModel):
    """The head of data/causes.yaml explains each field."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str = Field(min_length=1)
    title: str = Field(min_length=1)
    pattern: re.Pattern[str]
    keywords: list[str] = []
    rank: Literal["root", "general", "symptom", "place", "consequence"] = "root"
    server: Literal["", "SGLang", "llama.cpp", "Ollama"] = ""
    restart: Literal["helps", "unsure", "futile"] | None = None
    fatal: bool = False
    startup: bool = False
    last_word: Literal["dead", "degraded", "stalled", "misconfigured"] | None = None
    lasting: Literal["kv_transfer_failing", "erroring"] | None = None
    explanation: str = ""
    remedies: list[str] = []
    cases: list[Case] = []
    source: str = ""
    examples: list[str] = []
    own: bool = Field(False, exclude=True)  # from a user's file, and so meant for whatever server they run

    @property
    def state_at_the_end(self) -> Literal["dead", "degraded", "stalled", "misconfigured"]:
        """The state of a log that ends on this error."""
        return self.last_word or ("stalled" if self.rank in ("symptom", "consequence") else "dead")

    @field_validator("pattern", mode="before")
    @classmethod
    def _compiles(cls, pattern: Any) -> re.Pattern[str]:
        try:
            compiled = re.compile(pattern)
        except (re.error, TypeError, OverflowError, RecursionError) as error:
            raise ValueError(f"must be a regular expression ({error})") from None
        if compiled.search(""):
            raise ValueError("matches every line; make it more specific")
        return compiled


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal["1"] = "1"
    causes: list[Entry]


class Catalogue:
    def __init__(self, entries: Sequence[Entry]) -> None:
        """If two entries have the same id, the first is kept."""
        unique: dict[str, Entry] = {}
        for entry in entries:
            unique.setdefault(entry.id, entry)
        self.by_id = unique
        self.entries = tuple(entry for entry in unique.values() if entry.rank != "place")
        self.places = tuple(entry for entry in unique.values() if entry.rank == "place")
        self._filters = [(word, entry) for entry in self.entries for word in entry.keywords or [""]]
        self.words = frozenset(word for word, _ in self._filters)
        self._any = any_of(self.words)

    @classmethod
    def load(cls, extra: Sequence[Path] = ()) -> "Catalogue":
        """The entries of the files in `extra`, then the built-in ones."""
        if not extra:
            return _built_in()
        own = [entry.model_copy(update={"own": True}) for path in extra for entry in _read(path)]
        return cls([*own, *_built_in().by_id.values()])

    def match(self, message: str) -> tuple[Entry, int] | None:
        """The first entry that matches, and where."""
        if self._any.search(message):
            for word, entry in self._filters:
                if word in message and (found := entry.pattern.search(message)):
                    return entry, found.start()
        return None

    def place_of(self, frame: str) -> Entry | None:
        return next((entry for entry in self.places if entry.pattern.search(frame)), None)


def any_of(words: Iterable[str]) -> re.Pattern[str]:
    return re.compile(alternatives(word[:40] for word in words))


@cache
def _built_in() -> Catalogue:
    return Catalogue(_read(DATA / "causes.yaml") + _read(DATA / "places.yaml"))


def _read(path: Path) -> list[Entry]:
    document = read_document(path)
    try:
        entries = _File.model_validate(document.data).causes
    except ValidationError as invalid:
        problems = []
        for error in invalid.errors():
            place, mend = explain(_File, error)
            name = _name(document.data, error["loc"])
            problems.append(f"{document.origin(place)}: {dotted(place) or 'the file'}{name}: {mend}")
        raise ConfigError("\n".join(problems)) from None
    for index, entry in enumerate(entries):
        words = entry.keywords or [""]
        if not all(entry.pattern.search(text) and any(word in text for word in words) for text in entry.examples):
            where = document.origin(("causes", index, "examples"))
            raise ConfigError(
                f"{where}: causes[{index}] ({entry.id}): the pattern or its keywords do not match every example"
            )
    return entries


def _name(data: Any, location: tuple[str | int, ...]) -> str:
    try:
        return f" ({data['causes'][location[1]]['id']})"
    except (LookupError, TypeError):
        return ""
