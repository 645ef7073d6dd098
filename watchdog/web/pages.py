"""The routes for people. Every link is relative, so that the pages work under a proxy's prefix."""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from .. import __version__, text
from ..detection import State
from ..groups import Standing
from ..service import Service
from ..watching import Watch
from . import charts
from .api import find_incident, find_watch

if TYPE_CHECKING:
    import jinja2

PER_PAGE = 50
RANKS_CHARTED = 4
GROUPS_SHOWN = 24
LIST_WINDOW = 900
TARGET_WINDOW = 3600


@cache
def _templates() -> "jinja2.Environment":
    import jinja2  # a sidecar that nobody looks at does without

    loader = jinja2.FileSystemLoader(Path(__file__).parent / "templates")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters.update(duration=text.duration, utc=text.utc, rfc3339=text.rfc3339)
    return templates


def _wanted(watch: Watch, labels: dict[str, str], words: list[str]) -> bool:
    """Each word is `label=value`, or part of the name or of a label's value."""
    pairs = [f"{name}={value}".lower() for name, value in labels.items()]
    whole = " ".join([watch.target.name, *labels.values()]).lower()
    return all(word in pairs or word in whole for word in words)


def _gap(watch: Watch) -> float:
    return 2 * watch.target.interval + 4 if watch.target.url else 25


def routes(service: Service) -> APIRouter:
    router, clock = APIRouter(), service.clock

    def render(template: str, root: str, status: int = 200, **values: Any) -> HTMLResponse:
        shared = {"root": root, "now": clock.wall(), "problems": service.problems(), "version": __version__}
        return HTMLResponse(_templates().get_template(template).render(shared | values), status)

    @router.get("/")
    async def index(q: str = "", state: str = "", page: int = 1) -> HTMLResponse:
        named = [
            watch
            for watch in service.watches.values()
            if not q or _wanted(watch, service.roster.labels_of(watch), q.lower().split())
        ]
        found = [watch for watch in named if state in ("", watch.verdict.state)]
        found.sort(key=lambda watch: (-watch.verdict.state.badness, watch.target.name))
        pages = max(1, -(-len(found) // PER_PAGE))
        page = min(max(1, page), pages)
        shown = charts.window(clock.now(), min((watch.created_at for watch in found), default=clock.now()), LIST_WINDOW)
        rows = [
            (watch, charts.bands(watch.history, shown), charts.sparkline(watch.history, shown, _gap(watch)))
            for watch in found[(page - 1) * PER_PAGE : page * PER_PAGE]
        ]
        tally = Counter(watch.verdict.state for watch in named)
        return render(
            "index.html",
            "./",
            rows=rows,
            window=shown,
            tally=[(each, tally[each]) for each in reversed(State) if tally[each] or each == state],
            critical=sum(watch.verdict.state.critical for watch in service.watches.values()),
            groups_paging=sum(name in service.ledger.open for name in service.roster.groups),
            total=len(service.watches),
            query={"q": q, "state": state},
            page=page,
            pages=pages,
            open=service.ledger.open,
            groups=sorted(
                service.roster.groups.values(),
                key=lambda g: (g.name not in service.ledger.open, -g.count(Standing.OUT), g.name),
            )[:GROUPS_SHOWN],
            incidents=service.ledger.newest_first()[:5],
            silences=service.silences.active(),
        )

    def plots(watch: Watch, engine: str = "") -> dict[str, Any]:
        history = watch.history
        oldest = min((series.times[0] for series in history.series.values() if series.times), default=watch.created_at)
        shown = charts.window(clock.now(), oldest, TARGET_WINDOW)
        ranks = sorted(watch.assessment.ranks, key=lambda rank: (rank.name != engine, -rank.verdict.state.badness))
        drawn = {
            rank.name: charts.charts(history.series[rank.name], shown, _gap(watch))
            for rank in ranks[:RANKS_CHARTED]
            if rank.name in history.series
        }
        return {"watch": watch, "window": shown, "bands": charts.bands(history, shown), "ranks": ranks, "charts": drawn}

    @router.get("/target")
    async def target(name: str = "", engine: str = "") -> HTMLResponse:
        try:
            watch = find_watch(service, name)
        except HTTPException as missing:
            return render("missing.html", "./", 404, detail=missing.detail)
        return render(
            "target.html",
            "./",
            **plots(watch, engine),
            remedy=watch.verdict.meaning.remedy,
            said=watch.patrol.prober.said if watch.patrol else {},
            monotonic=clock.now(),
            open=service.ledger.open.get(watch.target.name),
            incidents=service.ledger.newest_first(watch.target.name)[:20],
        )

    @router.get("/incidents/{incident_id}")
    async def incident(incident_id: str) -> HTMLResponse:
        try:
            found = find_incident(service, incident_id)
        except HTTPException as missing:
            return render("missing.html", "../", 404, detail=missing.detail)
        watch = service.watches.get(found.target)
        live = plots(watch) if watch and found.closed_at is None else {"watch": watch}
        return render("incident.html", "../", incident=found, **live)

    return router
