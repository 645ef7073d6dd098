"""Values as people type them. No message here repeats a value that could be a secret."""

import base64
import math
import re
import shlex
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from .. import redact
from ..tls import client_context

_UNITS = {
    unit: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for unit in names.split()
}
_PART = r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)\s*"
_PASTED_ROUTE = re.compile(r"(/v1(/(models|chat/completions|completions|embeddings))?|/metrics|/health)$")
_LABEL_NAME = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")
RESERVED_LABELS = frozenset({"alertname", "target", "severity"})
DAY = 86400
TEN_YEARS = 3650 * DAY
_DAYS_BACK = {"today": 0, "yesterday": 1}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, hide_input_in_errors=True)

    def __repr_args__(self) -> list[tuple[str | None, Any]]:
        """Show no value, since many are secrets."""
        return []


def parse_duration(value: Any) -> float:
    text = str(value).strip().lower()
    parts = re.findall(_PART, text)
    try:
        whole = re.fullmatch(f"(?:{_PART})+", text)
        seconds = sum(float(number) * _UNITS[unit] for number, unit in parts) if whole else float(text)
    except (ValueError, KeyError):
        seconds = math.nan
    if not 0 <= seconds <= TEN_YEARS:
        raise ValueError(f"{text!r} is not a duration; write it like 5, 5s, 500ms, 2m or 1h30m")
    return seconds


