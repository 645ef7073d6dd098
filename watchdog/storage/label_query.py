"""A filter as people type it, such as `model=qwen dead`. Every page and the API read it alike.

Terms for different labels must all hold; of those for one label, any. Case does not matter, and `*` is any text.
A value that something has in full picks only that. Otherwise, and unless it is in quotes, a part of a value will do.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..detection import State

MOST_TERMS = 20
LONGEST = 2000
_TERM = r"""(?:([\w.]+)\s*=\s*)?(?:"([^"]*)"|'([^']*)'|({value}))"""
_BY_WORDS = re.compile(_TERM.format(value=r"[^\s,]+"))
_BY_COMMAS = re.compile(_TERM.format(value=r"[^\s,][^,]*"))
_STATES = frozenset(state.value for state in State)
Labels = Mapping[str, str]


class Term(NamedTuple):
    label: str  # empty for a bare word, which may be in any
    pattern: str
    quoted: bool

    def holds(self, labels: Labels) -> bool:
        values = [labels.get(self.label, "")] if self.label else labels.values()
        return any(fnmatchcase(value, self.pattern) for value in values)


def lowered(labels: Mapping[str, object]) -> dict[str, str]:
    return {name.lower(): str(value).lower() for name, value in labels.items()}


def exactly(labels: Labels) -> str:
    """The filter for just these values."""
    return ",".join(f"{name}='{value}'" if '"' in value else f'{name}="{value}"' for name, value in labels.items())


def _terms(text: str, splitter: re.Pattern[str]) -> list[Term]:
    terms = []
    for found in splitter.finditer(text.lower()):
        value = (found[2] or found[3] or found[4] or "").strip()
        label = found[1] or ("state" if value in _STATES else "")
        terms.append(Term(label, value.replace("[", "[[]").replace("?", "[?]"), found[4] is None))
    return terms


class LabelQuery(NamedTuple):
    terms: tuple[Term, ...] = ()

    @staticmethod
    def check(text: str) -> None:
        if len(text) > LONGEST or len(_terms(text, _BY_WORDS)) > MOST_TERMS:
            raise ValueError(f"A filter has at most {MOST_TERMS} terms and {LONGEST:,} characters.")

    @staticmethod
    def labels_in(text: str) -> list[str]:
        return [term.label for term in _terms(text, _BY_WORDS) if term.label]

    @classmethod
    def read(cls, text: str, known: Callable[[], Iterable[Labels]]) -> "LabelQuery":
        """`known` gives the lowered labels of all that there is to choose from."""

        def exists(term: Term) -> bool:
            return any(map(term.holds, known()))

        def settled(term: Term) -> Term:
            whole = term.quoted or (bool(term.label) and exists(term))
            return term if whole else term._replace(pattern=f"*{term.pattern}*")

        words, phrases = _terms(text, _BY_WORDS), _terms(text, _BY_COMMAS)
        has_spaces_in_values = phrases != words and all(map(exists, phrases))
        return cls(tuple(phrases if has_spaces_in_values else map(settled, words)))

    def takes(self, labels: Labels) -> bool:
        """The labels are lowered."""
        held = {term.label for term in self.terms if term.label and term.holds(labels)}
        return all(term.label in held if term.label else term.holds(labels) for term in self.terms)
