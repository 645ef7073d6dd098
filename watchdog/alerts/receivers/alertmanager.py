"""Alertmanager's API, and webhooks shaped like its own."""

import re
from collections.abc import Sequence
from typing import Any

from ...text import rfc3339
from ..notice import Kind, Notice
from ..reconcile import Habits
from .base import Sender

# Alertmanager takes an expired alert for recovery, so an alert outlasts the loss of the watchdog's node. An alert that
# no watchdog comes back for expires by Alertmanager's usual repeat_interval.
VALID_FOR = 4 * 3600


def _alert(notice: Notice, ends_while_firing: str) -> dict[str, Any]:
    return {
        "labels": notice.labels,
        "annotations": notice.annotations,
        "startsAt": rfc3339(notice.starts_at),
        "endsAt": ends_while_firing if notice.firing else rfc3339(notice.at),
        "generatorURL": notice.link,
    }


class AlertmanagerSender(Sender):
    batch = 200
    habits = Habits(skips=(Kind.REMINDER,), forgets=True)

    async def send(self, notices: Sequence[Notice]) -> None:
        base = re.sub(r"/*(/api/v[12](/alerts)?/*|/#.*)?$", "", self._url, count=1)
        ends = rfc3339(self._wall() + VALID_FOR)
        await self._post([_alert(notice, ends) for notice in notices], f"{base}/api/v2/alerts")


class WebhookSender(Sender):
    async def send(self, notices: Sequence[Notice]) -> None:
        (notice,) = notices
        status = "firing" if notice.firing else "resolved"
        group = {name: notice.labels[name] for name in ("alertname", "target") if name in notice.labels}
        alert = _alert(notice, "0001-01-01T00:00:00Z") | {"status": status, "fingerprint": notice.fingerprint}
        await self._post(
            {
                "version": "4",
                "groupKey": notice.fingerprint,
                "truncatedAlerts": 0,
                "status": status,
                "receiver": self.settings.name,
                "groupLabels": group,
                "commonLabels": notice.labels,
                "commonAnnotations": notice.annotations,
                "externalURL": notice.link.rpartition("/incidents/")[0],
                "notification_reason": Kind.UPDATE if notice.kind is Kind.ACKNOWLEDGED else notice.kind,
                "alerts": [alert],
            }
        )
