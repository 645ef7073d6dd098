"""Reads a period and filters from a query, alike for the pages and the API."""

import json
import math
import re
from typing import Any

from fastapi import HTTPException

from ..config.values import DAY, as_list, parse_period
from ..detection import State
from ..history import report
from ..incidents import Incident
from ..redact import clean
from ..service import Service
from ..storage import Filter, LabelQuery
from ..storage.database import Database
from ..storage.label_query import lowered
from .schemas import IncidentQuery, PeriodQuery, ReportQuery

_FAULTS = (state.value for state in reversed(State) if state.badness > State.SLEEPING.badness)
STATES = ("open", "closed", "critical", "warning", "outage", "warned", *_FAULTS)


def require_units(query: PeriodQuery) -> None:
    """Refuse a bare number on a page. To the API that means seconds, which a person hardly intends."""
    for text in (query.since.strip(), query.until.strip()):
        if re.fullmatch(r"[1-9]\d{0,8}", text):
            raise HTTPException(422, f"Give {text} a unit, such as {text}h or {text}d.")


def _period(service: Service, query: PeriodQuery) -> tuple[float, float]:
    try:
        period = parse_period(query.since.strip(), query.until.strip(), service.clock.wall())
    except ValueError as error:
        raise HTTPException(422, clean(f"{error}.")) from None
    if period[0] > period[1]:
        raise HTTPException(422, "since is later than until.")
    return period


def states_in(text: str) -> frozenset[str]:
    return frozenset(text.lower().replace("resolved", "closed").replace(",", " ").split())


def checked_filter(text: str) -> str:
    try:
        LabelQuery.check(text)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return text


async def incidents(service: Service, query: IncidentQuery, limit: int, offset: int) -> tuple[list[Incident], int]:
    kinds = states_in(",".join(query.state))
    if kinds - {*STATES, *State}:
        raise HTTPException(422, f"state is one or more of {', '.join(STATES)}.")
    labels = checked_filter(",".join(query.label))
    wanted = Filter(query.target or None, *_period(service, query), kinds, labels)
    snapshots = service.fleet.roster.snapshots.items() if labels else ()
    watched = [lowered(snapshot.labels | {"target": name}) for name, snapshot in snapshots]
    return await service.ledger.find(wanted, limit, offset, watched)


def _report_period(service: Service, query: ReportQuery) -> tuple[float, float]:
    now = service.clock.wall()
    since, until = _period(service, query)
    until = min(until, now)
    # Past the retention nothing is known, which a report would show as not watched.
    since = max(until - 7 * DAY if since == -math.inf else since, now - service.config.retention)
    if since >= until:
        raise HTTPException(422, "That period is in the future, or past the retention.")
    if until - since > report.LONGEST_DAYS * DAY:
        raise HTTPException(422, f"A report covers at most {report.LONGEST_DAYS} days.")
    return since, until


def _by(query: ReportQuery) -> list[str]:
    return list(as_list(query.by.replace(" ", ",")))


async def report_page(service: Service, query: ReportQuery, page: int, size: int) -> dict[str, Any]:
    """Return one page of the report. `rows` is the length of the longer table."""
    held, period, by = service.ledger.held(), _report_period(service, query), _by(query)

    def build(db: Database) -> dict[str, Any]:
        made = report.build(db, held, period, by)
        rows = max(len(made.targets), len(made.labels))
        first = min(page - 1, max(0, rows - 1) // size) * size
        shown = slice(first, first + size)
        tables = {"targets": list(made.targets.rows(shown)), "labels": list(made.labels.rows(shown))}
        return made.head | tables | {"rows": rows, "has_labels": bool(made.labels)}

    return await service.store.look_up(build)


async def report_json(service: Service, query: ReportQuery) -> bytes:
    held, period, by = service.ledger.held(), _report_period(service, query), _by(query)

    def build(db: Database) -> bytes:
        """Write the JSON row by row, since one long call of `dumps` would stop the probes."""
        made = report.build(db, held, period, by)
        targets, labels = (",".join(map(json.dumps, table.rows())) for table in (made.targets, made.labels))
        return f'{json.dumps(made.head)[:-1]}, "targets": [{targets}], "labels": [{labels}]}}'.encode()

    return await service.store.look_up(build)
