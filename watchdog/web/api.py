"""The routes for programs."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..config.values import Pairs, Period
from ..redact import clean
from ..restart import killable
from ..service import Service
from ..target import Runner
from ..text import rfc3339
from ..threads import in_background
from . import changes, history
from .access import Access
from .audience import Audience
from .changes import alert_labels, find_incident, find_runner
from .exposition import CONTENT_TYPE, SLICE, exposition
from .summary import markdown


class NewSilence(BaseModel, extra="forbid"):
    match: Pairs = Field(max_length=20)
    duration: Period
    comment: str = ""
    by: str = ""


class Note(BaseModel, extra="forbid"):
    note: str = ""
    by: str = ""


def _group_json(service: Service, name: str) -> dict[str, Any]:
    incident = service.book.open.get(name)
    return service.view.groups[name].to_json() | {"incident": incident.id if incident else None}


def probe_routes(service: Service) -> APIRouter:
    router = APIRouter()

    def is_ready(runner: Runner) -> bool:
        return all(rank.verdict.ready(runner.target.drain_early) for rank in runner.snapshot.assessment.ranks)

    def is_live(runner: Runner) -> bool:
        is_killable = killable(runner.snapshot.assessment, runner.target.restart, service.clock.now())
        return not is_killable or bool(service.silences.covering(alert_labels(service, runner)))

    def answer(name: str, passes: Callable[[Runner], bool]) -> Response:
        """Without a name, a sidecar answers for the worst of its pod's ports."""
        own = list(service.targets.runners.values()) if service.config.pod and not name else []
        runner = min(own, key=passes) if own else find_runner(service, name)
        body = {"state": runner.snapshot.verdict.state.value, "reason": runner.snapshot.verdict.reason}
        return JSONResponse(body, 200 if passes(runner) else 503)

    @router.api_route("/ready", methods=["GET", "HEAD"])
    @router.api_route("/ready/{name:path}", methods=["GET", "HEAD"])
    async def ready(name: str = "") -> Response:
        return answer(name, is_ready)

    @router.api_route("/live", methods=["GET", "HEAD"])
    @router.api_route("/live/{name:path}", methods=["GET", "HEAD"])
    async def live(name: str = "") -> Response:
        return answer(name, is_live)

    @router.api_route("/healthz", methods=["GET", "HEAD"])
    async def healthz() -> Response:
        return JSONResponse({"ok": service.alive}, 200 if service.alive else 503)

    return router


