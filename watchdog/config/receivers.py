"""Where alerts go, and when they are held back."""

import re
from datetime import datetime
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from .. import redact
from .values import CaFile, Headers, Pairs, Period, Secret, SecretUrl, Section, Url, as_list


class Receiver(Section):
    type: str
    name: str = Field(
        "", description="The receiver's name in metrics and on the pages. Default: the type, numbered if repeated."
    )
    severities: Annotated[list[Literal["warning", "critical"]], BeforeValidator(as_list)] = Field(
        ["warning", "critical"], min_length=1, description="The severities that the receiver gets."
    )
    match: Pairs = Field({}, description="Labels that an alert must have, `target` among them. `*` matches any text.")
    ca_file: CaFile | None = Field(None, description="PEM file of a private CA, trusted beside the system's.")


class _SeveralUrls(Receiver):
    @model_validator(mode="before")
    @classmethod
    def _one_url(cls, data: Any) -> Any:
        if isinstance(data, dict) and "url" in data and "urls" not in data:
            return {("urls" if key == "url" else key): value for key, value in data.items()}
        return data


class Alertmanager(_SeveralUrls):
    type: Literal["alertmanager"]
    urls: Annotated[list[Url], BeforeValidator(as_list)] = Field(
        min_length=1, description="Every peer of the cluster, not a load balancer."
    )
    headers: Headers = Field({}, description="Extra request headers.")


class Webhook(Receiver):
    type: Literal["webhook"]
    url: SecretUrl = Field(description="Gets a body shaped like Alertmanager's webhook, version 4.")
    headers: Headers = Field({}, description="Extra request headers.")


class PagerDuty(Receiver):
    type: Literal["pagerduty"]
    routing_key: Secret = Field(min_length=1, description="An Events API v2 integration key.")
    url: SecretUrl = Field("https://events.pagerduty.com/v2/enqueue", description="Change it for the EU region.")


class Chat(Receiver):
    type: Literal["slack", "wecom"]
    url: SecretUrl = Field(description="The incoming webhook's or bot's URL.")


class SignedChat(Receiver):
    type: Literal["feishu", "dingtalk"]
    url: SecretUrl = Field(description="The bot's URL. For Lark, use `feishu`.")
    secret: Secret | None = Field(None, description="The bot's signing secret, if it has one.")


class Apprise(_SeveralUrls):
    type: Literal["apprise"]
    urls: Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = Field(
        min_length=1, description="Apprise URLs, such as `mailtos://…` or `tgram://…`."
    )

    @field_validator("ca_file")
    @classmethod
    def _has_no_ca_file(cls, ca_file: CaFile | None) -> None:
        if ca_file:
            raise ValueError(
                "Apprise takes no CA file; remove ca_file, and name a bundle that holds your CA in the variables"
                " REQUESTS_CA_BUNDLE and, for mail, SSL_CERT_FILE"
            )

    @field_validator("urls")
    @classmethod
    def _known_to_apprise(cls, urls: list[str]) -> list[str]:
        redact.register(*urls, *(piece for url in urls for piece in urlsplit(url).path.split("/") if len(piece) >= 16))
        if find_spec("apprise") is None:
            raise ValueError("this receiver needs the apprise extra: pip install '.[apprise]'")
        import apprise

        for number, url in enumerate(urls, 1):
            if not apprise.Apprise().add(url):
                raise ValueError(f"Apprise does not accept URL number {number}")
        return urls


AnyReceiver = Annotated[Alertmanager | Webhook | PagerDuty | Chat | SignedChat | Apprise, Field(discriminator="type")]


class Heartbeat(Section):
    url: SecretUrl = Field(description="Gets a GET while probes are running, for a dead man's switch.")
    interval: Period = Field(60, description="The time between pings.")


class Maintenance(Section):
    cron: str = Field(description="When the window starts, as five crontab fields; 0 and 7 are Sunday.")
    duration: Period = Field(description="How long the window lasts.")
    timezone: str = Field("UTC", description="An IANA name such as `Asia/Shanghai`.")
    match: Pairs = Field({}, description="Labels of the alerts that the window silences. Default: all.")

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; write it like Europe/Berlin") from None
        return name

    @model_validator(mode="after")
    def _valid_cron(self) -> Self:
        try:
            if len(self.cron.split()) != 5:
                raise ValueError("it needs five fields")
            self.next_start(0)
        except ValueError as error:
            raise ValueError(f"cron {self.cron!r} is not valid ({error}); write it like '0 3 * * sun'") from None
        return self

    def next_start(self, after: float) -> float:
        from croniter import croniter  # few watchdogs have a window, and the others save the memory

        fields = re.sub(r"(?i)([a-z]{3})[a-z]+", r"\1", self.cron)  # Sunday is sun
        moment = datetime.fromtimestamp(after, ZoneInfo(self.timezone))
        return croniter(fields, moment, implement_cron_bug=True).get_next(float)
