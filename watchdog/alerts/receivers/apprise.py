"""Email, Teams, Telegram and the rest, through the optional Apprise library."""

import asyncio
from collections.abc import Sequence

from ...threads import in_background
from ..notice import Notice
from ..wording import message
from .base import Undelivered, quoted
from .chat import ChatSender

TIMEOUT = 60
MARGIN = 10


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
        with client.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT) as result:
            return (
                "" if result else quoted(" ".join(entry.message for entry in result.logs()), self._url) or "no reason"
            )
