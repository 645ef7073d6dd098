"""Who holds the token. A browser sends its cookie or password by itself, so a change also needs the form's proof."""

import base64
import contextlib
import hmac
from urllib.parse import urlsplit

from fastapi import Request, Response

from ..service import Service

SIGNED_IN_FOR = 7 * 86400


def same(given: str | bytes, wanted: str) -> bool:
    return hmac.compare_digest(given if isinstance(given, bytes) else given.encode(errors="replace"), wanted.encode())


class Access:
    def __init__(self, service: Service, request: Request) -> None:
        self._config, self._now, self._request = service.config, service.clock.wall(), request
        self.token = service.config.api_token or ""
        # Cookies ignore ports, so each watchdog on a host needs its own.
        self._cookie = f"vllm_watchdog_{self._signed('name')[:8]}"
        self._scheme, _, self._given = request.headers.get("authorization", "").partition(" ")

    def _signed(self, text: str) -> str:
        return hmac.digest(self.token.encode(), text.encode(errors="replace"), "sha256").hex()

    @property
    def bearer(self) -> bool:
        return bool(self.token) and self._scheme.lower() == "bearer" and same(self._given.strip(), self.token)

    @property
    def signed_in(self) -> bool:
        until, _, signature = self._request.cookies.get(self._cookie, "").partition(".")
        if self.token and same(signature, self._signed(f"until {until}")):
            return self._now < int(until)
        with contextlib.suppress(ValueError):
            basic = self.token and self._scheme.lower() == "basic"
            return bool(basic) and same(base64.b64decode(self._given).partition(b":")[2], self.token)
        return False

    @property
    def proof(self) -> str:
        """Goes into each form. Another site cannot read it."""
        return self._signed(f"form {self._request.cookies.get(self._cookie, '')}") if self.signed_in else ""

    def sign_in(self, response: Response) -> None:
        until, headers, outside = int(self._now + SIGNED_IN_FOR), self._request.headers, self._config.external_url or ""
        tls = headers.get("x-forwarded-proto") == "https" or (
            outside.startswith("https:") and headers.get("host") == urlsplit(outside).netloc
        )
        self._set(response, f"{until}.{self._signed(f'until {until}')}; Max-Age={SIGNED_IN_FOR}{'; Secure' * tls}")

    def sign_out(self, response: Response) -> None:
        self._set(response, "; Max-Age=0")

    def _set(self, response: Response, value: str) -> None:
        """With no path, it holds under whatever prefix the form was sent to."""
        response.headers.append("set-cookie", f"{self._cookie}={value}; HttpOnly; SameSite=Lax")
