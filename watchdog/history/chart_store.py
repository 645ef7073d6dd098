"""Keeps each incident's charts, from before its onset to its close."""

import base64
import contextlib
import json
import zlib

from ..clock import Clock
from ..incidents import Incident
from ..storage import Store, Unreadable
from ..storage.database import Database
from ..target import Runner
from .plot import Plot, plot_of

LEAD = 300


class ChartStore:
    def __init__(self, store: Store, clock: Clock) -> None:
        self._store = store
        self._clock = clock

    def lately(self, runner: Runner, incident: Incident) -> Plot:
        return plot_of(runner, self._clock, incident.began_at - LEAD)

    async def plot(self, incident: Incident, fresh: Plot | None) -> Plot | None:
        """What is kept, and what has followed it."""

        def load(db: Database) -> Plot | None:
            for (body,) in db.execute("SELECT body FROM records WHERE kind = 'chart' AND key = ?", incident.id):
                with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError, zlib.error):
                    return Plot.from_record(json.loads(zlib.decompress(base64.b64decode(json.loads(body)))))
            return None

        with contextlib.suppress(Unreadable):
            if kept := await self._store.look_up(load, patience=5):
                return fresh.after(kept) if fresh else kept
        return fresh

    async def keep(self, incident: Incident, runner: Runner) -> Plot | None:
        if plot := await self.plot(incident, self.lately(runner, incident)):
            packed = zlib.compress(json.dumps(plot.to_record(), separators=(",", ":")).encode())
            self._store.put("chart", incident.id, base64.b64encode(packed).decode())
        return plot
