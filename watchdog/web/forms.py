"""The changes that the pages make."""

import contextlib
import re
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from ..config.values import parse_duration
from ..incidents import Incident
from ..redact import clean
from ..service import Service
from . import changes
from .access import Access, same
from .rendering import render

SECOND_CLICK = 5  # seconds
_PAGE = re.compile(r"(target|report|incidents(/\w+)?)?(\?[!-~]*)?", re.ASCII)


def _back(place: str) -> str:
    return place if _PAGE.fullmatch(place) else ""


async def _read(request: Request) -> tuple[dict[str, str], Response]:
    """A form, and the way back to the page that it was on."""
    if request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none"):
        raise HTTPException(403, "This form was sent from another site, so nothing was changed.")
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    return form, RedirectResponse(f"./{_back(form.get('back', ''))}", 303)


def silence_for(service: Service, name: str) -> dict[str, str]:
    """A group's silence covers its members too, since their alerts carry its labels."""
    if name not in service.view.groups:
        return {"target": changes.find_runner(service, name).target.name}
    return service.view.groups[name].key


def routes(service: Service) -> APIRouter:
    router = APIRouter()

    @router.get("/sign-in")
    async def sign_in_page(request: Request, back: str = "") -> Response:
        return render(service, request, "sign_in.html", here=_back(back))

    @router.post("/sign-in")
    async def sign_in(request: Request) -> Response:
        (form, back), access = await _read(request), Access(service, request)
        if not access.token or not same(form.get("token", "").strip(), access.token):
            return render(service, request, "sign_in.html", 403, here=_back(form.get("back", "")), wrong=True)
        access.sign_in(back, form.get("name", ""))
        return back

    @router.post("/change")
    async def change(request: Request) -> Response:
        (form, back), access = await _read(request), Access(service, request)
        if form.get("do") == "sign-out":  # which needs no proof, so that it works from an older tab too
            access.sign_out(back)
            await service.store.settled()
            return back
        if not access.proof or not same(form.get("proof", ""), access.proof):
            note = "Nothing was changed. Sign in, and send it again."
            return render(service, request, "sign_in.html", 403, here=_back(form.get("back", "")), detail=note)
        await _apply(service, form, access.who())
        return back

    return router


async def _apply(service: Service, form: dict[str, str], by: str) -> None:
    subject, note = form.get("subject", ""), form.get("note", "")
    match form.get("do"):
        case "acknowledge" | "note":
            incident = await changes.find_incident(service, subject)
            # It may have closed, or somebody may have acknowledged it, while the note was typed.
            if form["do"] == "acknowledge" and incident.closed_at is None and incident.acknowledged_at is None:
                await changes.acknowledge(service, incident, note, by)
            elif (note.strip() or form["do"] == "note") and not _was_just_added(service, incident, note, by):
                await changes.add_note(service, incident, note, by)
        case "silence":
            match = silence_for(service, subject)
            earlier = [silence for silence in service.silences.active() if silence.match == match]
            await changes.add_silence(service, match, _seconds(form.get("for", "")), note, by)
            for silence in earlier:
                service.silences.remove(silence.id)
        case "lift":
            await changes.end_silence(service, subject)
        case _:
            raise HTTPException(422, "The form does not say what to do.")


def _was_just_added(service: Service, incident: Incident, note: str, by: str) -> bool:
    """Whether this is the second of two clicks."""
    recent = (event for event in incident.timeline if service.clock.wall() - event.at < SECOND_CLICK)
    return any((event.text, event.by) == (clean(note, changes.LONGEST_NOTE), by) for event in recent)


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if (seconds := parse_duration(text)) and not text.strip().isdigit():
            return seconds
    raise HTTPException(422, clean(f"{text.strip()!r} is not a time with a unit. Write it like 30m, 2h or 1d."))
