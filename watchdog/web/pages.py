"""The routes for people."""

import contextlib
import math
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from ..detection import State
from ..groups import Standing
from ..incidents import Filter, Incident, Unreadable
from ..incidents.incident import ALERT_NAME
from ..service import Service
from ..service.chart_store import lately
from ..text import count
from ..watching import Watch, charts
from ..watching.plot import Plot, shades_of
from . import history
from .api import find_incident, find_watch
from .rendering import render

PER_PAGE = 50
GROUPS_SHOWN = 24
LIST_WINDOW = 900
TARGET_WINDOW = 3600


def _wanted(watch: Watch, labels: dict[str, str], words: list[str]) -> bool:
    """Each word is part of the name, URL, state, reason or a label's value, or `label=part`. `*` is any text."""
    own = {"target": watch.target.name, "url": watch.target.url, "state": watch.verdict.state}
    known = {
        name.lower(): str(value).lower() for name, value in (own | {"reason": watch.verdict.reason} | labels).items()
    }

    def found(word: str) -> bool:
        name, equals, part = word.partition("=")
        values, part = ([known.get(name, "")], part.strip("\"'")) if equals else (list(known.values()), word)
        return any(fnmatchcase(value, f"*{part.replace('[', '[[]')}*") for value in values)

    return all(map(found, words))


def _headline(service: Service) -> tuple[int, str]:
    """The number that need somebody, and the words."""
    states, incidents = Counter(watch.verdict.state for watch in service.watches.values()), service.ledger.open.values()
    if critical := sum(number for state, number in states.items() if state.failing):
        return critical, f"{critical:,} of {states.total():,} {'needs' if critical == 1 else 'need'} you"
    if groups := sum(incident.of_group for incident in incidents):
        return groups, f"{count(groups, 'group')} {'needs' if groups == 1 else 'need'} you"
    warnings = sum(not incident.is_outage for incident in incidents)
    doubts = {
        f"{states[State.MISCONFIGURED]:,} cannot be tested": states[State.MISCONFIGURED],
        f"{states[State.STALLED]:,} stalled": states[State.STALLED],
        count(len(incidents) - warnings, "open outage"): len(incidents) - warnings,
        count(warnings, "open warning"): warnings,
    }
    calm = "Nothing is hung, dead or degraded" if states else "No targets yet"
    return 0, ", ".join(text for text, number in doubts.items() if number) or calm


def _page(text: str) -> int:
    return max(1, int(text)) if text.isascii() and text.isdigit() and len(text) < 8 else 1


def _paging(request: Request, page: int, total: int) -> dict[str, Any]:
    return {"query": dict(request.query_params), "page": page, "pages": max(1, math.ceil(total / PER_PAGE))}


def _drawn(plot: Plot | None, watch: Watch | None) -> dict[str, Any]:
    """With `watch` it ends now."""
    if plot is None:
        return {}
    shown, ranks = charts.window(plot.end, plot.start, math.inf), watch.assessment.ranks if watch else ()
    now = watch.clock.now() if watch else 0
    late = {r.name for r in ranks if r.canary_since is not None and max(r.quiet, now - r.canary_since) > 5}
    drawn = {name: charts.charts(rows, shown, plot.gap, unanswered=name in late) for name, rows in plot.ranks.items()}
    return {"window": shown, "bands": charts.bands(plot.shades, shown), "charts": drawn, "current": bool(watch)}


def _silencing(service: Service, labels: dict[str, str]) -> dict[str, Any]:
    return {"silences": service.silences.of(labels), "silenced": service.silences.covering(labels)}


def _alert_labels(service: Service, watch: Watch) -> dict[str, str]:
    """Those that its alert has, or would have."""
    if incident := service.ledger.open.get(watch.target.name):
        return incident.labels()
    keys = {name: value for key in service.monitor.keys_of(service.labels.of(watch)) for name, value in key.items()}
    return watch.target.labels | keys | {"target": watch.target.name, "alertname": ALERT_NAME}


