"""The routes that a kubelet, a load balancer or Prometheus asks."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from ...restart import killable
from ...service import Service
from ...target import Runner
from ..changes import alert_labels, find_runner
from ..exposition import CONTENT_TYPE, exposition
from ..schemas import Health, ProbeAnswer, Refusal
from .common import sends


def routes(service: Service) -> APIRouter:
    router = APIRouter(tags=["probes"])

    def is_ready(runner: Runner) -> bool:
        return all(rank.verdict.ready(runner.target.drain_early) for rank in runner.snapshot.assessment.ranks)

    def is_live(runner: Runner) -> bool:
        is_killable = killable(runner.snapshot.assessment, runner.target.restart, service.clock.now())
        return not is_killable or bool(service.silences.covering(alert_labels(service, runner)))

    def answer(response: Response, name: str, passes: Callable[[Runner], bool]) -> ProbeAnswer:
        """Without a name, a sidecar answers for the worst of its pod's ports."""
        own = list(service.targets.runners.values()) if service.config.pod and not name else []
        runner = min(own, key=passes) if own else find_runner(service, name)
        response.status_code = 200 if passes(runner) else 503
        return ProbeAnswer(state=runner.snapshot.verdict.state, reason=runner.snapshot.verdict.reason)

    async def ready(response: Response, name: str = "") -> ProbeAnswer:
        """Answer 503 if the target should get no traffic."""
        return answer(response, name, is_ready)

    async def live(response: Response, name: str = "") -> ProbeAnswer:
        """Answer 503 if killing the target would help."""
        return answer(response, name, is_live)

    for endpoint in (ready, live):
        for path in (f"/{endpoint.__name__}", f"/{endpoint.__name__}/{{name:path}}"):
            router.get(path, responses={503: {"model": ProbeAnswer}, 404: {"model": Refusal}})(endpoint)
            router.head(path, include_in_schema=False)(endpoint)

    @router.head("/healthz", include_in_schema=False)
    @router.get("/healthz", responses={503: {"model": Health}})
    async def healthz(response: Response) -> Health:
        """Answer 200 while the watchdog's own loop and its probes run."""
        response.status_code = 200 if service.alive else 503
        return Health(ok=service.alive)

    @router.get("/metrics", response_class=Response, responses=sends("text/plain"))
    async def metrics() -> Response:
        return StreamingResponse(exposition(service), media_type=CONTENT_TYPE)

    return router
