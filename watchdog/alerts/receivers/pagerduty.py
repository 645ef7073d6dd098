"""PagerDuty's Events API, version 2."""

from collections.abc import Sequence
from typing import Any

from ...config.receivers import PagerDuty
from ...text import one_line, rfc3339
from ..notice import Notice
from ..wording import headline
from .base import Sender


class PagerDutySender(Sender):
    spacing = 0.55  # it takes about 120 events a minute for each key
    skips = ("reminder",)  # it escalates by itself, and a trigger would reopen an alert that a person resolved

    async def send(self, notices: Sequence[Notice]) -> None:
        (notice,) = notices
        assert isinstance(self.settings, PagerDuty)
        event: dict[str, Any] = {
            "routing_key": self.settings.routing_key,
            "event_action": "trigger" if notice.firing else "resolve",
            "dedup_key": f"vllm-watchdog-{notice.fingerprint}",
        }
        if notice.firing:
            event["links"] = [{"href": notice.link, "text": "The incident"}]
            event["payload"] = {
                "summary": one_line(f"{headline(notice)}. {notice.annotations['summary']}", 1024),
                "source": notice.subject,
                "severity": notice.labels["severity"],
                "timestamp": rfc3339(notice.starts_at),
                "component": "vllm",
                "class": notice.annotations["reason"],
                "custom_details": notice.labels | notice.annotations,
            }
        await self._post(event)
