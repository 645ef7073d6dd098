"""Recognises the messages that are not causes: the server's life cycle, tracebacks and access lines."""

import re
from functools import cache

from ..config.document import read_document
from .catalogue import DATA

ACCESS = re.compile(r"""["“]([A-Z]{3,7}) ([^"]{1,8000}?) HTTP/[\d.]{1,3}["”]{1,2} (\d{3})""")
EXCEPTION = re.compile(r"(?<![\w.])(?:\w{1,60}\.){0,10}\w{0,80}(?:Error|Exception)(?=: |:?$|\(['\"])")
# Inside a traceback, an exception may have any name.
ANY_EXCEPTION = re.compile(r"(?:\w{1,60}\.){0,10}[A-Z][a-z]\w{0,80}(?=: |$)")
NATIVE_ERROR = re.compile(
    r"what\(\): |Fatal Python error: |.{0,300}(?:\berror: |FATAL|panicked at|Check failed|Assertion .+ failed)"
)
SOURCE_CODE = re.compile(r"""raise |except |assert |return |logger\.|f?["']""")
USAGE_ERROR = re.compile(r"(?:vllm(?: \w+)?|api_server\.py): error: ")
OUTERMOST_FRAME = re.compile(r"in (?:<module>|_run_module_as_main)")
SERVED_MODEL = re.compile(
    r"served_model_name'?[=:] ?(\[[^\]]{1,400}\]|[^\s,]{1,300})|Valid aliases: (.{1,400}?)\.['\"]"
)
ASKED_MODEL = re.compile(r"The model `?(.{1,300}?)`? does not exist")


class Markers:
    def __init__(self, table: dict[str, list[str]]) -> None:
        self.words = frozenset(table.pop("keywords"))
        self._kinds = re.compile("|".join(f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in table.items()))

    def kind(self, message: str) -> str:
        found = self._kinds.match(message)
        return (found.lastgroup or "") if found else ""


@cache
def markers() -> Markers:
    return Markers(read_document(DATA / "markers.yaml").data)
