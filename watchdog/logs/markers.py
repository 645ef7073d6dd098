"""Recognises the messages that are not causes: the server's life cycle, tracebacks and access lines."""

import re
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

from ..config.document import read_document
from .catalogue import DATA

_ACCESS = (
    re.compile(r"""["“](?P<method>[A-Z]{3,7}) (?P<path>[^"]{1,8000}?) HTTP/[\d.]{1,3}["”]+ (?P<status>\d{3})"""),
    re.compile(r"request: (?P<method>[A-Z]{3,7}) (?P<path>/\S{0,300}) \S{1,60} (?P<status>\d{3})$"),  # llama.cpp
    re.compile(r'\[GIN\] [^|]{1,40}\| (?P<status>\d{3}) \|.{1,90}\| (?P<method>[A-Z]{3,7}) +"(?P<path>[^"]{1,300})'),
)
EXCEPTION = re.compile(r"(?<![\w.])(?:\w{1,60}\.){0,10}\w{0,80}(?:Error|Exception)(?=: |:?$|\(['\"])")
# Inside a traceback, an exception may have any name.
ANY_EXCEPTION = re.compile(r"(?:\w{1,60}\.){0,10}[A-Z][a-z]\w{0,80}(?=: |$)")
NATIVE_ERROR = re.compile(
    r"what\(\): |Fatal Python error: "
    r"|.{0,300}(?:\berror: |FATAL|panicked at|error loading model|level=ERROR|: failed to )"
    r'|msg="'  # Ollama, whose milder levels are passed over
)
# Native code does not go on after one of these.
ABORT = re.compile(
    r"""(?x)
      .{0,300}(?:GGML_ASSERT | Check\ failed | Assertion\ .{1,400}\ failed)
    | .{0,300}\.(?:[ch]pp|cuh?|[cmh]):\d{1,6}:\ (?:fatal\ error | \w{1,6}\ error$)
    | \S{0,300}(?:ggml|llama)[\w/\\.-]{0,80}\.(?:[ch]pp|cuh?|[cmh]):\d{1,6}:\ (?!warning|note)  # ggml_abort
    | (?:SYCL|ROCm|MUSA|CANN)\ error:                                       # ggml, just before it aborts
    | libc\+\+abi:\ terminating
    | Aborted(?:$|\ +\() | Segmentation\ fault | Bus\ error | Illegal\ instruction
    | (?:zsh:|\[\d+\]\ +\d+|make.{1,200}\]|.{1,200}:\ line\ \d+:\ +\d+)\ +           # a shell, of its child
      (?i:segmentation\ fault|illegal\ (?:hardware\ )?instruction|bus\ error|abort)
    | SIG(?:SEGV|ABRT|ILL|BUS):\  | panic:\  | fatal\ error:\ \w+\ \w+ | Exception\ 0xc0[0-9a-f]{6}  # Go
    """
)
# Triton's remark on a kernel. It often goes on; if it cannot, the exception that follows says only that it failed.
KERNEL_ERROR = re.compile(r'\S{1,300}\.py"?:\d{1,6}:\d{1,4}\)?: error: ')
SOURCE_CODE = re.compile(r"""raise |except |assert |return |logger\.|f?["']""")
ENDS_A_START = re.compile(
    r"(?:vllm(?: \w+)?|sglang(?: \w+)?|\w{1,30}_server\.py): error: "
    r"|.{0,40}llama_model_load: error loading model"
    r"|Error: (?:listen tcp|mkdir|open |could not)"  # Ollama
)
OUTERMOST_FRAME = re.compile(r"in (?:<module>|_run_module_as_main)")
SERVED_MODEL = re.compile(
    r"served_model_name'?[=:] ?(\[[^\]]{1,400}\]|[^\s,]{1,300})|Valid aliases: (.{1,400}?)\.['\"]"
)
ASKED_MODEL = re.compile(r"The model `?(.{1,300}?)`? does not exist")


class Marker(StrEnum):
    """markers.yaml has the messages of each."""

    LAUNCH = auto()
    LOADING = auto()
    START_STEP = auto()
    READY = auto()
    WORKING = auto()
    STOP = auto()
    ASLEEP = auto()
    PAUSED = auto()
    AWAKE = auto()
    START_FAILED = auto()
    CRASHED = auto()
    DEAD = auto()
    THREAD_DIED = auto()
    WAS_CRASH = auto()
    WORKER_FAILED = auto()
    ANSWER_FAILED = auto()
    REQUEST_FAILED = auto()
    QUEUE_FULL = auto()
    WORKER_AWAITED = auto()
    REQUEST_ADDED = auto()
    REQUEST_FINISHED = auto()
    UNKNOWN_MODEL = auto()


class Access(NamedTuple):
    method: str
    path: str
    status: int


def access_in(message: str) -> Access | None:
    if " HTTP/" not in message and "request: " not in message and "[GIN]" not in message:
        return None
    found = next(filter(None, (pattern.search(message) for pattern in _ACCESS)), None)
    return Access(found["method"], found["path"], int(found["status"])) if found else None


class Markers:
    def __init__(self, table: dict[str, list[str]]) -> None:
        self.words = frozenset(table.pop("keywords"))
        self._kinds = re.compile("|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in table.items()))

    def of(self, message: str) -> Marker | None:
        found = self._kinds.match(message)
        return Marker(found.lastgroup or "") if found else None


@cache
def markers() -> Markers:
    return Markers(read_document(DATA / "markers.yaml").data)
