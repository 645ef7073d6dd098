"""The API's routes for incidents, reports and silences."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response

from ... import incidents
from ...history.bundles import with_incident
from ...service import Service
from ...threads import in_background
from .. import changes, history
from ..access import Access
from ..audience import Audience
from ..changes import find_incident
from ..schemas import Incident, Incidents, NewSilence, Note, PagedIncidentQuery, Report, ReportQuery, Silence, Silences
from ..summary import markdown
from .common import NEEDS_TOKEN, REFUSALS, sends


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["incidents"], responses=REFUSALS)
    _add_reads(router, service)
    _add_changes(router, service)
    return router


def _incident(service: Service, request: Request, incident: incidents.Incident) -> Incident:
    return Incident.model_validate(Audience(service, request).shown(service.book.current(incident)).to_json())


def _add_reads(router: APIRouter, service: Service) -> None:
    @router.get("/incidents")
    async def list_incidents(request: Request, query: Annotated[PagedIncidentQuery, Query()]) -> Incidents:
        """List incidents, newest first."""
        found, total = await history.incidents(service, query, query.limit, query.offset)
        shown = Audience(service, request).shown(found)
        return Incidents(incidents=[Incident.model_validate(each.to_json()) for each in shown], total=total)

    @router.get("/incidents/{incident_id}")
    async def incident(request: Request, incident_id: str) -> Incident:
        return _incident(service, request, await find_incident(service, incident_id))

    @router.get("/incidents/{incident_id}/summary", response_class=Response, responses=sends("text/markdown"))
    async def summary(request: Request, incident_id: str) -> Response:
        shown = Audience(service, request).shown(await find_incident(service, incident_id))
        return Response(markdown(shown, service.config.base_url, service.clock.wall()), media_type="text/markdown")

    @router.get("/incidents/{incident_id}/evidence", response_class=Response, responses=sends("application/zip"))
    async def evidence(request: Request, incident_id: str) -> Response:
        audience = Audience(service, request)
        audience.require_trust()
        found = audience.shown(await find_incident(service, incident_id))
        saved = await in_background(lambda: service.bundles.read(found.id))
        if saved is None:
            raise HTTPException(404, "This incident has no evidence, or its evidence has made room for newer.")
        headers = {"Content-Disposition": f'attachment; filename="incident-{found.id}.zip"'}
        return Response(await in_background(lambda: with_incident(saved, found)), 200, headers, "application/zip")

    @router.get("/report", response_model=Report)
    async def report(query: Annotated[ReportQuery, Query()]) -> Response:
        return Response(await history.report_json(service, query), media_type="application/json")

    @router.get("/silences")
    async def silences(request: Request) -> Silences:
        shown = Audience(service, request).shown(service.silences.active())
        return Silences(silences=[Silence.model_validate(silence.to_json()) for silence in shown])


def _add_changes(router: APIRouter, service: Service) -> None:
    @router.post("/incidents/{incident_id}/ack", dependencies=NEEDS_TOKEN, responses={409: REFUSALS[404]})
    async def acknowledge(request: Request, incident_id: str, body: Note | None = None) -> Incident:
        incident, body = await find_incident(service, incident_id), body or Note()
        await changes.acknowledge(service, incident, body.note, Access(service, request).who(body.by))
        return _incident(service, request, incident)

    @router.post("/incidents/{incident_id}/notes", status_code=201, dependencies=NEEDS_TOKEN)
    async def add_note(request: Request, incident_id: str, body: Note) -> Incident:
        incident = await find_incident(service, incident_id)
        await changes.add_note(service, incident, body.note, Access(service, request).who(body.by))
        return _incident(service, request, incident)

    @router.post("/silences", status_code=201, dependencies=NEEDS_TOKEN)
    async def add_silence(request: Request, new: NewSilence) -> Silence:
        by = Access(service, request).who(new.by)
        made = await changes.add_silence(service, new.match, new.duration, new.comment, by)
        return Silence.model_validate(made.to_json())

    @router.delete("/silences/{silence_id}", status_code=204, dependencies=NEEDS_TOKEN)
    async def lift_silence(silence_id: str) -> None:
        if not await changes.end_silence(service, silence_id):
            raise HTTPException(404, "No such silence. It may have ended.")
