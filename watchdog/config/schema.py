"""The top of the configuration."""

import ipaddress
import os
import re
import socket
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from .discovery import AnyDiscovery, OwnPod, Shard
from .groups import GroupRule
from .receivers import AnyReceiver, Heartbeat, Maintenance
from .target import Target, TargetSettings
from .values import FilePath, HeaderName, Listen, Period, Secret, Section, Url, as_list, is_off, parse_listen

Lower = BeforeValidator(lambda value: str(value).strip().lower())


class Tls(Section):
    cert_file: FilePath = Field(description="PEM certificate, with its chain. It is read again when it changes.")
    key_file: FilePath = Field(description="The certificate's private key, without a password.")


class Config(Section):
    targets: list[Target] = []
    defaults: TargetSettings = Field(default_factory=TargetSettings)
    discovery: list[AnyDiscovery] = []
    shard: Shard = Field(default_factory=Shard)
    groups: list[GroupRule] = []
    receivers: list[AnyReceiver] = []
    heartbeat: Heartbeat | None = None
    maintenance: list[Maintenance] = []
    pod: str | None = Field(
        None,
        pattern=r"^[a-z0-9-]{1,63}/[a-z0-9.-]{1,253}$",
        description="`NAMESPACE/NAME` of a [sidecar's](kubernetes.md#the-sidecar) own pod. Not reloaded.",
    )
    listen: Listen = Field("127.0.0.1:9188", description="Address of the page, the API and the metrics. Not reloaded.")
    tls: Tls | None = None
    external_url: Url | None = Field(None, description="How people reach this watchdog, for the link in a page.")
    state_dir: Annotated[FilePath | None, BeforeValidator(lambda value: None if is_off(value) else value)] = Field(
        None,
        description=(
            "Keeps incidents, alerts, silences and evidence across restarts. Default: a folder under"
            " `$XDG_STATE_HOME/vllm-watchdog`. `off` keeps nothing. Not reloaded."
        ),
    )
    api_token: Secret | None = Field(
        None, description="The token that any change needs. Beyond loopback, reading free text needs it too."
    )
    protect_reads: bool = Field(False, description="Require the token for all but `/ready`, `/live` and `/healthz`.")
    user_header: HeaderName | None = Field(
        None, description="The header in which a trusted proxy says who acknowledged, noted or silenced."
    )
    remind_every: Period = Field(3600, description="The time between reminders of an open incident.")
    retention: Period = Field(30 * 86400, description="How long [history](history.md) is kept.")
    causes: Annotated[list[FilePath], BeforeValidator(as_list)] = Field(
        [], description="Your own catalogues of causes, tried before the built-in one."
    )
    log_format: Annotated[Literal["text", "json"], Lower] = Field("text", description="`text` or `json`. Not reloaded.")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], Lower] = Field(
        "info", description="`debug`, `info`, `warning` or `error`. Not reloaded."
    )

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    @property
    def runs_in_a_pod(self) -> bool:
        return bool(self.pod) or "KUBERNETES_SERVICE_HOST" in os.environ

    @property
    def own_pod(self) -> OwnPod | None:
        """A sidecar finds its first target through its own pod."""
        if not self.pod or not self.targets:
            return None
        namespace, _, name = self.pod.partition("/")
        return OwnPod(type="kubernetes", namespace=namespace, selector=name, defaults=self.targets[0])

    @property
    def listens_beyond_loopback(self) -> bool:
        host, _ = parse_listen(self.listen)
        try:
            return not ipaddress.ip_address(host).is_loopback
        except ValueError:
            return host != "localhost"

    @property
    def base_url(self) -> str:
        host, port = parse_listen(self.listen)
        own = f"{socket.gethostname()}:{port}" if host in ("0.0.0.0", "::") else self.listen
        return (self.external_url or f"{self.scheme}://{own}").rstrip("/")

    @property
    def link_base(self) -> str:
        """Where an alert's link points. It is empty for a pod or a container, whose name resolves nowhere."""
        is_a_container = re.fullmatch("[0-9a-f]{12}", socket.gethostname())
        return self.base_url if self.external_url or not (self.runs_in_a_pod or is_a_container) else ""

    @field_validator("targets")
    @classmethod
    def _unique_targets(cls, targets: list[Target]) -> list[Target]:
        _refuse_repeats("targets", [target.name for target in targets])
        _refuse_evict(targets)
        return targets

    @field_validator("groups")
    @classmethod
    def _whole_groups(cls, groups: list[GroupRule], info: ValidationInfo) -> list[GroupRule]:
        if groups and "shard" in info.data and info.data["shard"].count > 1:
            raise ValueError(
                "groups cannot be used with shards, since each shard sees only some of a group's replicas;"
                " split the fleet with one selector for each watchdog instead"
            )
        _refuse_repeats("groups", [", ".join(sorted(rule.by)) for rule in groups])
        return groups

    @field_validator("discovery")
    @classmethod
    def _only_pods_are_evicted(cls, blocks: list[AnyDiscovery]) -> list[AnyDiscovery]:
        _refuse_evict(block.defaults for block in blocks if block.type != "kubernetes")
        return blocks

    @field_validator("receivers")
    @classmethod
    def _named_receivers(cls, receivers: list[AnyReceiver]) -> list[AnyReceiver]:
        seen: Counter[str] = Counter()
        named = []
        for receiver in receivers:
            if not receiver.name:
                seen[receiver.type] += 1
                suffix = f"-{seen[receiver.type]}" if seen[receiver.type] > 1 else ""
                receiver = receiver.model_copy(update={"name": receiver.type + suffix})
            named.append(receiver)
        _refuse_repeats("receivers", [receiver.name for receiver in named])
        return named


def _refuse_repeats(kind: str, names: list[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"{times} {kind} are named {name!r}; give each its own name")


def _refuse_evict(settings: Iterable[TargetSettings]) -> None:
    if any(each.restart.evict for each in settings):
        raise ValueError("restart.evict is only for pods; put it in the defaults of a kubernetes discovery block")
