"""PagerDuty's Events API, version 2."""

import hashlib
from collections.abc import Sequence
from typing import Any

from ...config.receivers import PagerDuty
from ...text import one_line, rfc3339
from ..notice import Kind, Notice
from ..wording import headline
from .base import Sender


class PagerDutySender(Sender):
    spacing = 0.55  # it takes about 120 events a minute for each key
    # It escalates by itself, and a trigger would reopen what a person has resolved.
    skips = (Kind.REMINDER, Kind.UPDATE)
    wakes = True

    @property
    def account(self) -> str:
        assert isinstance(self.settings, PagerDuty)
        return hashlib.sha256(self.settings.routing_key.encode()).hexdigest()[:8]

    async def send(self, notices: Sequence[Notice]) -> None:
        (notice,) = notices
        assert isinstance(self.settings, PagerDuty)
        action = "acknowledge" if notice.kind is Kind.ACKNOWLEDGED else "trigger" if notice.firing else "resolve"
        event: dict[str, Any] = {
            "routing_key": self.settings.routing_key,
            "event_action": action,
            "dedup_key": f"vllm-watchdog-{notice.fingerprint}",
        }
        if action == "trigger":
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
