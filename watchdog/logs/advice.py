"""Explains an error, and gives a remedy only where the catalogue or the error's own words support one."""

import re
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import quote_plus

from ..config.document import read_document
from .catalogue import DATA, RESTART, Case, Cause, Entry
from .clue import Clue
from .flags import named_in, reworded
from .frames import function_of, line_of, package_of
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
    """A row of a table in advice.yaml, which explains the fields."""

    pattern: str = ""
    title: str = ""
    advice: str = ""
    advice_for: dict[str, str] = field(default_factory=dict)
    restart: str = ""
    only_at_start: bool = False


_NO_ROW = _Row()


@cache
def _table(name: str) -> list[_Row]:
    return [_Row(**row) for row in read_document(DATA / "advice.yaml").data[name]]


def _first(table: str, *texts: str, during_start: bool) -> _Row:
    rows = (row for row in _table(table) if during_start or not row.only_at_start)
    return next((row for row in rows if any(re.search(row.pattern, text) for text in texts)), _NO_ROW)


def cause_of(clue: Clue, setting: Setting, *, during_start: bool) -> Cause:
    entry = clue.entry
    if entry is None:
        return _worked_out(clue, setting, during_start=during_start)
    case = case_of(clue, setting)
    wanted = case.remedies if case else entry.remedies
    remedies = _remedies_of(entry, wanted, setting)
    if len(remedies) < len(wanted):
        return _worked_out(clue, setting, during_start=during_start)
    if entry.restart:
        remedies.insert(0, _about_restarting(entry.restart, in_doubt=during_start and not entry.startup))
    if entry.rank == "general" and not during_start:
        remedies.append(_search(clue, setting))
    title = _said(entry.title, entry, setting) or entry.title
    explanation = _said(entry.explanation, entry, setting) + _running(setting, during_start=during_start)
    return Cause(entry.id, title, explanation, tuple(remedies), clue.quote, entry.source)


def case_of(clue: Clue, setting: Setting) -> Case | None:
    """The special case of the clue's entry that this log shows."""
    said = f"{clue.record.message} {setting.meeting.message if setting.meeting else ''}"
    return next((case for case in clue.entry.cases if case.seen.search(said)), None) if clue.entry else None


def _about_restarting(restart: str, *, in_doubt: bool) -> str:
    """What brings a serving engine back is `in_doubt` for one that has not served yet, and may never."""
    return RESTART["unsure" if in_doubt and restart == "helps" else restart]


def _said(text: str, entry: Entry, setting: Setting) -> str:
    """Reword one of an entry's texts for this log's server. The result is empty if the text does not apply."""
    # Ollama prints llama.cpp's errors, and has none of its flags.
    is_its_own = entry.own or (entry.server and (entry.server, setting.title) != (LLAMA_CPP, OLLAMA))
    return text if is_its_own else reworded(text, setting.title)


def _remedies_of(entry: Entry, remedies: list[str], setting: Setting) -> list[str]:
    return [said for remedy in remedies if (said := _said(remedy, entry, setting))]


def _worked_out(clue: Clue, setting: Setting, *, during_start: bool) -> Cause:
    """Explains an error that is not in the catalogue, or is there with remedies that this server cannot follow."""
    server = setting.title
    package = package_of(clue.frames)
    entry = clue.entry or clue.place
    said = (clue.record.message, clue.outer, clue.code if clue.says_little else "", f"raised in {package}")
    kind = _first("kinds", *said, during_start=during_start)
    if clue.is_echo and not clue.entry:
        kind = _table("echo")[0]
    phase = _first("phases", *clue.frames, clue.quote, during_start=during_start) if during_start else _NO_ROW

    remedies = []
    if restart := kind.restart or (clue.entry and clue.entry.restart):
        remedies.append(_about_restarting(restart, in_doubt=during_start))
    if not clue.entry and (named := named_in(f"{clue.record.message} {clue.outer}", setting)):
        remedies.append(f"The message names {', '.join(named)}: change that as it says.")
    if entry and (clue.entry or not kind.advice):
        remedies += _remedies_of(entry, entry.remedies, setting)
    remedies.append(kind.advice_for.get(server, kind.advice).format(server=server, package=package or server))
    if clue.place and not during_start:  # a crash in the server's own code is often a bug that others have met
        remedies.append(_search(clue, setting))

    title = " ".join(filter(None, [kind.title or "An error", phase.title]))
    explanation = "The quoted line is the innermost error of the first process that failed."
    if entry and (clue.entry or not kind.advice):
        title = _said(entry.title, entry, setting) or title
        explanation = _said(entry.explanation, entry, setting) or explanation
    explanation += _place(clue) + _running(setting, during_start=during_start)
    name, source = (entry.id, entry.source) if entry else ("unknown", "")
    return Cause(name, title, explanation, tuple(filter(None, remedies)), clue.quote, source)


def _place(clue: Clue) -> str:
    if not (line := line_of(clue.frames)):
        return ""
    package = package_of(clue.frames)
    return f" The error was raised at {line}, in {function_of(clue.frames)}{f' ({package})' if package else ''}."


def _running(setting: Setting, *, during_start: bool) -> str:
    return f" The engine was running {setting.request}." if setting.request and not during_start else ""


def _search(clue: Clue, setting: Setting) -> str:
    """Whatever is quoted, numbered or a path may be a user's, and stays out of the link."""
    words = re.findall(r"[A-Za-z_]{2,40}", _NOT_WORDS.sub(" ", clue.record.message))[:10]
    if clue.says_little and (function := function_of(clue.frames)):
        words.append(function)
    link = f"https://github.com/{TRACKERS[setting.title]}/issues?q={quote_plus(' '.join(words))}"
    version = f"This is {setting.title} {setting.version}. " if setting.version else ""
    return f"{version}See whether the error is known, and whether a newer version has mended it: {link}"


def stopped_start(last_step: Record, setting: Setting) -> Cause:
    step = _first("steps", last_step.message, during_start=True)
    advice = step.advice_for.get(setting.title, step.advice)
    remedies = [advice or "See whether the server still uses CPU, disk or network. If it does, wait."]
    if setting.title in (VLLM, SGLANG):
        remedies.append("While it lasts, run py-spy dump --pid on each of its processes.")
    title = f"The start has got as far as {step.title}" if step.title else "The start has got this far"
    return Cause("last_step", title, "No error follows this line.", tuple(remedies), last_step.text(), "")
