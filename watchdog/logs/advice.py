"""What to do about an error, from what can be seen: its phase, its kind, its package and the flags that it names."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import quote_plus

from ..config.document import read_document
from .catalogue import DATA, RESTART, Cause, Entry
from .clue import Clue
from .records import Record
from .setting import VLLM, Setting

# An installed package comes first, since the environment's own folder is often named vllm.
_PACKAGE = re.compile(r".*(?:(?:site|dist)-packages|/python)/(\w+)/|.*/(vllm\w*|sglang|transformers_modules)/")
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]{2,50}")
_VARIABLE = re.compile(
    r"\b(?:VLLM|SGLANG|OLLAMA|NCCL|GLOO|HF|PYTORCH|TRITON|LD)_[A-Z0-9_]{2,50}|\bCUDA_(?:HOME|VISIBLE_DEVICES)"
)
_ARGUMENT = re.compile(r"\b([a-z]{2,20}(?:_[a-z0-9]{1,20}){1,6}|dtype|quantization)\b[`']?(?:(?: \(|=)([\w.]{1,20}))?")
_LIKE_AN_ARGUMENT = re.compile(r"(?:max|gpu|kv_cache|enable|disable|limit)_|\w+_(?:parallel_size|backend|parser)$")
_FOR_ANOTHER_SERVER = re.compile(r"(?<!\w)--?[a-z]|VLLM_|vLLM|vllm")
_NOT_WORDS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|\{.*|\S*[/\\@=\d]\S*""")
TRACKERS = {
    VLLM: "vllm-project/vllm",
    "SGLang": "sgl-project/sglang",
    "llama.cpp": "ggml-org/llama.cpp",
    "Ollama": "ollama/ollama",
}


@cache
def _table(name: str) -> list[dict[str, Any]]:
    rows = read_document(DATA / "advice.yaml").data[name]
    return [row | {"pattern": re.compile(row["pattern"])} for row in rows]


def _first(table: str, *texts: str) -> dict[str, Any]:
    """The first row that matches any of the texts. Empty if none does."""
    return next((row for row in _table(table) if any(map(row["pattern"].search, texts))), {})


def shows_a_start(clue: Clue) -> bool:
    return any(_first("starts", frame) for frame in clue.frames)


def cause_of(clue: Clue, setting: Setting, *, during_start: bool) -> Cause:
    entry = clue.entry or clue.place
    if entry and (entry.own or entry.server or setting.title == VLLM) and not _is_ollamas(entry, setting):
        remedies = [*entry.remedies, *_about_the_crash(clue, setting, during_start=during_start)]
        restart = "futile" if during_start and not clue.entry else entry.restart
        if not clue.entry:
            remedies = [*_named_settings(clue, setting), *remedies]
        first = [RESTART[restart]] if restart else []
        return Cause(entry.id, entry.title, entry.explanation, (*first, *remedies), clue.quote, entry.source)
    return _worked_out(clue, setting, during_start=during_start)


def _is_ollamas(entry: Entry, setting: Setting) -> bool:
    """It prints llama.cpp's errors, and has none of its flags."""
    return entry.server == "llama.cpp" and setting.title == "Ollama"


def _worked_out(clue: Clue, setting: Setting, *, during_start: bool) -> Cause:
    """For an error that is not in the catalogue, or is there with another server's remedies."""
    kind = _first("kinds", clue.record.message) or _first("kinds", clue.outer)
    if kind.get("only_at_start") and not during_start:
        kind = {}
    phase = _first("phases", *reversed(clue.frames), clue.quote) if during_start else {}
    package = _package(clue)
    words = {"server": setting.title, "package": package or setting.title}
    restart = kind.get("restart") or ("futile" if during_start else "helps")
    advice = kind.get(setting.title) or kind.get("advice") or phase.get("advice")
    entry = clue.entry
    remedies = [
        RESTART[restart],
        *_named_settings(clue, setting),
        *(remedy for remedy in (entry.remedies if entry else ()) if not _FOR_ANOTHER_SERVER.search(remedy)),
        *([advice.format(**words)] if advice else []),
    ]
    if not kind.get("of_the_host"):
        remedies += _about_the_crash(clue, setting, during_start=during_start) or [_search(clue, setting)]
    title = " ".join(filter(None, [kind.get("title", "An error"), phase.get("when")]))
    where = f" It was raised in {package}." if package else ""
    explanation = f"The quoted line is the innermost error of the first process that failed.{where}"
    if entry and not _FOR_ANOTHER_SERVER.search(entry.title):
        return Cause(entry.id, entry.title, explanation, tuple(remedies), clue.quote, "")
    return Cause("unknown", title, explanation, tuple(remedies), clue.quote, "")


def _package(clue: Clue) -> str:
    found = next(filter(None, map(_PACKAGE.match, reversed(clue.frames))), None)
    return found[found.lastindex or 1] if found else ""


def _named_settings(clue: Clue, setting: Setting) -> list[str]:
    named = list(dict.fromkeys(_names_in(f"{clue.record.message} {clue.outer}", setting)))[:4]
    return [f"The message names {', '.join(named)}: change that as it says."] if named else []


def _names_in(message: str, setting: Setting) -> Iterator[str]:
    flags = dict.fromkeys(_FLAG.findall(message), "")
    if setting.title in (VLLM, "SGLang") and not message.startswith(("AttributeError", "TypeError", "NameError")):
        for name, value in _ARGUMENT.findall(message):
            if setting.value_of(name) is not None or _LIKE_AN_ARGUMENT.match(name):
                flag = f"--{name.replace('_', '-')}"
                flags[flag] = flags.get(flag) or value
    for flag, said in flags.items():
        value = said or setting.value_of(flag[2:].replace("-", "_"))
        yield f"{flag} (now {value})" if value else flag
    yield from _VARIABLE.findall(message)


def _about_the_crash(clue: Clue, setting: Setting, *, during_start: bool) -> list[str]:
    """For a crash under load that no entry explains in full."""
    if during_start or (clue.entry and clue.entry.rank != "general"):
        return []
    facts = []
    if setting.request:
        facts.append(f"It was running {setting.request}; the same request may crash it again.")
    if setting.features:
        facts.append(f"In play: {', '.join(setting.features)}. If it returns, turn them off one at a time.")
    return [*facts, _search(clue, setting)]


def _search(clue: Clue, setting: Setting) -> str:
    """Whatever is quoted, numbered or a path may be a user's, and stays out of the link."""
    words = re.findall(r"[A-Za-z_]{2,40}", _NOT_WORDS.sub(" ", clue.record.message))[:10]
    link = f"https://github.com/{TRACKERS[setting.title]}/issues?q={quote_plus(' '.join(words))}"
    version = f"This is {setting.title} {setting.version}. " if setting.version else ""
    return f"{version}See whether a newer version has mended it, and if so upgrade: {link}"


def stopped_start(last_step: Record, setting: Setting) -> Cause:
    step = _first("steps", last_step.message)
    stacks = (
        ["While it lasts, run py-spy dump --pid on each of its processes."] if setting.title in (VLLM, "SGLang") else []
    )
    remedies = (step.get("advice", "See whether it still uses CPU, disk or network; if so, wait."), *stacks)
    title = f"The start has got as far as {step['what']}" if step else "The start has got this far"
    return Cause("last_step", title, "No error follows this line.", remedies, last_step.text(), "")
