"""Reads the replies of vLLM's OpenAI routes, in the shapes of 0.3 to 0.35."""

import json
import math
import re
from typing import Any

from ..observations import Outcome
from ..redact import clean

# What an error's text means, whatever its status: some versions label even a dead engine 400. From 0.34 the text of
# that error is generic, so it counts as any other failure and /health tells the rest.
MEANINGS = (
    (re.compile(r"currently busy|backlog limit|queue is full"), Outcome.BUSY),
    (re.compile(r"Generation is paused|currently scaling|rank has been retired"), Outcome.RESTING),
    (
        re.compile(
            r"EngineCore encountered|Engine(Dead|Client)\w*Error|engine has faulted|Background loop|loop has died"
        ),
        Outcome.ENGINE_DEAD,
    ),
    (re.compile(r"model .{0,300} does not exist"), Outcome.UNKNOWN_MODEL),
)
STATUSES = {
    401: Outcome.UNAUTHORIZED,
    403: Outcome.UNAUTHORIZED,
    408: Outcome.FAILED,
    429: Outcome.THROTTLED,
    501: Outcome.BAD_ENDPOINT,
}
_REPEATED = re.compile(r"(.{1,60}?)\1{2,}", re.DOTALL)
SOUND_OPENING = 3


class Refusal(Exception):
    def __init__(self, outcome: Outcome, detail: str, status: int = 0) -> None:
        super().__init__(detail)
        self.outcome = outcome
        self.detail = detail
        self.status = status


def parse(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def first(reply: dict[str, Any], key: str) -> dict[str, Any]:
    items = reply.get(key)
    return items[0] if isinstance(items, list) and items and isinstance(items[0], dict) else {}


def is_error(reply: dict[str, Any]) -> bool:
    return bool(reply.get("error")) or reply.get("object") == "error"


def refusal(status: int, reply: dict[str, Any]) -> Refusal:
    """Classify an error, which may have come inside an HTTP 200."""
    error = reply.get("error")
    inner = error if isinstance(error, dict) else reply
    message = clean(str(inner.get("message") or inner.get("detail") or error or ""), 200)
    if status == 200 and isinstance(inner.get("code"), int):
        status = inner["code"]
    detail = f"HTTP {status}: {message}" if message else f"HTTP {status}"
    for pattern, outcome in MEANINGS:
        if pattern.search(message):
            return Refusal(outcome, detail, status)
    usual = Outcome.FAILED if status >= 500 or status == 200 else Outcome.BAD_ENDPOINT
    return Refusal(STATUSES.get(status, usual), detail, status)


def text_of(choice: dict[str, Any]) -> str | None:
    """A choice's text, reasoning included. None for the opening chunk, which 0.3.0 sends before any work."""
    message = choice.get("delta") or choice.get("message")
    if not isinstance(message, dict):
        return str(choice.get("text") or "")
    text = "".join(str(message.get(key) or "") for key in ("reasoning", "reasoning_content", "content"))
    return None if "role" in message and not text else text


def answer_of(choice: dict[str, Any]) -> str:
    """A choice's text, without the reasoning that a parser has set apart."""
    message = choice.get("delta") or choice.get("message")
    return str((message.get("content") if isinstance(message, dict) else choice.get("text")) or "")


def after_thinking(text: str) -> str:
    """Return the text after the reasoning, which stays in it without a parser. The prompt may open the tag."""
    answer = text.rpartition("</think>")[2]
    return answer.partition("<think>")[0].strip()


def oddness(pieces: list[str], tokens: int) -> str:
    """Describe output as NaN gives it: one token repeated, which may print as nothing.

    The first token comes from the prefill, so it can be sound when all decoding is not.
    """
    for skipped in range(min(SOUND_OPENING, max(0, min(len(pieces), tokens) - 3)) + 1):
        text = "".join(pieces[skipped:]).strip()[:2000]
        after = " after a sound opening" if skipped else ""
        if not text:
            return f"only blank tokens{after}"
        # A small model may loop over a phrase and be sound, so the unit must repeat about once for each token.
        found = _REPEATED.fullmatch(re.sub(r"\s+", "", text))
        if found and len(found[0]) >= len(found[1]) * (tokens - skipped) / 2:
            return f"one token repeated{after}, {clean(text, 40)!r}"
    return ""


def vector_oddness(vector: list[Any]) -> str:
    valid = all(isinstance(x, int) or (isinstance(x, float) and math.isfinite(x)) for x in vector)
    return "" if valid and any(vector) else "NaN or zeros"
