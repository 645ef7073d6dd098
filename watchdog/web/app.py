"""The application, and the gate that every request passes."""

from pathlib import Path
from urllib.parse import urlsplit

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException as Refused
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .. import __version__
from ..service import Service
from ..storage import Unreadable
from . import api, forms, pages
from .access import Access
from .rendering import render

OPEN_ROUTES = ("ready", "live", "healthz", "static")
FORM_ROUTES = ("sign-in", "change")  # these check for themselves
PAGE_ROUTES = ("", "target", "incidents", "report", *FORM_ROUTES)
LARGEST_BODY_KB = 256
_POLICY = (
    b"default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
    b"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="vllm-watchdog",
        version=__version__,
        openapi_url="/api/v1/openapi.json",
        docs_url=None,  # both viewers would load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
    )
    for router in api.routers(service):
        app.include_router(router)
    for router in (pages.routes(service), forms.routes(service)):
        app.include_router(router, include_in_schema=False)

    @app.exception_handler(Refused)
    @app.exception_handler(Unreadable)
    async def explain(request: Request, error: Exception) -> Response:
        refused = error if isinstance(error, Refused) else Refused(503, str(error))
        if not _wants_page(request):
            return JSONResponse({"detail": refused.detail}, refused.status_code, refused.headers)
        return render(service, request, "problem.html", refused.status_code, detail=refused.detail)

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
        await (self._refusal(Request(scope)) or self._app)(scope, receive_within_limit, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        config, reading, top = self._service.config, request.method in ("GET", "HEAD"), _top(request)
        if top in FORM_ROUTES or (reading and (not config.protect_reads or top in OPEN_ROUTES)):
            return None
        if not config.api_token:
            return JSONResponse({"detail": "Changes are off. Set api_token to turn them on."}, 403)
        access = Access(self._service, request)
        if access.bearer or (reading and access.may_read):
            return None
        refusal: Response = JSONResponse({"detail": "The API token is missing or wrong."}, 401)
        if reading and _wants_page(request):
            refusal = render(self._service, request, "sign_in.html", 401)
        # Basic would bring up a browser's own prompt, from which there is no signing out.
        offers_basic = reading and not access.is_browser
        refusal.headers["WWW-Authenticate"] = 'Basic realm="vllm-watchdog"' if offers_basic else "Bearer"
        return refusal


def _top(request: Request) -> str:
    return str(request.scope["path"][1:].partition("/")[0])


def _wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") or _top(request) in PAGE_ROUTES
