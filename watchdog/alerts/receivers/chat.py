"""Chat services. The group bots report their errors inside an HTTP 200."""

import base64
import hmac
import html
import json
from collections.abc import Sequence

import httpx

from ..notice import Notice
from ..wording import message
from .base import LONGEST_RETRY_AFTER, Sender, Undelivered, quoted


class ChatSender(Sender):
    batch = 5000
    gather = 3.1
    spacing = 10.0
    retry_spacing = 4.0  # the strictest allow 20 requests a minute


class SlackSender(ChatSender):
    async def send(self, notices: Sequence[Notice]) -> None:
        text = message(notices, 3500, lambda text: html.escape(text, quote=False).replace("@", "@\u200b"))
        await self._post({"text": text, "mrkdwn": False, "unfurl_links": False})


def _signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()


class _Bot(ChatSender):
    throttled: tuple[int, ...]

    def _check(self, body: bytes) -> None:
        try:
            reply = json.loads(body)
            code = next(reply[key] for key in ("code", "errcode", "StatusCode") if key in reply)
        except (ValueError, TypeError, StopIteration):
            raise Undelivered("the reply has no result code") from None
        if code != 0:
            detail = quoted(f"error {code}: {reply.get('msg') or reply.get('errmsg') or ''}", self._url)
            raise Undelivered(detail, wait=LONGEST_RETRY_AFTER if code in self.throttled else 0)

    @property
    def _secret(self) -> str | None:
        return getattr(self.settings, "secret", None)


class FeishuSender(_Bot):
    throttled = ()  # its limit is by the second, so the usual backoff will do

    async def send(self, notices: Sequence[Notice]) -> None:
        body = {"msg_type": "text", "content": {"text": message(notices, 6000)}}
        if self._secret:
            now = str(int(self._wall()))
            body |= {"timestamp": now, "sign": _signature(f"{now}\n{self._secret}", "")}
        self._check(await self._post(body))


class DingTalkSender(_Bot):
    throttled = (130101, 410100)

    async def send(self, notices: Sequence[Notice]) -> None:
        url = httpx.URL(self._url)
        if self._secret:
            now = str(int(self._wall() * 1000))
            url = url.copy_merge_params({"timestamp": now, "sign": _signature(self._secret, f"{now}\n{self._secret}")})
        self._check(await self._post({"msgtype": "text", "text": {"content": message(notices, 4000)}}, url))


class WeComSender(_Bot):
    throttled = (45009,)

    async def send(self, notices: Sequence[Notice]) -> None:
        self._check(await self._post({"msgtype": "text", "text": {"content": message(notices, 2048)}}))