def routes(service: Service) -> APIRouter:
    router, clock = APIRouter(), service.clock

    @router.get("/")
    async def index(request: Request, q: str = "", state: str = "", page: str = "") -> HTMLResponse:
        words = q[:300].lower().replace(",", " ").split()
        named = [w for w in service.watches.values() if not words or _wanted(w, service.labels.of(w), words)]
        found = [watch for watch in named if state in ("", watch.verdict.state)]
        found.sort(key=lambda w: (-w.verdict.state.badness, w.target.name not in service.ledger.open, w.target.name))
        number = min(_page(page), max(1, math.ceil(len(found) / PER_PAGE)))
        shown = charts.window(clock.now(), min((watch.created_at for watch in found), default=clock.now()), LIST_WINDOW)
        rows = [
            (
                watch,
                charts.bands(shades_of(watch.history, 0), shown),
                charts.sparkline(watch.history, shown, watch.gap),
                service.silences.covering(_alert_labels(service, watch)),
            )
            for watch in found[(number - 1) * PER_PAGE : number * PER_PAGE]
        ]
        tally = Counter(watch.verdict.state for watch in named)
        groups = sorted(
            service.monitor.groups.values(),
            key=lambda g: (g.name not in service.ledger.open, -g.count(Standing.OUT), g.name),
        )
        return render(
            service,
            request,
            "index.html",
            **_paging(request, number, len(found)),
            rows=rows,
            window=shown,
            tally=[(each, tally[each]) for each in reversed(State) if tally[each] or each == state],
            headline=_headline(service),
            total=len(service.watches),
            open=service.ledger.open,
            groups=groups[:GROUPS_SHOWN],
            group=service.monitor.groups.get(q.strip()),
            incidents=service.ledger.newest_first()[:5],
            silences=service.silences.active(),
            windows=service.silences.open_windows(),
        )

    @router.get("/target")
    async def target(request: Request, name: str = "", engine: str = "") -> HTMLResponse:
        watch = find_watch(service, name)
        incident, past = service.ledger.open.get(watch.target.name), list[Incident]()
        plot: Plot | None = watch.plot(clock.wall() - TARGET_WINDOW, engine)
        if incident and plot and plot.start > incident.began_at and not engine:
            plot = await service.chart_store.plot(incident, plot)
        with contextlib.suppress(Unreadable):
            past, _ = await service.ledger.find(Filter(watch.target.name), 10)
        return render(
            service,
            request,
            "target.html",
            **_drawn(plot, watch),
            **_silencing(service, _alert_labels(service, watch)),
            watch=watch,
            ranks=sorted(watch.assessment.ranks, key=lambda rank: (rank.name != engine, -rank.verdict.state.badness)),
            said=watch.said,
            monotonic=clock.now(),
            open=incident,
            incidents=past,
        )

    @router.get("/incidents")
    async def incidents(request: Request, page: str = "") -> HTMLResponse:
        number = _page(page)
        found, total = await service.ledger.find(history.wanted(service, request), PER_PAGE, (number - 1) * PER_PAGE)
        values: dict[str, Any] = {"incidents": found, "total": total, "states": history.STATES}
        return render(service, request, "incidents.html", **_paging(request, number, total), **values)

    @router.get("/incidents/{incident_id}")
    async def incident(request: Request, incident_id: str) -> HTMLResponse:
        found = await find_incident(service, incident_id)
        watch = service.watches.get(found.target)
        live = watch if found.closed_at is None else None
        plot = await service.chart_store.plot(found, lately(live, found) if live else None)
        values = _drawn(plot, live) | _silencing(service, found.labels())
        return render(service, request, "incident.html", incident=found, watch=watch, **values)

    @router.get("/report")
    async def report(request: Request, page: str = "") -> HTMLResponse:
        number = _page(page)
        made = await history.report_page(service, request, slice((number - 1) * PER_PAGE, number * PER_PAGE))
        return render(
            service, request, "report.html", report=made, **_paging(request, number, made["total"]["targets"])
        )

    return router
