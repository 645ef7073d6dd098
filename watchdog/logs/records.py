"""One line, without its prefixes and without any prompt."""

import re
from dataclasses import dataclass

from ..redact import clean
from .privacy import ECHO, request_in, without_prompt

LONGEST_MESSAGE = 8192
MILD = ("DEBUG", "INFO", "WARN", "WARNING")
STAMP = re.compile(
    r"(DEBUG|INFO|WARNING|ERROR|CRITICAL)\s{1,4}(?:\d{4}-)?(\d\d-\d\d\s\d\d:\d\d:\d\d)(?:[.,]\d{1,9})?\s{1,4}"
    r"(?:\[?([\w./-]{1,120}\.(?:py|rs)):\d{1,6}\]\s?)?"
)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_PREFIX = re.compile(
    rf"""(?x)(?:
      [\s>|│+]+                                                   # quotations, tables, exception groups
    | \([^()]{{1,80}}pid=\d[^()]{{0,60}}\)                        # vLLM, Ray
    | (?:\[|time=)?\d{{4}}[-/](?P<day>\d\d[-/]\d\d)[T\ ](?P<time>\d\d:\d\d:\d\d)[\d.,]{{0,10}}(?:Z|[+-]\d\d:?\d\d)?
      (?:\ [A-Z]{{2,4}}\d{{1,4}}){{0,5}}\]?[:,]?
    | (?P<month>{"|".join(_MONTHS)})\ +(?P<date>\d\d?)\ (?P<clock>\d\d:\d\d:\d\d)[\d.]{{0,10}}
    | (?:[\w.-]{{1,64}}\ )?(?:[\w.@-]{{1,64}}\[\d{{1,9}}\]|kernel):           # journald
    | \d{{1,6}}\.\d\d\.\d{{3}}\.\d{{3}}\ [DIWE]\b                   # llama.cpp
    | std(?:out|err)\ [FP]\b                                      # CRI
    | [\w.-]{{1,80}}\ +\|                                         # compose
    | \[[A-Z]{{4,5}}\ ?\]\ \w{{1,40}}\ -(?:\ W-\S{{1,120}}std(?:out|err):)?   # DJL
    | \[\d+,\d+\]<std(?:out|err)>: | \[rank\d+\]: | \[pod/[^\]\s]{{1,300}}\] | \[\ *\d+\.\d+\]
    | \[(?P<source>[\w./-]{{1,120}}\.py):\d{{1,6}}\]
    | source=\w{{1,40}}\.go:\d{{1,6}}                              # Ollama
    | (?:-\ [\w.]{{1,80}}\ )?(?:-\ |level=)?\[?(?P<level>DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL)(?:[:\]]|\ -|(?=\ ))
    ){{0,24}}"""
)
# A progress bar leaves its line open, so another process's message may follow it there.
_PROGRESS_BAR = re.compile(r".{0,300}\| *\d+/\d+ \[[^\]]{1,60}\](?=\s*\S)")
_PROCESS = re.compile(r"pid=\d+|rank\d+| TP\d+")


@dataclass(slots=True)
class Record:
    line: int
    message: str
    level: str = ""
    stamp: str = ""  # MM-DD HH:MM:SS
    source: str = ""
    own_stamp: bool = False  # written by vLLM, not by a collector that may keep another time zone
    process: str = ""  # its pid or rank, where several write to one log
    request: str = ""  # from vLLM's dump at a crash
    order: int = 0  # tells apart the records of one line

    def text(self, limit: int = 400) -> str:
        head = f"{self.level} {self.stamp} " if self.own_stamp else ""
        return clean(head + self.message, limit)


def is_prefix(text: str) -> bool:
    prefix = _PREFIX.match(text)
    return prefix is not None and prefix.end() == len(text) and not prefix["level"] and not prefix["source"]


def parse(number: int, line: str) -> Record:
    line = line[:LONGEST_MESSAGE]
    if "%|" in line and not ECHO.search(line) and (bar := _PROGRESS_BAR.match(line)):
        line = line[bar.end() :]
    stamp = STAMP.search(line, 0, 600)
    if stamp and not ECHO.search(line, 0, stamp.start()):
        level, time, source = stamp.groups("")
        message = line[stamp.end() :].strip()
        if message.startswith(("[rank", "|", "(")) and (inner := _PREFIX.match(message)):
            message = message[inner.end() :]
        process = _process(line, stamp.start())
        source = source.rpartition("/")[2]
        return Record(number, without_prompt(message), level, time, source, True, process, request_in(message))
    prefix = _PREFIX.match(line)
    assert prefix is not None
    time = ""
    if prefix["day"]:
        time = f"{prefix['day'].replace('/', '-')} {prefix['time']}"
    elif prefix["month"]:
        time = f"{_MONTHS.index(prefix['month']) + 1:02}-{prefix['date']:0>2} {prefix['clock']}"
    message = without_prompt(line[prefix.end() :].rstrip(" \t\r\x1a"))
    return Record(
        number, message, prefix["level"] or "", time, prefix["source"] or "", False, _process(line, prefix.end())
    )


def _process(line: str, end: int) -> str:
    found = _PROCESS.search(line, 0, end) if end else None
    return found[0] if found else ""
