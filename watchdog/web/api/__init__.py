"""The routes for programs."""

from fastapi import APIRouter

from ...service import Service
from . import incidents, probes, targets


def routers(service: Service) -> list[APIRouter]:
    return [probes.routes(service), targets.routes(service), incidents.routes(service)]
