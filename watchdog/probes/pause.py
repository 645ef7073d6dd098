"""Asks whether a server was stopped on purpose. No reply is not a yes: these routes hang with the engine."""

from ..observations import Rest
from .client import Client
from .recognition import Identity
from .replies import parse

_MEANINGS = {"is_paused": "paused", "is_sleeping": "asleep", "ready": "paused"}
_NO_SUCH_ROUTE = (200, 404, 405)  # a 200 without the answer is from a catch-all
REFUSALS_PROVE = 3


class PauseProbe:
    def __init__(self, client: Client, identity: Identity) -> None:
        self._client = client
        self._identity = identity
        self.begin_process()

    def begin_process(self) -> None:
        self._absent: tuple[str, ...] = ()
        self._refusals: dict[str, int] = {}  # in a row, by route
        self._was_ready = False

    def routes(self, *, in_doubt: bool) -> list[str]:
        """A route that keeps refusing us is asked only when something is amiss."""
        present = [route for route in self._identity.profile.routes if route in _MEANINGS and route not in self._absent]
        return [route for route in present if in_doubt or self._refusals.get(route, 0) < REFUSALS_PROVE]

    async def ask(self, routes: list[str], *, resting: bool, just_stopped: bool) -> Rest | None:
        """`just_stopped` says that its work stands still, and that no hang has had the time to make it unready."""
        runs = unsure = False
        for route in routes:
            status, body = await self._client.ask(f"/{route}")
            if route == "ready" and status in (200, 503):
                stopped: object = await self._paused_by_readiness(status, resting=resting, just_stopped=just_stopped)
            elif not status or status >= 500:
                return None
            else:
                stopped = parse(body).get(route)
            refusals = self._refusals.pop(route, 0)
            if stopped is True:
                return Rest(self._client.now(), _MEANINGS[route])
            if stopped is False:
                runs = True
            elif status in _NO_SUCH_ROUTE:
                self._absent += (route,)
            else:
                self._refusals[route] = refusals + 1
                unsure |= refusals < REFUSALS_PROVE
        return Rest(self._client.now(), "") if runs and not unsure else None

    async def _paused_by_readiness(self, status: int, *, resting: bool, just_stopped: bool) -> bool:
        """SGLang's /ready fails in a pause, but also while it starts and once its /health has timed out.

        Its /ping fails only for the last two. A /health that is asked during a pause times out, so the pause stands.
        """
        self._was_ready |= status == 200
        if status == 200 or resting:
            return status != 200
        return self._was_ready and just_stopped and (await self._client.ask("/ping"))[0] == 200
