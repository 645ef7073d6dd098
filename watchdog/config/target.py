"""The settings of one watched server. Each field's description is its entry in the reference."""

import ipaddress
import re
import socket
from functools import cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ..servers import profiles
from ..text import one_line
from .values import (
    CaFile,
    Command,
    Duration,
    FilePath,
    Headers,
    Labels,
    Period,
    Secret,
    Section,
    Share,
    as_list,
    parse_url,
    split_engine_url,
)

MOST_MODELS = 2000
DEFAULT_URL = "http://127.0.0.1:8000"
CREDENTIALS = ("api_key", "headers")


def _switch(value: Any) -> Any:
    word = str(value).strip().lower()
    return "off" if word in ("false", "no") else "auto" if word in ("true", "yes", "on") else word


def _plain_url(value: str) -> str:
    url, authorization = split_engine_url(value)
    if authorization:
        raise ValueError("this URL takes no user or password")
    return url


def _page_url(value: str) -> str:
    text = value.strip()
    parts = urlsplit(parse_url(f"host{text}" if text.startswith("/") else text))
    if parts.username:
        raise ValueError("this URL takes no user or password")
    return text if text.startswith("/") else parts._replace(path=parts.path.rstrip("/") or "/metrics").geturl()


def _models(value: Any) -> Any:
    names = value if isinstance(value, list | tuple) else as_list(value if isinstance(value, str) else [value])
    if not all(isinstance(name, str | int | float) and not isinstance(name, bool) for name in names):
        raise ValueError("it is all, or a list of names")
    if len(names) > MOST_MODELS:
        raise ValueError(f"it takes at most {MOST_MODELS:,} names")
    names = tuple(dict.fromkeys(filter(None, (str(name).strip() for name in names))))
    return "all" if [name.lower() for name in names] in (["all"], ["*"]) else names


def _server(value: Any) -> str:
    if ":" in str(value):
        raise ValueError("must be a kind of server; a running watchdog's address goes in VLLM_WATCHDOG_API_URL")
    kinds = {re.sub(r"[\W_]", "", name): profile.kind for name, profile in profiles().items()} | {"auto": "auto"}
    if (word := re.sub(r"[\W_]", "", str(value).lower())) not in kinds:
        raise ValueError(f"it is one of {', '.join(sorted(set(kinds.values())))}")
    return kinds[word]


