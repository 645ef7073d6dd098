"""The query API of Prometheus, Thanos, Mimir and VictoriaMetrics."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import httpx
from pydantic_core import from_json

from .. import __version__
from ..redact import clean
from ..tls import client_context

REPLY_LIMIT = 32 * 2**20
TRIES = 4
_TOO_MUCH = re.compile(r"too many (samples|chunks|series)|exceed|timed out|limit of|max\w*Samples", re.IGNORECASE)
_NEEDS_NAMES = re.compile(r"__name__|metric name", re.IGNORECASE)
_MATCHER = re.compile(r"""\s*(\w+)\s*(=~|!~|!=|=)\s*("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[^\s,"'{}]*)\s*(?:,|$)""")


class Refused(Exception):
    """The backtest cannot go on, for the reason in the message."""


class TooMuch(Refused):
    """A shorter range may pass."""


class NeedsNames(Refused):
    """The server takes no pattern for a series' name. Google's managed Prometheus is one such server."""


def matcher(name: str, value: str, operator: str = "=") -> str:
    return f"{name}{operator}{json.dumps(value, ensure_ascii=False)}"


def parse_selector(text: str) -> list[str]:
    """Return the matchers of a selector, which may be typed without its braces and quotes."""
    rest, found = re.sub(r"^\s*[\w:]*\{(.*)\}\s*$", r"\1", text).strip(), []
    while rest:
        if not (match := _MATCHER.match(rest)):
            raise Refused(f"""--selector: cannot read {clean(rest, 60)!r}; write it like 'job="vllm",pod=~"qwen.*"'""")
        name, operator, value = match.groups()
        found.append(f"{name}{operator}{value}" if value[:1] in ('"', "'") else matcher(name, value, operator))
        rest = rest[match.end() :].strip()
    return found


class Prometheus:
    def __init__(self, url: str, headers: Mapping[str, str], ca_file: Path | None = None) -> None:
        self.url = re.sub(r"/*(/(api/v1(/\w+)?|graph|query|vmui)/*)?([?#].*)?$", "", url, count=1)
        self.warnings: set[str] = set()
        self._takes_patterns = True
        self._http = httpx.Client(
            headers={"User-Agent": f"vllm-watchdog/{__version__}", **headers},
            verify=client_context(ca_file),
            timeout=httpx.Timeout(150, connect=10),
        )

    def query(self, text: str, at: float) -> list[dict[str, Any]]:
        return self._ask("query", {"query": text, "time": f"{at:.3f}"})

    def samples(self, names: Sequence[str], matchers: str, seconds: int, at: float) -> list[dict[str, Any]]:
        """Raw samples. A series' pairs may be joined in one list, since a list for each takes most of the time."""

        def ask(name: str) -> list[dict[str, Any]]:
            return self._ask("query", {"query": f"{{{name},{matchers}}}[{seconds}s]", "time": f"{at:.3f}"}, joined=True)

        if self._takes_patterns:
            try:
                return ask(matcher("__name__", "|".join(names), "=~"))
            except NeedsNames:
                self._takes_patterns = False
        return [series for name in names for series in ask(matcher("__name__", name))]

    def series(self, text: str, start: int, end: int, step: int, *, at_once: int) -> Iterator[dict[str, Any]]:
        """A query's value at each step. It is asked in pieces, so one series may come as several rows."""
        while start <= end:
            last = min(end, start + at_once - step)
            try:
                rows = self._ask("query_range", {"query": text, "start": start, "end": last, "step": step})
            except TooMuch:
                if at_once < 2 * step:
                    raise
                at_once = at_once // step // 2 * step
                continue
            yield from rows
            start = last + step

    def _ask(self, route: str, params: dict[str, Any], *, joined: bool = False) -> list[dict[str, Any]]:
        for attempt in range(TRIES):
            response, body = self._get(route, params)
            if response.status_code not in (429, 502, 503, 504) or b"timed out" in body[:500] or attempt == TRIES - 1:
                break
            time.sleep(2**attempt)
        try:
            reply = from_json(body.replace(b'"],[', b'",') if joined else body)
            if reply["status"] == "success":
                self.warnings.update(clean(str(warning)) for warning in reply.get("warnings", ())[:3])
                return list(reply["data"]["result"] or ())
            said = str(reply["error"])
        except (ValueError, LookupError, TypeError, RecursionError):
            said = "" if body.lstrip().startswith(b"<") else body[:500].decode(errors="replace")
        raise self._refusal(response, clean(said))

    def _get(self, route: str, params: dict[str, Any]) -> tuple[httpx.Response, bytearray]:
        body = bytearray()
        try:
            with self._http.stream("GET", f"{self.url}/api/v1/{route}", params=params) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > REPLY_LIMIT:
                        raise TooMuch(f"a reply is over the limit of {REPLY_LIMIT // 2**20} MB; narrow --selector")
        except httpx.HTTPError as error:
            hint = "; give its CA with --ca-file" * ("CERTIFICATE" in str(error))
            raise Refused(clean(f"cannot reach {self.url}: {error or type(error).__name__}{hint}")) from None
        return response, body

    def _refusal(self, response: httpx.Response, said: str) -> Refused:
        status = response.status_code
        if status in (401, 403):
            hint = "name the tenant with --header X-Scope-OrgID=NAME" if "org id" in said else "check --token-file"
            return Refused(f"{self.url} refuses access (HTTP {status} {said}); {hint}")
        if status in (200, 404, 405) or response.is_redirect:
            return Refused(
                f"{self.url} has no Prometheus API (HTTP {status}). The URL may need a sign-in or a path prefix such as"
                " /prometheus or /select/0/prometheus"
            )
        kind = TooMuch if _TOO_MUCH.search(said) else NeedsNames if _NEEDS_NAMES.search(said) else Refused
        return kind(f"{self.url} refused a query (HTTP {status}): {said}")
