"""Fills a page's template. Every link is relative, so that the pages work under a proxy's prefix."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse

from .. import __version__, text
from ..service import Service
from ..storage.label_query import exactly
from .access import Access
from .audience import Audience
from .words import in_words

if TYPE_CHECKING:
    import jinja2


@cache
def _templates() -> "jinja2.Environment":
    import jinja2  # a sidecar that nobody looks at does without

    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(duration=text.duration, utc=text.utc, rfc3339=text.rfc3339, percent=text.percent)
    templates.filters.update(exactly=exactly, count=text.count, in_words=in_words)
    return templates


def render(service: Service, request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    path = request.scope["path"]
    query = request.scope["query_string"].decode("latin-1")
    access = Access(service, request)
    audience = Audience(service, request)
    hidden = service.config.protect_reads and not access.may_read
    shared = {
        "root": "../" * (path.count("/") - 1) or "./",
        "here": quote(path[1:]) + f"?{query}" * bool(query),
        "now": service.clock.wall(),
        "problems": [] if hidden else audience.problems(),
        "version": "" if hidden else __version__,
        "changes": bool(access.token),
        "proof": access.proof,
        "user": access.who() if access.proof else "",
        "asks_name": not service.config.user_header,
    }
    return HTMLResponse(_templates().get_template(template).render(shared | audience.shown(values)), status)