class Thresholds(Section):
    """Everything that decides a verdict, and when it becomes an incident."""

    interval: Period = Field(
        2, description="The time between reads of `/metrics`. A longer time costs less and detects later."
    )
    stall_after: Period = Field(
        5, description="Pending work without progress for this long is `stalled`, which pages nobody."
    )
    hung_after: Period = Field(
        30, description="Pending work without progress for this long is `hung`. Keep it above your longest compile."
    )
    one_witness_hung_after: Period = Field(
        60, description="Replaces `hung_after` where HTTP is silent, or where the metrics cannot confirm a hang."
    )
    unseen_queue_limit: Period = Field(
        900,
        description="Replaces `hung_after` for another server without metrics. Keep it above the longest queue.",
    )
    prefill_step_limit: Period = Field(
        300,
        description="The longest that one prefill step may take. A hang in a prefill can take this long to page.",
    )
    dead_after: Duration = Field(
        2, description="A server that refuses connections for this long is `dead`. Raise it on a poor network."
    )
    startup_limit: Period = Field(
        1800, description="A longer load is `never_started`. Keep it above your slowest download and load."
    )
    warmup_limit: Period = Field(
        300, description="The longest that an engine's first request may take, since that request may compile."
    )
    compile_limit: Period = Field(
        600, description="The longest that a compile may take, where the watchdog sees it in the processes."
    )
    crawl_step: Period = Field(
        5, description="A decode step slower than this is a crawl. Raise it for very slow hardware."
    )
    crawl_after: Period = Field(60, description="An engine that has crawled for this long is `crawling`, which pages.")
    queue_long_after: Duration = Field(5, description="An engine with a queue for this long is `saturated`.")
    queue_stuck_after: Period = Field(
        60, description="The unit of patience with [requests that pile up](detection.md#requests-that-pile-up)."
    )
    failing_after: Period = Field(
        25, description="An engine whose canaries fail for this long is `failing`, which pages."
    )
    slow_ratio: float = Field(
        1.7, gt=1.2, le=1e6, description="An engine that takes so many times its usual time is `slow`, with a warning."
    )
    very_slow_ratio: float = Field(
        20, gt=1.5, le=1e6, description="An engine that takes so many times its usual time pages."
    )
    error_share: Share = Field(
        0.05, description="This share of requests with a server error is `erroring`, with a warning."
    )
    high_error_share: Share = Field(0.2, description="This share of requests with a server error pages.")
    max_pause: Period = Field(
        900, description="A pause with requests waiting warns after this long. Keep it above a weight update."
    )
    idle_alert_after: Period | None = Field(
        None, description="Warns when no user's request has come for this long. Use it where traffic never stops."
    )
    canary: bool = Field(
        True, description="Send tiny completions. Without them, a hang that starts while idle is missed."
    )
    canary_idle_interval: Period = Field(
        3, description="The quiet time before a canary. Setting it stops the probes from thinning out."
    )
    canary_busy_interval: Period = Field(
        60, description="The time between canaries under traffic. Garbage output can go unnoticed for this long."
    )
    canary_lost_after: Period = Field(15, description="A canary is replaced after this long without progress.")
    dead_alert_after: Duration = Field(
        8, description="How long a target is `dead` before the page. A shorter time pages for network blips."
    )
    saturated_alert_after: Duration = Field(300, description="How long a target is `saturated` before the warning.")
    misconfigured_alert_after: Duration = Field(
        10, description="How long a target is `misconfigured` before the warning."
    )
    resolve_after: Duration = Field(30, description="How long a recovery must last before the incident closes.")
    flapping_resolve_after: Duration = Field(
        600, description="Replaces `resolve_after` from the third incident in a row, each within this time of the last."
    )

    def changed(self) -> dict[str, float | bool | None]:
        """The thresholds that are not at their defaults."""
        values = ((name, getattr(self, name), field.default) for name, field in Thresholds.model_fields.items())
        return {name: value for name, value, default in values if value != default}

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.hung_after < self.stall_after and "stall_after" in self.model_fields_set:
            raise ValueError(f"hung_after ({self.hung_after:g}s) must be at least stall_after ({self.stall_after:g}s)")
        return self


