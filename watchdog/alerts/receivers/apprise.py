"""Email, Teams, Telegram and the rest, through the optional Apprise library."""

import asyncio
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...threads import in_background
from ..notice import Notice
from ..wording import message
from .base import Undelivered, quoted
from .chat import ChatSender

if TYPE_CHECKING:
    from apprise import NotifyLogEntry

TIMEOUT = 60
MARGIN = 10

# Apprise's lines are collected for the error, and never logged, since they hold the alert and the URL.
logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").propagate = False


class AppriseSender(ChatSender):
    async def send(self, notices: Sequence[Notice]) -> None:
        try:
            why = await asyncio.wait_for(in_background(lambda: self._notify(notices)), TIMEOUT)
        except TimeoutError:
            why = f"no reply within {TIMEOUT} s"
        if why:
            raise Undelivered(f"Apprise could not deliver to {self._url.partition(':')[0]}://: {why}")

    def _notify(self, notices: Sequence[Notice]) -> str:
        """Returns why it failed, if it did."""
        import apprise

        client = apprise.Apprise()
        client.add(self._url)
        # Apprise cuts nothing by default, and some services count the title in.
        title, _, body = message(notices, min(3500, *(service.body_maxlen - MARGIN for service in client))).partition(
            "\n"
        )
        kind = apprise.NotifyType("failure" if any(notice.firing for notice in notices) else "success")
        text = apprise.NotifyFormat.TEXT
        with client.notify(body, title, kind, body_format=text, log_level=logging.DEBUG) as result:
            return "" if result else quoted(_cause(list(result.logs())), self._url) or "no reason"


def _cause(entries: "list[NotifyLogEntry]") -> str:
    """Apprise names a bad certificate only in its debug lines."""
    if found := re.search(r"certificate verify failed[^(]*", " ".join(entry.message for entry in entries)):
        return f"{found[0].strip()}; name a bundle that holds its CA in REQUESTS_CA_BUNDLE"
    return " ".join(entry.message for entry in entries if entry.level not in ("DEBUG", "TRACE"))
