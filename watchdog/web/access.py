"""Who is asking, and whether they hold the token. A browser sends its cookie by itself, so a form needs a proof too."""

import base64
import contextlib
import hmac
import secrets
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlsplit

from fastapi import Request, Response

from ..redact import clean
from ..service import Service

SIGNED_IN_FOR = 7 * 86400
LONGEST_NAME = 100


def same(given: str | bytes, wanted: str) -> bool:
    return hmac.compare_digest(given if isinstance(given, bytes) else given.encode(errors="replace"), wanted.encode())


class Session(NamedTuple):
    id: str
    expires_at: int
    name: str


class Access:
    def __init__(self, service: Service, request: Request) -> None:
        self._service = service
        self._request = request
        self.token = service.config.api_token or ""
        # Cookies ignore ports, so each watchdog on a host needs its own.
        self._cookie = f"vllm_watchdog_{self._signed('name')[:8]}"
        scheme, _, self._given = request.headers.get("authorization", "").partition(" ")
        self._scheme = scheme.lower()

    def _signed(self, text: str) -> str:
        return hmac.digest(self.token.encode(), text.encode(errors="replace"), "sha256").hex()

    @property
    def is_browser(self) -> bool:
        headers = self._request.headers
        return "text/html" in headers.get("accept", "") or "sec-fetch-site" in headers or "x-refresh" in headers

    @property
    def bearer(self) -> bool:
        return bool(self.token) and self._scheme == "bearer" and same(self._given.strip(), self.token)

    @property
    def _password(self) -> bool:
        """Not from a browser, which would go on sending it after Sign out."""
        if self.token and self._scheme == "basic" and not self.is_browser:
            with contextlib.suppress(ValueError):
                return same(base64.b64decode(self._given).partition(b":")[2], self.token)
        return False

    @cached_property
    def session(self) -> Session | None:
        body, _, signature = self._request.cookies.get(self._cookie, "").rpartition(".")
        if not self.token or not same(signature, self._signed(f"session {body}")):
            return None
        key, expires_at, name = body.split(".")
        if key in self._service.sign_outs or self._service.clock.wall() >= int(expires_at):
            return None
        return Session(key, int(expires_at), bytes.fromhex(name).decode())

    @property
    def may_read(self) -> bool:
        return self.bearer or self._password or self.session is not None

    @property
    def proof(self) -> str:
        """Goes into each form. Another site cannot read it."""
        return self._signed(f"form {self.session.id}") if self.session else ""

    def who(self, claimed: str = "") -> str:
        """A trusted proxy's word outranks the name that was given."""
        header = self._service.config.user_header
        vouched = self._request.headers.get(header, "") if header else ""
        vouched = vouched.encode("latin-1").decode(errors="replace")  # proxies send UTF-8
        return clean(vouched or claimed or (self.session.name if self.session else ""), LONGEST_NAME)

    def sign_in(self, response: Response, name: str) -> None:
        expires_at = int(self._service.clock.wall() + SIGNED_IN_FOR)
        body = f"{secrets.token_hex(8)}.{expires_at}.{clean(name, LONGEST_NAME).encode().hex()}"
        secure = "; Secure" if self._over_tls() else ""
        self._set(response, f"{body}.{self._signed(f'session {body}')}; Max-Age={SIGNED_IN_FOR}{secure}")

    def _over_tls(self) -> bool:
        headers, outside = self._request.headers, urlsplit(self._service.config.external_url or "")
        if "x-forwarded-proto" in headers:
            return headers["x-forwarded-proto"] == "https"
        by_its_address = outside.scheme == "https" and headers.get("host") == outside.netloc
        return by_its_address or self._request.scope["scheme"] == "https"

    def sign_out(self, response: Response) -> None:
        if self.session:
            self._service.sign_outs.add(self.session.id, self.session.expires_at)
        self._set(response, "; Max-Age=0")

    def _set(self, response: Response, value: str) -> None:
        """Set the cookie. It has no path, so it holds under whatever prefix the form was sent to."""
        response.headers.append("set-cookie", f"{self._cookie}={value}; HttpOnly; SameSite=Lax")
