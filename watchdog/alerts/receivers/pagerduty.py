"""PagerDuty's Events API, version 2."""

from collections.abc import Sequence
from typing import Any

from ...config.receivers import PagerDuty
from ...text import one_line, rfc3339
from ..notice import Kind, Notice
from ..reconcile import Habits
from ..wording import headline
from .base import Sender, digest


class PagerDutySender(Sender):
    spacing = 0.55  # it takes about 120 events a minute for each key
    # It escalates by itself, and a trigger would reopen what a person has resolved.
    habits = Habits(skips=(Kind.REMINDER, Kind.UPDATE), wakes=True)

    @property
    def address(self) -> str:
        assert isinstance(self.settings, PagerDuty)
        return digest(self.settings.routing_key)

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
            event["links"] = [{"href": notice.link, "text": "The incident"}] if notice.link else []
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
