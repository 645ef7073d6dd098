"""Saves an incident's evidence when it opens, and adds what followed: at its close, or ten minutes on."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from .. import __version__
from .. import observations as seen
from ..clock import Clock
from ..incidents import Incident, Ledger
from ..redact import scrub
from ..restart import Bundles
from ..restart.evidence import Files
from ..text import rfc3339
from ..watching import Watch, charts, recording
from ..watching.plot import Plot
from .album import Album
from .errands import Errands

READINGS = 5000
EVENTS = 30
CHART_EVERY = 120  # well within what a target's history holds
_UNLISTED = (
    seen.Scrape,
    seen.Tick,
    seen.Configured,
    seen.Served,
    seen.Server,
    seen.Baseline,
    seen.SiblingSpeed,
    seen.Inside,
    seen.Gpus,
    seen.CanarySent,
    seen.CanaryToken,
    seen.CanaryDeaths,
)


class Collector:
    def __init__(self, ledger: Ledger, bundles: Bundles, album: Album, errands: Errands, clock: Clock) -> None:
        self._ledger, self._bundles, self._errands, self._clock = ledger, bundles, errands, clock
        self._unfinished: dict[str, tuple[float, float]] = {}  # when it was saved, and the wall time of moment 0
        self._album, self._turn = album, asyncio.Lock()
        self._charted_at: dict[str, float] = {}

    def collect(self, watch: Watch, incident: Incident) -> None:
        watch.recording.held = True
        self._unfinished[incident.id] = (self._clock.now(), self._clock.to_wall(0))
        epoch, self._charted_at[incident.id] = self._clock.to_wall(0), self._clock.now()

        async def collect() -> None:
            await watch.gathered()
            async with self._turn:  # hundreds at once would hold up the probes
                texts = {
                    "incident.json": json.dumps(incident.to_json(), indent=1),
                    "metrics.txt": watch.last_page.text,
                    "stacks.txt": watch.stacks,
                    "log.txt": "\n".join(watch.log_tail),
                }
                record = self._record(watch, epoch, listed=True)
                plot = await self._album.keep(incident, watch)
                await asyncio.sleep(0.02)
            texts |= await self._bundles.run_commands(incident, watch.target.evidence)
            await self._bundles.save(incident.id, lambda: texts | record() | _pictures(plot))
            incident.has_evidence = True
            incident.note(self._clock.wall(), "evidence", "Evidence saved.")
            self._ledger.save(incident)

        self._errands.add(incident.id, collect)

    def keep_up(self, watch: Watch, incident: Incident) -> None:
        if incident.id in self._unfinished and self._clock.now() - self._unfinished[incident.id][0] >= recording.WINDOW:
            self.finish(watch, incident)
        elif self._clock.now() - self._charted_at.setdefault(incident.id, self._clock.now()) >= CHART_EVERY:
            self._charted_at[incident.id] = self._clock.now()
            self._errands.add(f"charts of {incident.id}", lambda: self._add(watch, incident, None))

    def finish(self, watch: Watch | None, incident: Incident) -> None:
        """With what followed, a replay can tell whether more patience would have spared the page."""
        saved = self._unfinished.pop(incident.id, None)
        self._charted_at.pop(incident.id, None)
        if watch:
            record = self._record(watch, saved[1], listed=False) if saved else dict
            watch.recording.held = False
            self._errands.add(incident.id, lambda: self._add(watch, incident, record))

    async def _add(self, watch: Watch, incident: Incident, record: Callable[[], Files] | None) -> None:
        async with self._turn:
            plot = await self._album.keep(incident, watch)
            await asyncio.sleep(0.01)
        if record and incident.has_evidence:
            await self._bundles.save(incident.id, lambda: record() | _pictures(plot))

    def _record(self, watch: Watch, epoch: float, *, listed: bool) -> Callable[[], Files]:
        """Takes a copy now, and leaves the writing to another thread."""
        target, kept = watch.target, watch.recording.snapshot()
        header = {"written_by": __version__, "epoch": epoch, "target": target.name, "url": target.url}
        rows: list[dict[str, Any]] = [
            {"at": at, "kind": "Reading", "engine": name, **values}
            for name, series in (watch.history.series.items() if listed else ())
            for at, values in series.rows(self._clock.now() - recording.WINDOW)
        ]

        def write() -> Files:
            observations = list(kept)
            labels = {name: scrub(value) for name, value in target.labels.items()}
            files: Files = {"recording.jsonl": recording.write(header | {"labels": labels}, observations)}
            return files | ({"observations.jsonl": _for_people(rows, observations, epoch)} if listed else {})

        return write


def _pictures(plot: Plot | None) -> Files:
    return (
        {"charts.svg": charts.picture(plot).encode(), "charts.json": json.dumps(plot.to_record()).encode()}
        if plot
        else {}
    )


def _for_people(readings: list[dict[str, Any]], observations: list[seen.Observation], epoch: float) -> bytes:
    events = [
        {
            name: value
            for name, value in recording.to_row(event).items()
            if name != "started" and value not in (None, "")
        }
        for event in [event for event in observations if not isinstance(event, _UNLISTED)][-EVENTS:]
    ]
    rows = sorted(readings + events, key=lambda row: row["at"])[-READINGS:]
    return "".join(json.dumps(row | {"at": rfc3339(row["at"] + epoch)}) + "\n" for row in rows).encode()
