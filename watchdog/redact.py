"""Keeps secrets out of text. Everything that came from outside passes through `clean` or `scrub`."""

import re

from .text import one_line

MASK = "***"
_SHORTEST = 4  # masking a shorter value would shred ordinary words
_known: list[str] = []

# Secrets that the watchdog was never given, such as the key in vLLM's own start-up line.
_BY_SHAPE = re.compile(
    r"""(?ix)
    ( \b(?:api[_-]?keys?|hf_token|access_token|auth_token|password|secret) ['"]? \s*[=:]\s*
      | --(?:api-key|hf-token)\s+ )
      (?!None\b | (?:unknown|must|the|give)\ ) (?: \[[^\]]{0,2000}\] | '[^']{0,2000}' | "[^"]{0,2000}" | [^\s,&'")}]+ )
    | ( \bBearer\s+ ) [\w.~+/=-]{6,}
    | ( :// ) [^/\s:@]{0,200}:[^/\s@]{1,200} (?=@)
    | \bhf_[A-Za-z0-9]{20,}
    """
)
_PLAIN_WORDS = re.compile(r"(?i:bearer) [a-z]{2,15}(?![\w~+/=-])|[\w-]+: [a-z]{2,15} [a-z]")


def register(*secrets: str) -> None:
    """Remember values to mask. Rotated ones stay, since an error may still quote them."""
    fresh = {secret for secret in secrets if len(secret) >= _SHORTEST}.difference(_known)
    if fresh:
        _known[:] = sorted([*_known, *fresh], key=len, reverse=True)


def _without_known(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    return text


def _masked(found: re.Match[str]) -> str:
    return (found[1] or found[2] or found[3] or "") + MASK


def scrub(text: str) -> str:
    return _BY_SHAPE.sub(_masked, _without_known(text))


def clean_prose(text: str, limit: int = 300) -> str:
    """As `clean`, for what a person wrote: in "secret: rotation failed", the second word is no secret."""

    def mask(found: re.Match[str]) -> str:
        return found[0] if _PLAIN_WORDS.match(found.string, found.start()) else _masked(found)

    return one_line(_BY_SHAPE.sub(mask, _without_known(text[: limit + 8192])), limit)


def clean(text: str, limit: int = 300) -> str:
    """One bounded, printable line without secrets."""
    return one_line(scrub(text[: limit + 8192]), limit)