class Restart(Section):
    command: Command | None = Field(None, description="Arguments to run, without a shell. Off unless given.")
    evict: bool = Field(
        False, description="Evict the pod instead, within its disruption budget. For `kubernetes` discovery."
    )
    after: Period = Field(120, description="The time without progress before `/live` fails and the command runs.")
    timeout: Period = Field(120, description="The command's process group is killed after this long.")
    cooldown: Duration = Field(300, description="The least time between two restarts.")
    budget: int = Field(3, ge=1, description="The most restarts within `window`. After that the watchdog only pages.")
    window: Period = Field(3600, description="The period that `budget` covers.")
    dry_run: bool = Field(False, description="Record what would have run, and run nothing.")
    on_bad_output: bool = Field(False, description="Also restart after garbage output for `after`.")
    without_metrics: bool = Field(
        False, description="Also restart a hang that no engine metrics confirm, which may be only a long queue."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.command and self.evict:
            raise ValueError("give command or evict, not both")
        return self


class Evidence(Section):
    commands: list[Command] = Field([], description="Commands whose output goes into an incident's bundle.")
    timeout: Period = Field(15, description="The time limit for each command. A restart waits for the commands.")


class Expect(Section):
    prompt: str = Field(min_length=1, max_length=4000, description="A question with one short answer.")
    pattern: str = Field(
        min_length=1,
        max_length=1000,
        description="A pattern that the answer must hold, in RE2's syntax and in any case.",
    )
    max_tokens: int = Field(
        64, ge=1, le=4096, description="The most tokens of the answer. Reasoning gets more by itself."
    )

    @field_validator("pattern")
    @classmethod
    def _valid(cls, pattern: str) -> str:
        _compiled(pattern)
        return pattern

    def matches(self, answer: str) -> bool:
        return _compiled(self.pattern).search(answer.encode(errors="replace")) is not None


@cache
def _compiled(pattern: str) -> Any:
    """RE2 takes time in proportion to the text, whatever the pattern."""
    import re2

    options = re2.Options()
    options.case_sensitive = options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        why = error.args[0].decode(errors="replace")
        raise ValueError(f"not a valid pattern ({why}); look-around and back-references are not supported") from None


class TargetSettings(Thresholds):
    """What `defaults` may hold."""

    api_key: Secret | None = Field(None, description="Sent as a bearer token, to this target only.")
    headers: Headers = Field({}, description="Extra request headers.")
    ca_file: CaFile | None = Field(None, description="PEM file of a private CA, trusted in place of the system's.")
    server: Annotated[str, BeforeValidator(_server)] = Field(
        "auto",
        description=(
            "The [kind](servers.md): `vllm`, `sglang`, `llama.cpp`, `tgi`, `lmdeploy`, `ollama`, `gateway` or `openai`."
        ),
    )
    metrics_url: Annotated[str, AfterValidator(_page_url)] | None = Field(
        None, description="Where the metrics are, if not at `/metrics`: a URL, or a path such as `/v1/metrics`."
    )
    model: str | None = Field(None, description="Model for the canary. Default: the first base model served.")
    models: Annotated[Literal["all"] | tuple[str, ...], BeforeValidator(_models)] = Field(
        (), description="`all`, or a list of [models and adapters](gateways.md#each-model-and-adapter) to ask in turn."
    )
    log_file: FilePath | None = Field(None, description="vLLM's log, as a path or glob.")
    process: Annotated[Literal["auto", "off"], BeforeValidator(_switch)] = Field(
        "auto", description="Look at the processes of a server on this host while it stalls, or `off`."
    )
    gpu_metrics_url: Annotated[str, AfterValidator(_plain_url)] | None = Field(
        None, description="dcgm-exporter on the server's node, such as `localhost:9400`, which gives causes."
    )
    labels: Labels = Field({}, description="Added to alerts, and used for routing and silences.")
    drain_early: bool = Field(False, description="Fail `/ready` on `stalled` and `crawling` too. Only for fleets.")
    expect: Expect | None = None
    restart: Restart = Field(default_factory=cache(lambda: Restart()))
    evidence: Evidence = Field(default_factory=cache(lambda: Evidence()))

    @property
    def unused_without_canaries(self) -> str:
        """Say which settings have no effect because `canary` is off, if any."""
        unused = [name for name in ("models", "expect") if getattr(self, name) and not self.canary]
        verb = "need" if len(unused) > 1 else "needs"
        return f"{' and '.join(unused)} {verb} canaries, and canary is false, so nothing is asked." if unused else ""


class Target(TargetSettings):
    name: str = Field("", max_length=253, description="Default: host:port; for loopback, this machine's hostname:port.")
    url: str | None = Field(
        None, description="With or without scheme, `/v1` or a path prefix. Optional with `log_file`."
    )

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = dict(data)
        if data.get("url"):
            data["url"], authorization = split_engine_url(data["url"])
            if authorization:
                headers = data.get("headers", {})
                data["headers"] = {**headers, "Authorization": authorization} if isinstance(headers, dict) else headers
            data["name"] = data.get("name") or _default_name(data["url"])
        elif data.get("log_file"):
            data["name"] = data.get("name") or f"{socket.gethostname()}:{str(data['log_file']).rpartition('/')[2]}"
        return data

    @model_validator(mode="after")
    def _watchable(self) -> Self:
        if not self.url and not self.log_file:
            raise ValueError("a target needs a url or a log_file")
        if one_line(self.name) != self.name.strip():
            raise ValueError("a target's name must be one line of printable text")
        return self


def _default_name(url: str) -> str:
    parts = urlsplit(url)
    host = parts.hostname or ""
    try:
        address = ipaddress.ip_address(host)
        # Other loopback addresses keep their own name, or 127.0.0.2:8000 and 127.0.0.3:8000 would collide.
        local = address.is_unspecified or host in ("127.0.0.1", "::1")
        host = f"[{host}]" if address.version == 6 else host
    except ValueError:
        local = host == "localhost"
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return f"{socket.gethostname() if local else host}:{port}{parts.path}"
