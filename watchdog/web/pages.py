"""The routes for people."""

import contextlib
import math
from collections import Counter
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from ..detection import State
from ..fleet import Group
from ..history import charts
from ..history.plot import Plot, gap_of, plot_of, shades_of
from ..incidents import Incident, IncidentId
from ..incidents.silences import matches
from ..service import Service
from ..storage import Filter, Unreadable
from ..target import Runner
from . import drawing, history, overview
from .audience import Audience
from .changes import alert_labels, find_incident, find_runner
from .related import related_to, serves_again
from .rendering import render
from .schemas import IncidentQuery, ReportQuery

PER_PAGE = 50
LATEST_INCIDENTS = 5
LIST_WINDOW = 900
TARGET_WINDOW = 3600
NOTES_FOLLOW_FOR = 3600  # a closed incident's note form stays on its target's page, with any draft in it


def _page(request: Request, total: float = math.inf) -> int:
    """Return the number of the page to show. A number past the last page gives the last page."""
    text = request.query_params.get("page", "")
    asked = int(text) if text.isascii() and text.isdigit() and len(text) < 8 else 1
    return max(1, asked if total == math.inf else min(asked, math.ceil(total / PER_PAGE)))


def _paging(request: Request, total: int) -> dict[str, Any]:
    pages = max(1, math.ceil(total / PER_PAGE))
    return {"query": dict(request.query_params), "page": _page(request, total), "pages": pages}


def _silencing(service: Service, labels: dict[str, str]) -> dict[str, Any]:
    """The words for a maintenance window are given only without a silence, whose comment not everyone may read."""
    silences = service.silences.of(labels)
    return {"silences": silences, "silenced": "" if silences else service.silences.covering(labels)}


def _of_the_fleet(service: Service) -> dict[str, Any]:
    return {
        "headline": overview.headline(service.targets.runners.values(), service.book.open.values()),
        "incidents": service.book.newest_first()[:LATEST_INCIDENTS],
        "silences": service.silences.active(),
        "windows": service.silences.open_windows(),
    }


def _of_group(service: Service, group: Group) -> dict[str, Any]:
    """Return the headline, the incidents and the silences that concern one group."""
    runners = overview.matching(service, group.name)
    names = {group.name, *(member.name for member in group.members)}
    incidents = [each for each in service.book.newest_first() if each.target in names]
    alerts = [group.subject.labels, *(alert_labels(service, runner) for runner in runners)]
    return {
        "headline": overview.headline(runners, [each for each in incidents if each.closed_at is None]),
        "incidents": incidents[:LATEST_INCIDENTS],
        "silences": [each for each in service.silences.active() if any(matches(each.match, a) for a in alerts)],
        "windows": [each for each in service.silences.open_windows() if any(matches(each.match, a) for a in alerts)],
    }


def _index(service: Service, request: Request, q: str, state: str) -> HTMLResponse:
    now, open_incidents = service.clock.now(), service.book.open
    named = overview.matching(service, history.checked_filter(q))
    states = history.states_in(state)
    found = [runner for runner in named if not states or runner.snapshot.verdict.state in states]
    found.sort(key=lambda w: (-w.snapshot.verdict.state.badness, w.target.name not in open_incidents, w.target.name))
    first = (_page(request, len(found)) - 1) * PER_PAGE
    shown = charts.window(now, min((runner.snapshot.watched_since for runner in found), default=now), LIST_WINDOW)
    rows = [
        {
            "shown": runner.details(),
            "bands": charts.bands(shades_of(runner.recorder.history, 0), shown),
            "spark": charts.sparkline(runner.recorder.history, shown, gap_of(runner)),
            "silenced": bool(service.silences.covering(alert_labels(service, runner))),
        }
        for runner in found[first : first + PER_PAGE]
    ]
    tally = Counter(runner.snapshot.verdict.state for runner in named)
    group = service.view.groups.get(q.strip())
    scope = _of_group(service, group) if group else _of_the_fleet(service)
    return render(
        service,
        request,
        "index.html",
        **_paging(request, len(found)),
        rows=rows,
        window=shown,
        tally=[(each, tally[each]) for each in reversed(State) if tally[each] or each in states],
        hint="" if found else overview.hint_for(service, q),
        total=len(service.targets.runners),
        open=open_incidents,
        cards=[card for card in overview.cards(service) if q.strip() in ("", card.name)],
        group=group,
        group_silences=service.silences.of(group.subject.labels) if group else [],
        **scope,
    )


