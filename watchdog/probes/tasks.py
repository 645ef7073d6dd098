"""What a canary asks of each kind of server, and what a sound reply to it holds."""

import io
import wave
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from .replies import first

CHAT = "/v1/chat/completions"
PROMPT = "Count on: one, two, three,"


class Task(NamedTuple):
    body: Callable[[str], dict[str, Any]]
    result: Callable[[dict[str, Any]], Any] | None = None  # None for a completion, which is streamed
    noun: str = "a completion"
    audio: bool = False


def _number(item: dict[str, Any], key: str) -> Any:
    """Zero is a sound score, so it stands beside a 1. NaN arrives as null."""
    return [item[key], 1] if key in item else None


_RERANK = Task(
    lambda text: {"query": text, "documents": ["four"]},
    lambda reply: _number(first(reply, "results"), "relevance_score"),
    "a ranking",
)
_SCORE = Task(
    lambda text: {"text_1": text, "text_2": "four"}, lambda reply: _number(first(reply, "data"), "score"), "a score"
)
# In the order in which they are tried. The first three are OpenAI's own.
TASKS = {
    CHAT: Task(lambda text: {"messages": [{"role": "user", "content": text}]}),
    "/v1/completions": Task(lambda text: {"prompt": text}),
    "/v1/embeddings": Task(lambda text: {"input": text}, lambda r: first(r, "data").get("embedding"), "an embedding"),
    "/v1/rerank": _RERANK,
    "/rerank": _RERANK,
    "/v1/score": _SCORE,
    "/score": _SCORE,
    "/v1/audio/transcriptions": Task(
        lambda _: {"language": "en", "temperature": "0", "max_completion_tokens": "4"},
        lambda reply: [1] if isinstance(reply.get("text"), str) else None,  # silence may be heard as anything
        "a transcription",
        audio=True,
    ),
}


@cache
def silence() -> bytes:
    """Half a second, as a WAV file."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(bytes(16_000))
    return buffer.getvalue()
