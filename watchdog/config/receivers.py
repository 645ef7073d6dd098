"""Where alerts go, and when they are held back."""

from importlib.util import find_spec
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from apscheduler.triggers.cron import CronTrigger
from pydantic import BeforeValidator, Field, field_validator, model_validator

from .. import redact
from .values import CaFile, Headers, Pairs, Period, Secret, SecretUrl, Section, Url, as_list

_WEEKDAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"]


class Receiver(Section):
    type: str
    name: str = Field(
        "", description="Shown in metrics, and keys its stored queue. Default: the type, numbered if repeated."
    )
    severities: Annotated[list[Literal["warning", "critical"]], BeforeValidator(as_list)] = Field(
        ["warning", "critical"], min_length=1, description="Severities that it gets."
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
    interval: Period = Field(60, description="Between pings.")


class Maintenance(Section):
    cron: str = Field(description="When it starts, as five crontab fields; 0 and 7 are Sunday.")
    duration: Period = Field(description="How long it lasts.")
    timezone: str = Field("UTC", description="An IANA name such as `Asia/Shanghai`.")
    match: Pairs = Field({}, description="Labels of the alerts that it silences. Default: all.")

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
            self.triggers()
        except (ValueError, IndexError) as error:
            raise ValueError(f"cron {self.cron!r} is not valid ({error}); write it like '0 3 * * sun'") from None
        return self

    def triggers(self) -> list[CronTrigger]:
        """Keep crontab's meaning: APScheduler counts weekdays from Monday, and wants both day fields to match."""
        fields = self.cron.lower().split()
        if len(fields) != 5:
            raise ValueError("it needs five fields")
        minute, hour, day, month, weekday = fields
        names = _weekday_names(weekday)
        either = not day.startswith("*") and not weekday.startswith("*")
        return [
            CronTrigger(minute=minute, hour=hour, day=d, month=month, day_of_week=w, timezone=ZoneInfo(self.timezone))
            for d, w in ([(day, "*"), ("*", names)] if either else [(day, names)])
        ]


def _weekday_names(field: str) -> str:
    names: list[str] = []
    for part in field.split(","):
        span, _, step = part.replace("*", "0-6").partition("/")
        days = [int(day) if day.isdigit() else _WEEKDAYS.index(day[:3]) for day in span.split("-")]
        first, last = days[0], days[-1] or (7 if days[0] else 0)
        if not first <= last <= 7:
            raise ValueError("weekdays run from 0 to 7")
        names += _WEEKDAYS[first : last + 1 : int(step or 1)]
    return ",".join(dict.fromkeys(names))
