"""Where to find targets, and which of them are this process's."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from .target import Target, TargetSettings
from .values import FilePath, Period, Section, Url, as_list

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
USUAL_TTL = 30
Port = Annotated[int, Field(ge=1, le=65535)]


def port_or_name(value: Any) -> Any:
    text = "" if value is None else str(value).strip()
    if text and not (0 < int(text) < 65536 if text.isdecimal() else re.fullmatch(r"[a-z0-9][a-z0-9-]{0,14}", text)):
        raise ValueError("must be a number from 1 to 65535, or the name of a container's port")
    return int(text) if text.isdecimal() else text or None


class Discovery(Section):
    type: str
    scheme: Literal["http", "https"] = Field("http", description="The scheme for addresses that name none.")
    defaults: TargetSettings = Field(
        default_factory=TargetSettings,
        description="Settings for this source's targets. `api_key` and `headers` are taken only from here.",
    )


class FileDiscovery(Discovery):
    type: Literal["file"]
    path: FilePath = Field(description="A Prometheus `file_sd` file in JSON or YAML, or a glob.")
    refresh: Period = Field(5, description="The time between reads.")


class DnsDiscovery(Discovery):
    type: Literal["dns"]
    name: str = Field(min_length=1, description="A name with one address for each engine, such as a headless service.")
    port: Port = Field(8000, description="vLLM's port.")
    refresh: Period = Field(5, description="The time between lookups.")

    @model_validator(mode="after")
    def _outlast_a_record(self) -> Self:
        """A stopped engine stays in DNS for its record's TTL, and must leave before it pages."""
        if "dead_alert_after" in self.defaults.model_fields_set:
            return self
        delay = USUAL_TTL + self.refresh + self.defaults.dead_alert_after
        return self.model_copy(update={"defaults": self.defaults.model_copy(update={"dead_alert_after": delay})})


class KubernetesDiscovery(Discovery):
    type: Literal["kubernetes"]
    selector: str = Field(min_length=1, description="A label selector for pods, such as `app=vllm`.")
    namespace: str | None = Field(None, description="Default: the watchdog's own. `*` is all of them.")
    port: Annotated[int | str | None, BeforeValidator(port_or_name)] = Field(
        None,
        description="A number or a name. Default: [found from each pod](fleet.md#kubernetes).",
    )
    pod_labels: Annotated[list[str], BeforeValidator(as_list)] = Field([], description="Pod labels to copy to alerts.")
    api_server: Url | None = Field(None, description="Default: the cluster that the watchdog runs in.")
    token_file: FilePath = Field(
        _SERVICE_ACCOUNT / "token", description="The account's token, which is read anew for each request."
    )
    ca_file: FilePath = Field(_SERVICE_ACCOUNT / "ca.crt", description="The API server's CA.")


class OwnPod(KubernetesDiscovery):
    """The block that the setting `pod` stands for. Its selector is the pod's name."""

    defaults: Target


AnyDiscovery = Annotated[FileDiscovery | DnsDiscovery | KubernetesDiscovery, Field(discriminator="type")]


def _ordinal(value: Any) -> Any:
    return value.rpartition("-")[2] if isinstance(value, str) and not value.startswith("-") else value


class Shard(Section):
    count: int = Field(1, ge=1, description="Number of shards that the targets are spread over.")
    index: Annotated[int, BeforeValidator(_ordinal)] = Field(
        0, ge=0, description="This process's shard, modulo `count`. A StatefulSet pod's name works too."
    )
