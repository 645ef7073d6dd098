"""Masks secrets in text: those that the watchdog was given, and whatever is named or shaped like one.

Every way out passes its free text through `scrub`. Plain words stay, so that "Secret: Vault is down" can be read.
"""

import re

from .text import one_line

MASK = "***"
_SHORTEST = 4  # masking a shorter value would shred ordinary words
_known: list[str] = []

_SHAPES = re.compile(
    r"""(?x)
      \b(?: (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[\w-]{30,}
          | (?:hf|gh[pousr]|gsk|github_pat)_[A-Za-z0-9_]*[A-Za-z0-9]{20,}
          | (?:sk|nvapi|glpat|xox[a-z])-(?=[\w-]{0,200}\d|[\w-]{0,20}[A-Za-z]{20})[\w-]{12,}
          | eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]* )
    | (?<=://) [^/\s:@]{0,200}:[^/\s@]{1,200} (?=@)
    | (?<=hooks\.slack\.com/services/) [\w/]+
    | (?<=PRIVATE\ KEY-----) (?:\s|\\n)* [A-Za-z0-9+/=]{16} (?:[A-Za-z0-9+/=\s]|\\n)*
    """
)
# The end of a name is enough, so that OPENAI_API_KEY is found as api_key is.
_NAME = r"""
    (?i: (?:api|access|secret|private|master|routing|license|account|subscription)[_-]?keys?(?:[_-]?id)?
       | secret | passw(?:or)?d | passphrase | credentials? | token | authorization | cookie )
    | (?<=[A-Z]_) (?:KEY|PASS|PWD) | (?<=[?&]) (?i:key|sig|[\w-]{0,20}signature)
"""
_QUOTED = r"""\[[^\]]{0,2000}\] | \\?'[^']{0,2000}' | \\?"[^"]{0,2000}" """
_BARE = r"""[^\s,&'"\\)}\]]+"""
_FLAG = re.compile(rf"(?x) --[\w-]{{0,40}}?(?:{_NAME}) (?:['\"],)? (?P<values> (?:\ +(?!-)(?:{_QUOTED}|{_BARE}))+ )")
_ASSIGNED = re.compile(
    rf"""(?x) (?:{_NAME}) (?:\\?['"])? [ \t]{{0,20}} (?P<sign>[=:]) [ \t]{{0,20}}
    (?P<scheme> (?i:bearer|basic|token)\ +(?=[^\s]) )? (?P<value> {_QUOTED} | {_BARE} )"""
)
_BEARER = re.compile(r"(?i:\bbearer) +(?P<value>[\w.~+/=-]{6,})")

# A language model's tokens are no secrets.
_MODEL_TOKEN = re.compile(
    r"(?i)(?<![a-z])(?:[be]o[st]|pad|unk|sep|cls|mask|image|video|audio|stop|start|end|first|next|last|per|new|special"
    r"|unexpected|invalid|unknown|output|input|prompt)[_ -]?$"
)
_NO_VALUE = re.compile(r"None|null|[Tt]rue|[Ff]alse|\[\]|''|\"\"")
_WORD = re.compile(r"(?=[A-Za-z]*[aeiouyAEIOU])[A-Za-z][a-z]{0,14}(?=[.;:!?]?$)")
_REMARK = re.compile(r"(?i)[a-z]{3,}(?:ed|ing)|invalid|wrong|unknown|empty|absent|none|unset|ok|unavailable")
_JOINING_WORD = re.compile(
    r"(?i)(?:an?|and|are|as|at|but|does|flag|for|from|has|if|in|is|must|needs|of|on|option|or|requires|so|that|the|then"
    r"|to|too|was|when|which|with|you)\W?"
)


def register(*secrets: str) -> None:
    """Remember values to mask. Rotated ones stay, since an error may still quote them."""
    fresh = {secret for secret in secrets if len(secret) >= _SHORTEST}.difference(_known)
    if fresh:
        _known[:] = sorted([*_known, *fresh], key=len, reverse=True)


def scrub(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, MASK)
    text = _SHAPES.sub(MASK, text)
    text = _ASSIGNED.sub(_mask_assigned, text)
    if "--" in text:
        text = _FLAG.sub(_mask_flag, text)
    return _BEARER.sub(_mask_bearer, text)


def clean(text: str, limit: int = 300) -> str:
    """Return the text as one printable line, within the limit and without secrets."""
    return one_line(scrub(text[: limit + 8192]), limit)


def _up_to(found: re.Match[str], group: str) -> str:
    return found.string[found.start() : found.start(group)]


def _mask_assigned(found: re.Match[str]) -> str:
    value, before = found["value"], found.string[max(0, found.start() - 20) : found.start()]
    is_token = found[0].lower().startswith("token")
    if _NO_VALUE.fullmatch(value) or (is_token and (_MODEL_TOKEN.search(before) or re.fullmatch(r"[\d.]{1,7}", value))):
        return found[0]
    word = _WORD.match(value) if found["sign"] == ":" and not found["scheme"] else None
    sentence_goes_on = re.match(r" [A-Za-z]+(?:[ .,;]|$)", found.string[found.end() : found.end() + 40])
    if word and (sentence_goes_on or _REMARK.fullmatch(word[0])):
        return found[0]
    return _up_to(found, "value") + MASK


def _mask_flag(found: re.Match[str]) -> str:
    """A flag may take several values. They end at the next flag, or where a sentence goes on."""
    name = _up_to(found, "values")
    if name.endswith("token") and _MODEL_TOKEN.search(name.removesuffix("token")):
        return found[0]
    words = found["values"].split(" ")
    end = next((place for place, word in enumerate(words) if _JOINING_WORD.fullmatch(word)), len(words))
    return name + " ".join([word and MASK for word in words[:end]] + words[end:])


def _mask_bearer(found: re.Match[str]) -> str:
    return found[0] if _WORD.match(found["value"]) else _up_to(found, "value") + MASK