def parse_moment(value: str, now: float, *, end_of_day: bool = False) -> float:
    """Read a time: either so long ago, or a date and time, which is in UTC unless it has an offset."""
    text = re.sub(r"(?i)^now\s*-\s*|^-|\s+ago$|\s*UTC$|^last\s+(?=\d)", "", value.strip()).lower()
    whole_day = DAY - 0.001 if end_of_day else 0
    try:
        if text in _DAYS_BACK:
            return (now // DAY - _DAYS_BACK[text]) * DAY + whole_day
        if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", text):
            return float(text) / (1000 if float(text) > 1e10 else 1)
        if not re.match(r"\d{4}-", text):
            return now - (0 if text == "now" else parse_duration(text))
        # In a query, the + of an offset arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text.upper()))
        is_a_date = len(text) <= len("2026-03-01")
        return max(0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) + (whole_day if is_a_date else 0)
    except ValueError:
        raise ValueError(f"{value[:40]!r} is not a time; write it like 7d, 2026-03-01 or 2026-03-01T14:00Z") from None


def parse_period(since: str, until: str, now: float) -> tuple[float, float]:
    """An empty end is open. A date as its end takes in that whole day."""
    return (
        parse_moment(since, now) if since.strip() else -math.inf,
        parse_moment(until, now, end_of_day=True) if until.strip() else math.inf,
    )


def parse_share(value: Any) -> float:
    text = str(value).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share <= 1:
        raise ValueError(f"{text!r} is not a share; write it like 20% or 0.2")
    return share


def parse_url(value: Any, scheme: str = "http") -> str:
    text = str(value).strip()
    if "://" not in text:
        text = f"{scheme}://{'127.0.0.1' if text.startswith(':') else ''}{text}"
    try:
        parts = urlsplit(text)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
    except ValueError:
        raise ValueError("the URL's host or port is not valid; write it like http://host:8000") from None
    if parts.scheme not in ("http", "https"):
        raise ValueError("the URL must start with http:// or https://")
    if not re.fullmatch(r"[\w.:%-]+", host) or port == 0 or re.search(r"[\s\x00-\x1f]", text):
        raise ValueError("the URL needs a host and no spaces; write it like http://host:8000")
    redact.register(parts.password or "", unquote(parts.password or ""))
    _as_the_client_reads_it(text)
    return parts.geturl()


def _as_the_client_reads_it(url: str) -> None:
    import httpx  # not for `diagnose`, which has no URLs

    try:
        _ = httpx.URL(url).host
    except (httpx.InvalidURL, ValueError):
        raise ValueError("the URL's host is not a valid name or IP address") from None


def split_engine_url(value: Any) -> tuple[str, str | None]:
    """Return an engine's base URL, and the Authorization header for a user and password that it held."""
    text = str(value).strip()
    parts = urlsplit(parse_url(f":{text}" if text.isdigit() else text))
    if parts.query:
        raise ValueError("an engine's URL takes no query; put a key in api_key or headers")
    path = quote(_PASTED_ROUTE.sub("", parts.path.rstrip("/")), safe="/%:@+,=~")
    base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{path}"
    if parts.username is None:
        return base, None
    pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return base, f"Basic {base64.b64encode(pair.encode()).decode()}"


def parse_listen(value: Any) -> tuple[str, int]:
    text = str(value).strip().removeprefix("http://").rstrip("/")
    host, colon, port = text.rpartition(":")
    if not (port.isascii() and port.isdigit()) or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address; write it like 127.0.0.1:9188")
    return host.strip("[]") or ("0.0.0.0" if colon else "127.0.0.1"), int(port)


def _listen(value: Any) -> str:
    host, port = parse_listen(value)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def check_secret(value: str) -> str:
    value = value.strip()
    if not (value.isascii() and value.isprintable()):
        raise ValueError("must be one line of printable ASCII")
    redact.register(value)
    return value


def _secret_url(value: Any) -> str:
    """Register a URL whose path or query is a credential, whole and in its telling parts."""
    url = parse_url(value, "https" if not re.match(r"[^/]*:\d+(/|$)|localhost|127\.", str(value).strip()) else "http")
    parts = urlsplit(url)
    pieces = [*parts.path.split("/"), *(value for _, value in parse_qsl(parts.query))]
    redact.register(url, *(piece for piece in pieces if len(piece) >= 16))
    return url


def _path(value: Path, info: ValidationInfo) -> Path:
    base: Path = (info.context or {}).get("base", Path())
    return (base / value.expanduser()).absolute()


def _certificates(path: Path) -> Path:
    client_context(path)
    return path


def is_off(value: Any) -> bool:
    return str(value).strip().lower() in ("off", "false", "no", "none")


def as_list(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _pairs(value: Any) -> Any:
    """Accept `a=1,b=2`, which is how an environment variable holds a mapping."""
    if not isinstance(value, str):
        return value
    pairs = [item.partition("=") for item in as_list(value)]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError("write a mapping, or name=value pairs separated by commas")
    return {name.strip(): text.strip() for name, _, text in pairs}


def is_label_name(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(name)) and name not in RESERVED_LABELS


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for name in labels:
        if name in RESERVED_LABELS:
            raise ValueError(f"the label {name!r} is set by the watchdog; choose another name")
        if not is_label_name(name):
            raise ValueError(f"the label name {name!r} may hold only letters, digits and _, and starts with a letter")
    return {name: value for name, value in labels.items() if value}


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("a header's name may hold only letters, digits and dashes")
    return name


def _headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        _header_name(name)
        if not (value.isascii() and value.strip().isprintable()):
            raise ValueError(f"the header {name} must be one line of printable ASCII")
        if re.search("auth|key|token|secret|cookie|pass", name, re.IGNORECASE) or len(value) >= 20:
            redact.register(value.strip(), value.strip().rpartition(" ")[2])
    return {name: value.strip() for name, value in headers.items()}


def _command(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    words = shlex.split(value)
    if {"&&", "||", "|", ";", ">"}.intersection(words):
        raise ValueError("commands run without a shell; write [sh, -c, '...'] if you need one")
    return words


Duration = Annotated[float, BeforeValidator(parse_duration)]
Period = Annotated[Duration, Field(gt=0)]
Share = Annotated[float, BeforeValidator(parse_share)]
Url = Annotated[str, BeforeValidator(parse_url)]
Listen = Annotated[str, BeforeValidator(_listen)]
Secret = Annotated[str, AfterValidator(check_secret)]
SecretUrl = Annotated[str, BeforeValidator(_secret_url)]
FilePath = Annotated[Path, AfterValidator(_path)]
CaFile = Annotated[FilePath, AfterValidator(_certificates)]
Pairs = Annotated[dict[str, str], BeforeValidator(_pairs)]
Labels = Annotated[Pairs, AfterValidator(_labels)]
HeaderName = Annotated[str, AfterValidator(_header_name)]
Headers = Annotated[Pairs, AfterValidator(_headers)]
Command = Annotated[list[str], BeforeValidator(_command), Field(min_length=1)]
