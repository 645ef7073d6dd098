"""Reads a period and filters from a query, alike for the pages and the API."""

import json
import math
from typing import Any

from fastapi import HTTPException, Request

from ..config.values import as_list, parse_moment
from ..detection import State
from ..incidents import Filter, report
from ..incidents.database import Database
from ..redact import clean
from ..service import Service

STATES = ("open", "closed", "critical", "warning", *(state.value for state in reversed(State) if state.badness > 2))
MOST_LABELS = 20
_TABLES = ("targets", "labels")


def _period(service: Service, request: Request, since: float, until: float) -> tuple[float, float]:
    ends = {"since": since, "until": until}
    for name in ends:
        try:
            if text := request.query_params.get(name, "").strip():
                ends[name] = parse_moment(text, service.clock.wall())
        except ValueError as error:
            raise HTTPException(422, clean(f"{name}: {error}.")) from None
    if ends["since"] > ends["until"]:
        raise HTTPException(422, "since is later than until.")
    return ends["since"], ends["until"]


def wanted(service: Service, request: Request) -> Filter:
    query = request.query_params
    state = query.get("state", "").strip().lower().replace("resolved", "closed")
    if state and state not in (*STATES, *State):
        raise HTTPException(422, f"state is one of {', '.join(STATES)}.")
    pairs = [pair.partition("=") for text in query.getlist("label") for pair in as_list(text)]
    if len(pairs) > MOST_LABELS or not all(equals for _, equals, _ in pairs):
        raise HTTPException(422, f"label takes up to {MOST_LABELS} pairs such as model=qwen*, separated by commas.")
    labels = {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}
    return Filter(query.get("target") or None, *_period(service, request, -math.inf, math.inf), state, labels)


def _asked(service: Service, request: Request) -> tuple[Any, ...]:
    now = service.clock.wall()
    since, until = _period(service, request, -math.inf, now)
    until = min(until, now)
    # Past the retention nothing is known, which a report would show as not watched.
    since = max(until - 7 * report.DAY if since == -math.inf else since, now - service.config.retention)
    if since >= until:
        raise HTTPException(422, "That period is in the future, or past the retention.")
    if until - since > report.LONGEST_DAYS * report.DAY:
        raise HTTPException(422, f"A report covers at most {report.LONGEST_DAYS} days.")
    return service.ledger.held(), (since, until), as_list(request.query_params.get("by", ""))


async def report_page(service: Service, request: Request, shown: slice) -> dict[str, Any]:
    held, period, by = _asked(service, request)

    def build(db: Database) -> dict[str, Any]:
        made = report.build(db, held, period, by, shown)
        return made | {name: list(made[name]) for name in _TABLES}

    return await service.store.look_up(build)


async def report_json(service: Service, request: Request) -> bytes:
    held, period, by = _asked(service, request)

    def build(db: Database) -> bytes:
        """Row by row, since one long call of `dumps` would stop the probes."""
        made = report.build(db, held, period, by)
        tables = "".join(f', "{name}": [{",".join(map(json.dumps, made.pop(name)))}]' for name in _TABLES)
        return f"{json.dumps(made)[:-1]}{tables}}}".encode()

    return await service.store.look_up(build)
