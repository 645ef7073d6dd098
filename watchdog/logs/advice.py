"""What to do about an error: what the catalogue says of it, and what follows from its kind and its phase."""

import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import quote_plus

from ..config.document import read_document
from .catalogue import DATA, RESTART, Cause, Entry
from .clue import Clue
from .flags import named_in, reworded
from .frames import function_of, package_of
from .records import Record
from .setting import LLAMA_CPP, OLLAMA, SGLANG, VLLM, Setting

_NOT_WORDS = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|\{.*|\S*[/\\@=\d]\S*""")
TRACKERS = {
    VLLM: "vllm-project/vllm",
    SGLANG: "sgl-project/sglang",
    LLAMA_CPP: "ggml-org/llama.cpp",
    OLLAMA: "ollama/ollama",
}


@dataclass(frozen=True, slots=True)
class _Row:
    """Of a table in advice.yaml, which explains the fields."""

    pattern: str = ""
    title: str = ""
    advice: str = ""
    advice_for: dict[str, str] = field(default_factory=dict)
    restart: str = ""
    only_at_start: bool = False
    of_the_host: bool = False
    vague: bool = False


_NO_ROW = _Row(vague=True)


@cache
def _table(name: str) -> list[_Row]:
    return [_Row(**row) for row in read_document(DATA / "advice.yaml").data[name]]


def _first(table: str, *texts: str, during_start: bool) -> _Row:
    rows = (row for row in _table(table) if during_start or not row.only_at_start)
    return next((row for row in rows if any(re.search(row.pattern, text) for text in texts)), _NO_ROW)


def cause_of(clue: Clue, setting: Setting, *, during_start: bool) -> Cause:
    entry = clue.entry
    listed = _remedies_of(entry, setting) if entry else []
    if entry is None or len(listed) < len(entry.remedies):
        return _worked_out(clue, setting, during_start=during_start)
    remedies = listed
    if entry.restart:
        remedies = [_about_restarting(entry.restart, in_doubt=during_start and not entry.startup), *listed]
    if entry.rank == "general" and not during_start:
        remedies += [*_in_play(setting), _search(clue, setting)]
    title = _said(entry.title, entry, setting) or entry.title
    return Cause(entry.id, title, _said(entry.explanation, entry, setting), tuple(remedies), clue.quote, entry.source)


def _about_restarting(restart: str, *, in_doubt: bool) -> str:
    """What brings a serving engine back is `in_doubt` for one that has not served yet, and may never."""
    return RESTART["unsure" if in_doubt and restart == "helps" else restart]


def _said(text: str, entry: Entry, setting: Setting) -> str:
    """One of an entry's texts, for the server of this log. Empty if it does not apply there."""
    # Ollama prints llama.cpp's errors, and has none of its flags.
    is_its_own = entry.own or (entry.server and (entry.server, setting.title) != (LLAMA_CPP, OLLAMA))
    return text if is_its_own else reworded(text, setting.title)


def _remedies_of(entry: Entry, setting: Setting) -> list[str]:
    return [said for remedy in entry.remedies if (said := _said(remedy, entry, setting))]


def _worked_out(clue: Clue, setting: Setting, *, during_start: bool) -> Cause:
    """For an error that is not in the catalogue, or is there with remedies that this server cannot follow."""
    server = setting.title
    package = package_of(clue.frames)
    entry = clue.entry or clue.place
    said = (clue.record.message, clue.outer, clue.code if clue.says_little else "", f"raised in {package}")
    kind = _first("kinds", *said, during_start=during_start)
    if clue.is_echo and not clue.entry:
        kind = _table("echo")[0]
    phase = _first("phases", *clue.frames, clue.quote, during_start=during_start) if during_start else _NO_ROW

    restart = kind.restart or (clue.entry and clue.entry.restart) or ("futile" if during_start else "helps")
    remedies = [_about_restarting(restart, in_doubt=during_start)]
    if not clue.entry and (named := named_in(f"{clue.record.message} {clue.outer}", setting)):
        remedies.append(f"The message names {', '.join(named)}: change that as it says.")
    of_its_kind = kind.advice_for.get(server, kind.advice).format(server=server, package=package or server)
    listed = _remedies_of(entry, setting) if entry else []
    kind_says_more = not (clue.entry or kind.vague)
    advice = [of_its_kind, *listed] if kind_says_more else [*listed, of_its_kind]
    remedies += [each for each in advice if each] or [phase.advice.format(server=server)]
    if not kind.of_the_host:
        remedies += [*([] if during_start else _in_play(setting)), _search(clue, setting)]

    title = " ".join(filter(None, [kind.title or "An error", phase.title]))
    explanation = "The quoted line is the innermost error of the first process that failed."
    if package:
        explanation += f" It was raised in {package}."
    if entry and not kind_says_more:
        title = _said(entry.title, entry, setting) or title
        explanation = _said(entry.explanation, entry, setting) or explanation
    name, source = (entry.id, entry.source) if entry else ("unknown", "")
    return Cause(name, title, explanation, tuple(filter(None, remedies)), clue.quote, source)


def _in_play(setting: Setting) -> list[str]:
    facts = []
    if setting.request:
        facts.append(f"It was running {setting.request}; the same request may crash it again.")
    if setting.features:
        facts.append(f"In play: {', '.join(setting.features)}. If it returns, turn them off one at a time.")
    return facts


def _search(clue: Clue, setting: Setting) -> str:
    """Whatever is quoted, numbered or a path may be a user's, and stays out of the link."""
    words = re.findall(r"[A-Za-z_]{2,40}", _NOT_WORDS.sub(" ", clue.record.message))[:10]
    if clue.says_little and (function := function_of(clue.frames)):
        words.append(function)
    link = f"https://github.com/{TRACKERS[setting.title]}/issues?q={quote_plus(' '.join(words))}"
    version = f"This is {setting.title} {setting.version}. " if setting.version else ""
    return f"{version}See whether a newer version has mended it, and if so upgrade: {link}"


def stopped_start(last_step: Record, setting: Setting) -> Cause:
    step = _first("steps", last_step.message, during_start=True)
    remedies = [step.advice or "See whether it still uses CPU, disk or network; if so, wait."]
    if setting.title in (VLLM, SGLANG):
        remedies.append("While it lasts, run py-spy dump --pid on each of its processes.")
    title = f"The start has got as far as {step.title}" if step.title else "The start has got this far"
    return Cause("last_step", title, "No error follows this line.", tuple(remedies), last_step.text(), "")