async def _target(service: Service, request: Request, runner: Runner, engine: str) -> HTMLResponse:
    clock = service.clock
    incident = service.book.open.get(runner.target.name)
    plot: Plot | None = plot_of(runner, clock, clock.wall() - TARGET_WINDOW, engine)
    if incident and plot and plot.start > incident.began_at and not engine:
        plot = await service.chart_store.plot(incident, plot)
    past: list[Incident] = []
    with contextlib.suppress(Unreadable):
        past, _ = await service.ledger.find(Filter(runner.target.name), 10)
    ranks = Audience(service, request).shown(runner.snapshot).assessment.ranks
    just_closed = (each for each in past if clock.wall() - (each.closed_at or 0) < NOTES_FOLLOW_FOR)
    return render(
        service,
        request,
        "target.html",
        **_silencing(service, alert_labels(service, runner)),
        drawing=drawing.of_plot(plot, runner.snapshot) if plot else None,
        shown=runner.details(),
        ranks=sorted(ranks, key=lambda rank: (rank.name != engine, -rank.verdict.state.badness)),
        monotonic=clock.now(),
        open=incident,
        latest=incident or next(just_closed, None),
        incidents=past,
        groups=overview.groups_of(service, runner.target.name),
    )


async def _incidents(service: Service, request: Request, query: IncidentQuery) -> HTMLResponse:
    found: list[Incident] = []
    total, refusal = 0, ""
    try:
        history.require_units(query)
        found, total = await history.incidents(service, query, PER_PAGE, (_page(request) - 1) * PER_PAGE)
        if total and not found:
            found, total = await history.incidents(service, query, PER_PAGE, (_page(request, total) - 1) * PER_PAGE)
    except HTTPException as error:
        refusal = error.detail
    values: dict[str, Any] = {"incidents": found, "total": total, "states": history.STATES, "refusal": refusal}
    values["hint"] = "" if found or refusal else overview.hint_for(service, ",".join(query.label))
    return render(service, request, "incidents.html", 422 if refusal else 200, **_paging(request, total), **values)


def _subject_of(service: Service, incident_id: str) -> str | None:
    """The page of the target or group that another replica's incident is about."""
    other = IncidentId.read(incident_id)
    if other is None or other.opened_at < service.clock.wall() - service.config.retention:
        return None
    if name := next(filter(other.is_of, service.targets.runners), None):
        return f"../target?{urlencode({'name': name})}"
    name = next(filter(other.is_of, service.view.groups), None)
    return f"../?{urlencode({'q': name})}" if name else None


async def _incident(service: Service, request: Request, incident_id: str) -> Response:
    try:
        found = await find_incident(service, incident_id)
    except HTTPException:
        if place := _subject_of(service, incident_id):
            return RedirectResponse(place, 303)
        raise
    return render(
        service,
        request,
        "incident.html",
        **_silencing(service, found.whereabouts | found.labels()),
        incident=found,
        snapshot=service.fleet.roster.snapshots.get(found.target),
        related=await related_to(service, found),
        serves_again=serves_again(service, found),
        drawings=await drawing.of_incident(service, found),
    )


async def _report(service: Service, request: Request, query: ReportQuery) -> HTMLResponse:
    try:
        history.require_units(query)
        made = await history.report_page(service, query, _page(request), PER_PAGE)
    except HTTPException as error:
        return render(service, request, "report.html", 422, refusal=error.detail, **_paging(request, 0))
    return render(service, request, "report.html", report=made, **_paging(request, made["rows"]))


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/")
    async def index(request: Request, q: str = "", state: str = "") -> Response:
        return _index(service, request, q, state)

    @router.get("/target")
    async def target(request: Request, name: str = "", engine: str = "") -> Response:
        if name and name not in service.targets.runners:  # it was removed, and its last incident tells the rest
            for last in (await service.ledger.find(Filter(name), 1))[0]:
                return RedirectResponse(f"incidents/{last.id}", 303)
        return await _target(service, request, find_runner(service, name), engine)

    @router.get("/incidents")
    async def incidents(request: Request, query: Annotated[IncidentQuery, Query()]) -> Response:
        return await _incidents(service, request, query)

    @router.get("/incidents/{incident_id}")
    async def incident(request: Request, incident_id: str) -> Response:
        return await _incident(service, request, incident_id)

    @router.get("/report")
    async def report(request: Request, query: Annotated[ReportQuery, Query()]) -> Response:
        return await _report(service, request, query)

    return router
