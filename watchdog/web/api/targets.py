"""The API's routes for targets, groups and the watchdog's own status."""

import asyncio

from fastapi import APIRouter, HTTPException, Request

from ... import fleet
from ...redact import clean
from ...service import Service
from ...target import Runner
from ...text import rfc3339
from .. import changes
from ..audience import Audience
from ..exposition import SLICE
from ..schemas import Group, Groups, Member, Receiver, Status, Target, Targets
from .common import NEEDS_TOKEN, REFUSALS


def _target(audience: Audience, runner: Runner) -> Target:
    return Target.model_validate(audience.shown(runner.details()).to_json())


def _group(group: fleet.Group, incident: str | None) -> Group:
    members = [Member(name=member.name, standing=member.standing) for member in group.members]
    return Group(name=group.name, labels=group.subject.labels, members=members, incident=incident)


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/api/v1", tags=["targets"], responses=REFUSALS)

    @router.get("/targets")
    async def targets(request: Request) -> Targets:
        audience = Audience(service, request)
        runners, found = list(service.targets.runners.values()), []
        for start in range(0, len(runners), SLICE):
            found += [_target(audience, runner) for runner in runners[start : start + SLICE]]
            await asyncio.sleep(0)
        return Targets(targets=found)

    @router.get("/groups")
    async def groups() -> Groups:
        ids = {name: incident.id for name, incident in service.book.open.items()}
        return Groups(groups=[_group(group, ids.get(name)) for name, group in service.view.groups.items()])

    @router.get("/status")
    async def status(request: Request) -> Status:
        audience = Audience(service, request)
        receivers = [
            Receiver(
                name=key,
                type=channel.sender.settings.type,
                queued=len(channel.queue),
                failing=channel.failing,
                last_error=audience.text(channel.last_error) or None,
                last_error_at=rfc3339(channel.last_error_at) if channel.last_error_at else None,
            )
            for key, channel in service.dispatcher.channels.items()
        ]
        return Status(problems=audience.problems(), receivers=receivers)

    @router.post("/relearn", dependencies=NEEDS_TOKEN)
    @router.post("/relearn/{name:path}", dependencies=NEEDS_TOKEN)
    async def relearn(request: Request, name: str = "") -> Target:
        """Accept the target's present speed as usual."""
        runner = changes.find_runner(service, name)
        runner.relearn()
        return _target(Audience(service, request), runner)

    @router.post("/drain", dependencies=NEEDS_TOKEN)
    @router.post("/drain/{name:path}", dependencies=NEEDS_TOKEN)
    async def drain(request: Request, name: str = "") -> Target:
        """Say that the target is about to be stopped on purpose."""
        runner = changes.find_runner(service, name)
        service.memory.drain(runner)
        return _target(Audience(service, request), runner)

    @router.post("/retire/{name:path}", dependencies=NEEDS_TOKEN)
    async def retire(name: str) -> Group:
        """Say that the group is gone on purpose."""
        known = service.view.groups
        found = [group for group in known.values() if name in (group.name, ",".join(group.key.values()))]
        if len(found) != 1:
            names = clean(", ".join(known)) or "none"
            raise HTTPException(404, f"No one group is named {clean(name)!r}. There are: {names}.")
        service.fleet.groups.retire(found[0].name, service.clock.wall())
        await changes.apply(service)
        return _group(found[0], None)

    return router
