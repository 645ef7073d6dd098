"""The routes for programs."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from ..config.values import Pairs, Period
from ..incidents import Incident, Silence
from ..observations import Drain
from ..redact import clean
from ..service import Service
from ..service.auto_restart import should_kill
from ..text import rfc3339
from ..threads import in_background
from ..watching import Watch
from . import history
from .exposition import CONTENT_TYPE, SLICE, exposition
from .summary import markdown

LONGEST_NOTE = 1000


class NewSilence(BaseModel, extra="forbid"):
    match: Pairs = Field(max_length=20)
    duration: Period
    comment: str = ""


class Acknowledgement(BaseModel, extra="forbid"):
    note: str = ""


def find_watch(service: Service, name: str) -> Watch:
    if not name and len(service.watches) == 1:
        return next(iter(service.watches.values()))
    if name not in service.watches:
        raise HTTPException(404, f"No target is named {clean(name)!r}." if name else "Name one of the targets.")
    return service.watches[name]


async def find_incident(service: Service, incident_id: str) -> Incident:
    if incident := await service.ledger.get(clean(incident_id, 100)):
        return incident
    raise HTTPException(404, "No such incident. It may be past its retention, or from before a restart.")


async def acknowledge(service: Service, incident_id: str, note: str) -> Incident:
    incident = await find_incident(service, incident_id)
    if incident.closed_at is not None:
        raise HTTPException(409, "This incident has closed, so there is nothing to acknowledge.")
    if len(note) > LONGEST_NOTE:
        raise HTTPException(422, f"A note has at most {LONGEST_NOTE:,} characters.")
    service.dispatcher.acknowledge(incident, clean(note, LONGEST_NOTE))
    await service.store.settled()
    return incident


async def add_silence(service: Service, match: dict[str, str], seconds: float, comment: str) -> Silence:
    match = {name.strip(): value.strip() for name, value in match.items()}  # a mask would match every target
    if any(len(text) > 300 or not text.isprintable() for text in (*match, *match.values())):
        raise HTTPException(422, "Each name and pattern in match must be one line of at most 300 characters.")
    if not match:
        raise HTTPException(422, 'match is empty; to silence everything, give {"target": "*"}.')
    silence = service.silences.add(match, seconds, clean(comment))
    await service.store.settled()
    return silence


async def end_silence(service: Service, silence_id: str) -> None:
    if not service.silences.remove(silence_id):
        raise HTTPException(404, "No such silence. It may have ended.")
    await service.store.settled()


def _group_json(service: Service, name: str) -> dict[str, Any]:
    incident = service.ledger.open.get(name)
    return service.monitor.groups[name].to_json() | {"incident": incident.id if incident else None}


def probe_routes(service: Service) -> APIRouter:
    router = APIRouter()

    def answer(watch: Watch, ok: bool) -> Response:
        body = {"state": watch.verdict.state.value, "reason": watch.verdict.reason}
        return JSONResponse(body, 200 if ok else 503)

    @router.api_route("/ready", methods=["GET", "HEAD"])
    @router.api_route("/ready/{name:path}", methods=["GET", "HEAD"])
    async def ready(name: str = "") -> Response:
        watch = find_watch(service, name)
        ok = all(rank.verdict.ready(watch.target.drain_early) for rank in watch.assessment.ranks)
        if not ok:
            watch.unready_at = service.clock.now()
        return answer(watch, ok)

    @router.api_route("/live", methods=["GET", "HEAD"])
    @router.api_route("/live/{name:path}", methods=["GET", "HEAD"])
    async def live(name: str = "") -> Response:
        watch = find_watch(service, name)
        return answer(watch, not should_kill(watch))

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
    async def targets() -> Response:
        watches, found = list(service.watches.values()), []
        for start in range(0, len(watches), SLICE):
            found += [watch.to_json() for watch in watches[start : start + SLICE]]
            await asyncio.sleep(0)
        return JSONResponse({"targets": found})

    @router.get("/api/v1/groups")
    async def groups() -> Response:
        return JSONResponse({"groups": [_group_json(service, name) for name in service.monitor.groups]})

    @router.get("/api/v1/status")
    async def status() -> Response:
        receivers = [
            {
                "name": key,
                "type": channel.sender.settings.type,
                "queued": len(channel.queue),
                "failing": channel.failing,
                "last_error": channel.last_error or None,
                "last_error_at": channel.last_error_at and rfc3339(channel.last_error_at),
            }
            for key, channel in service.dispatcher.channels.items()
        ]
        return JSONResponse({"problems": service.problems(), "receivers": receivers})

    @router.get("/api/v1/incidents")
    async def incidents(
        request: Request, limit: Annotated[int, Query(ge=1, le=500)] = 50, offset: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        found, total = await service.ledger.find(history.wanted(service, request), limit, offset)
        return JSONResponse({"incidents": [incident.to_json() for incident in found], "total": total})

    @router.get("/api/v1/report")
    async def report(request: Request) -> Response:
        return Response(await history.report_json(service, request), media_type="application/json")

    @router.get("/api/v1/incidents/{incident_id}/summary")
    async def summary(incident_id: str) -> Response:
        text = markdown(await find_incident(service, incident_id), service.config.base_url, service.clock.wall())
        return Response(text, media_type="text/markdown")

    @router.get("/api/v1/incidents/{incident_id}")
    async def incident(incident_id: str) -> Response:
        return JSONResponse((await find_incident(service, incident_id)).to_json())

    @router.get("/api/v1/incidents/{incident_id}/evidence")
    async def evidence(incident_id: str) -> Response:
        known = (await find_incident(service, incident_id)).id
        bundle = await in_background(lambda: service.bundles.read(known))
        if bundle is None:
            raise HTTPException(404, "This incident has no evidence, or it has made room for newer.")
        headers = {"Content-Disposition": f'attachment; filename="incident-{known}.zip"'}
        return Response(bundle, media_type="application/zip", headers=headers)

    @router.get("/api/v1/silences")
    async def silences() -> Response:
        return JSONResponse({"silences": [silence.to_json() for silence in service.silences.active()]})

    return router


def change_routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.post("/api/v1/incidents/{incident_id}/ack")
    async def ack(incident_id: str, body: Acknowledgement | None = None) -> Response:
        return JSONResponse((await acknowledge(service, incident_id, body.note if body else "")).to_json())

    @router.post("/api/v1/silences")
    async def silence(new: NewSilence) -> Response:
        return JSONResponse((await add_silence(service, new.match, new.duration, new.comment)).to_json(), 201)

    @router.delete("/api/v1/silences/{silence_id}")
    async def lift(silence_id: str) -> Response:
        await end_silence(service, silence_id)
        return Response(status_code=204)

    @router.post("/api/v1/relearn")
    @router.post("/api/v1/relearn/{name:path}")
    async def relearn(name: str = "") -> Response:
        watch = find_watch(service, name)
        watch.relearn()
        return JSONResponse(watch.to_json())

    @router.post("/api/v1/retire/{name:path}")
    async def retire(name: str) -> Response:
        known = service.monitor.groups
        found = [each for each, group in known.items() if name in (each, ",".join(group.key.values()))]
        if len(found) != 1:
            raise HTTPException(
                404, f"No one group is named {clean(name)!r}. There are: {clean(', '.join(known)) or 'none'}."
            )
        shown = known[found[0]].to_json() | {"incident": None}
        service.retire(found[0])
        return JSONResponse(shown)

    @router.post("/api/v1/drain")
    @router.post("/api/v1/drain/{name:path}")
    async def drain(name: str = "") -> Response:
        watch = find_watch(service, name)
        watch.observe(Drain(service.clock.now()))
        return JSONResponse(watch.to_json())

    return router
