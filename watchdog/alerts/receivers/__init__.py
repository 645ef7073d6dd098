"""One sender for each kind of receiver. A sender tries once; its channel tries again."""

from collections.abc import Callable

from ...config import receivers as settings
from .alertmanager import AlertmanagerSender, WebhookSender
from .apprise import AppriseSender
from .base import Poster, Sender, Undelivered
from .chat import DingTalkSender, FeishuSender, SlackSender, WeComSender
from .pagerduty import PagerDutySender

__all__ = ["Poster", "Sender", "Undelivered", "senders"]

_SENDERS: dict[str, type[Sender]] = {
    "alertmanager": AlertmanagerSender,
    "webhook": WebhookSender,
    "pagerduty": PagerDutySender,
    "slack": SlackSender,
    "feishu": FeishuSender,
    "dingtalk": DingTalkSender,
    "wecom": WeComSender,
    "apprise": AppriseSender,
}


def senders(receiver: settings.AnyReceiver, poster: Poster, wall: Callable[[], float]) -> list[Sender]:
    """Return one sender for each address, so that a peer that is down holds up no other peer."""
    urls = receiver.urls if isinstance(receiver, settings.Alertmanager | settings.Apprise) else [receiver.url]
    return [
        _SENDERS[receiver.type](receiver.name + (f"/{number}" if number > 1 else ""), receiver, url, poster, wall)
        for number, url in enumerate(urls, 1)
    ]
