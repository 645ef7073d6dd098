"""The application, and the gate that every request passes."""

import base64
import contextlib
import hmac
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..service import Service
from . import api, pages

OPEN_ROUTES = ("ready", "live", "healthz")
LARGEST_BODY_KB = 256
_POLICY = (
    b"default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-cache"),
]


def create_app(service: Service) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None, redirect_slashes=False)
    for router in (
        api.probe_routes(service),
        api.read_routes(service),
        api.change_routes(service),
        pages.routes(service),
    ):
        app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.add_middleware(Gate, service=service)
    return app


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), *_HEADERS]
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > LARGEST_BODY_KB * 1024:
                raise HTTPException(413, f"The body is over the limit of {LARGEST_BODY_KB} kB.")
            return message

        if scope["type"] != "http":
            return
        # A proxy may pass its prefix on, or strip it.
        prefix = urlsplit(self._service.config.external_url or "").path.rstrip("/")
        if prefix and scope["path"].startswith(prefix + "/"):
            scope = {**scope, "path": scope["path"].removeprefix(prefix)}
        await (self._refusal(scope) or self._app)(scope, receive_within_limit, send_with_headers)

    def _refusal(self, scope: Scope) -> JSONResponse | None:
        config, reading = self._service.config, scope["method"] in ("GET", "HEAD")
        if reading and (not config.protect_reads or scope["path"][1:].partition("/")[0] in OPEN_ROUTES):
            return None
        if not config.api_token:
            return JSONResponse({"detail": "Changes are off. Set api_token to turn them on."}, 403)
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        token = given.strip().encode() if scheme.lower() == "bearer" else b""
        # A browser sends Basic credentials by itself, also for other sites' forms, so they only read.
        if reading and scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                token = base64.b64decode(given).partition(b":")[2]
        if hmac.compare_digest(token, config.api_token.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="vllm-watchdog"' if reading else "Bearer"}
        return JSONResponse({"detail": "The API token is missing or wrong."}, 401, challenge)