def read_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics")
    async def metrics() -> Response:
        return StreamingResponse(exposition(service), media_type=CONTENT_TYPE)

    @router.get("/api/v1/targets")
    async def targets(request: Request) -> Response:
        audience = Audience(service, request)
        runners, found = list(service.targets.runners.values()), []
        for start in range(0, len(runners), SLICE):
            found += [audience.shown(runner.details()).to_json() for runner in runners[start : start + SLICE]]
            await asyncio.sleep(0)
        return JSONResponse({"targets": found})

    @router.get("/api/v1/groups")
    async def groups() -> Response:
        return JSONResponse({"groups": [_group_json(service, name) for name in service.view.groups]})

    @router.get("/api/v1/status")
    async def status(request: Request) -> Response:
        audience = Audience(service, request)
        receivers = [
            {
                "name": key,
                "type": channel.sender.settings.type,
                "queued": len(channel.queue),
                "failing": channel.failing,
                "last_error": audience.text(channel.last_error) or None,
                "last_error_at": channel.last_error_at and rfc3339(channel.last_error_at),
            }
            for key, channel in service.dispatcher.channels.items()
        ]
        return JSONResponse({"problems": audience.problems(), "receivers": receivers})

    @router.get("/api/v1/incidents")
    async def incidents(
        request: Request, limit: Annotated[int, Query(ge=1, le=500)] = 50, offset: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        found, total = await history.incidents(service, request, limit, offset)
        shown = Audience(service, request).shown(found)
        return JSONResponse({"incidents": [incident.to_json() for incident in shown], "total": total})

    @router.get("/api/v1/report")
    async def report(request: Request) -> Response:
        return Response(await history.report_json(service, request), media_type="application/json")

    @router.get("/api/v1/incidents/{incident_id}/summary")
    async def summary(request: Request, incident_id: str) -> Response:
        shown = Audience(service, request).shown(await find_incident(service, incident_id))
        text = markdown(shown, service.config.base_url, service.clock.wall())
        return Response(text, media_type="text/markdown")

    @router.get("/api/v1/incidents/{incident_id}")
    async def incident(request: Request, incident_id: str) -> Response:
        return JSONResponse(Audience(service, request).shown(await find_incident(service, incident_id)).to_json())

    @router.get("/api/v1/incidents/{incident_id}/evidence")
    async def evidence(request: Request, incident_id: str) -> Response:
        Audience(service, request).require_trust()
        known = (await find_incident(service, incident_id)).id
        bundle = await in_background(lambda: service.bundles.read(known))
        if bundle is None:
            raise HTTPException(404, "This incident has no evidence, or it has made room for newer.")
        headers = {"Content-Disposition": f'attachment; filename="incident-{known}.zip"'}
        return Response(bundle, media_type="application/zip", headers=headers)

    @router.get("/api/v1/silences")
    async def silences(request: Request) -> Response:
        shown = Audience(service, request).shown(service.silences.active())
        return JSONResponse({"silences": [silence.to_json() for silence in shown]})

    return router


def change_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/api/v1/incidents/{incident_id}/ack")
    async def ack(request: Request, incident_id: str, body: Note | None = None) -> Response:
        incident = await find_incident(service, incident_id)
        by = Access(service, request).who(body.by if body else "")
        await changes.acknowledge(service, incident, body.note if body else "", by)
        return JSONResponse(Audience(service, request).shown(service.book.current(incident)).to_json())

    @router.post("/api/v1/incidents/{incident_id}/notes")
    async def note(request: Request, incident_id: str, body: Note) -> Response:
        incident = await find_incident(service, incident_id)
        await changes.add_note(service, incident, body.note, Access(service, request).who(body.by))
        return JSONResponse(Audience(service, request).shown(service.book.current(incident)).to_json(), 201)

    @router.post("/api/v1/silences")
    async def silence(request: Request, new: NewSilence) -> Response:
        by = Access(service, request).who(new.by)
        made = await changes.add_silence(service, new.match, new.duration, new.comment, by)
        return JSONResponse(made.to_json(), 201)

    @router.delete("/api/v1/silences/{silence_id}")
    async def lift(silence_id: str) -> Response:
        await changes.end_silence(service, silence_id)
        return Response(status_code=204)

    @router.post("/api/v1/relearn")
    @router.post("/api/v1/relearn/{name:path}")
    async def relearn(request: Request, name: str = "") -> Response:
        runner = find_runner(service, name)
        runner.relearn()
        return JSONResponse(Audience(service, request).shown(runner.details()).to_json())

    @router.post("/api/v1/retire/{name:path}")
    async def retire(name: str) -> Response:
        known = service.view.groups
        found = [each for each, group in known.items() if name in (each, ",".join(group.key.values()))]
        if len(found) != 1:
            raise HTTPException(
                404, f"No one group is named {clean(name)!r}. There are: {clean(', '.join(known)) or 'none'}."
            )
        shown = known[found[0]].to_json() | {"incident": None}
        service.fleet.groups.retire(found[0], service.clock.wall())
        await changes.apply(service)
        return JSONResponse(shown)

    @router.post("/api/v1/drain")
    @router.post("/api/v1/drain/{name:path}")
    async def drain(request: Request, name: str = "") -> Response:
        runner = find_runner(service, name)
        service.memory.drain(runner)
        return JSONResponse(Audience(service, request).shown(runner.details()).to_json())

    return router
