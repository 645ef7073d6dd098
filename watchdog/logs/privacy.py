"""Keeps what users sent and were told out of evidence and output."""

import re

REMOVED = "[removed]"
# Records that exist to echo a request. Nothing after these words is ever read.
ECHO = re.compile(
    r"Received request [^\s:]{0,200}|Generated response [^\s:]{0,200}|Request [^\s:]{1,200} details"
    r"|Dumping scheduler output|response_body="
)
_KEY = r"""(?:prompts?|prompt_token_ids|messages|content|inputs?|output|text|body)\\?['"]?\s?[:=]\s?b?\\?"""
_FIELD = re.compile(rf"""\b{_KEY}['"\[{{\u2018\u201c]|\binput_value=|\b[Pp]rompt: """)
# From here on, a record's strings may be a user's.
STRINGS = re.compile(rf"""{ECHO.pattern}|{_KEY}(?=['"\[{{])""")
HEAD = re.compile(r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)(?: {1,4}\d\d-\d\d \d\d:\d\d:\d\d|: )")
_QUOTE_OR_HEAD = re.compile(rf"""['"]|{HEAD.pattern}""")
_STRING_BODY = {quote: re.compile(rf"[^{quote}\\]*(?:\\.[^{quote}\\]*)*", re.DOTALL) for quote in "'\""}
_TRAITS = {
    r"(?:structured_outputs|guided_decoding)=[A-Z]\w+Params": "structured output",
    r"lora_request=LoRARequest": "an adapter",
    r"mm_(?:features|inputs|kwargs)=\[[^\]]": "an image, video or sound",
    r"prompt_logprobs=\d": "prompt_logprobs",
}


def without_prompt(message: str) -> str:
    """Cut a message where a user's text may begin."""
    if found := ECHO.search(message):
        message = f"{message[: found.end()]} {REMOVED}"
    if found := _FIELD.search(message):
        message = message[: found.start()] + REMOVED
    return message


def request_in(message: str) -> str:
    """The size and the kind of the newest request in vLLM's dump of the step that crashed. None of its text."""
    if not message.startswith("Dumping scheduler output"):
        return ""
    size = re.search(r"prompt_token_ids_len=(\d{1,9})", message)
    traits = [words for pattern, words in _TRAITS.items() if re.search(pattern, message)]
    if not size:
        return f"requests with {' and '.join(traits)}" if traits else ""
    return " and ".join([f"a new request with {int(size[1]):,} prompt tokens", *traits])


def string_end(text: str, start: int) -> int:
    """Where the Python string literal that opens at `start` stops: at its closing quote, if it has one."""
    body = _STRING_BODY[text[start]].match(text, start + 1)
    return body.end() if body else start + 1


def empty_strings(line: str) -> tuple[str, str]:
    """Empty the strings of every echoed request, so that none can pass for a record.

    Also returns the text that reopens a string which the line leaves unclosed.
    """
    kept, position = [], 0
    while echo := STRINGS.search(line, position):
        kept.append(line[position : echo.end()])
        position = echo.end()
        while (found := _QUOTE_OR_HEAD.search(line, position)) and found[0] in "'\"":
            kept.append(line[position : found.start()])
            end = string_end(line, found.start())
            if line[end : end + 1] != found[0]:
                return "".join(kept), found[0] + line[end:]
            kept.append(found[0] * 2)
            position = end + 1
    return "".join(kept) + line[position:], ""


def last_record_start(line: str) -> int:
    return max((found.start() for found in HEAD.finditer(line)), default=line.rfind("\r") + 1)
