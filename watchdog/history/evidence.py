"""Saves an incident's evidence when it opens, and adds what followed: at its close, or ten minutes on."""

import asyncio
import contextlib
import json
from collections.abc import Callable, Mapping
from typing import Any

from .. import __version__
from .. import observations as seen
from ..clock import Clock
from ..incidents import Incident, IncidentBook
from ..redact import scrub
from ..target import Runner, recording
from ..task_queue import KeyedTaskQueue
from ..text import rfc3339
from . import charts
from .bundles import Bundles, Files
from .chart_store import ChartStore
from .plot import Plot

READINGS = 5000
EVENTS = 30
# Charts are saved often, since a kill of the watchdog loses what came after. In a storm that would cost too much.
CHART_EVERY = 20
CHART_EVERY_IN_A_STORM = 120  # well within what a target's history holds
STORM = 20  # open incidents
STOPPING = 2  # seconds that a stop may spend on charts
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
CHARTED_BEFORE = 600  # seconds of the charts from before an incident


class EvidenceCollector:
    def __init__(
        self, book: IncidentBook, bundles: Bundles, chart_store: ChartStore, background: KeyedTaskQueue, clock: Clock
    ) -> None:
        self._book = book
        self._bundles = bundles
        self._background = background
        self._clock = clock
        self._unfinished: dict[str, tuple[float, float]] = {}  # when it was saved, and the wall time of moment 0
        self._chart_store = chart_store
        self._turn = asyncio.Lock()
        self._charted_at: dict[str, float] = {}

    def collect(self, runner: Runner, incident: Incident) -> None:
        runner.recorder.recording.held = True
        epoch = self._clock.to_wall(0)
        self._unfinished[incident.id] = (self._clock.now(), epoch)
        self._charted_at[incident.id] = self._clock.now()

        async def collect() -> None:
            await runner.sources.gather_evidence()
            async with self._turn:  # hundreds at once would hold up the probes
                texts = {
                    "incident.json": json.dumps(self._book.current(incident).to_json(), indent=1),
                    "metrics.txt": runner.recorder.last_page.text,
                    "stacks.txt": runner.sources.stacks,
                    "log.txt": "\n".join(runner.sources.log_tail),
                }
                record = self._record(runner, epoch, listed=True)
                plot = await self._chart_store.keep(incident, runner)
                await asyncio.sleep(0.02)
            texts |= await self._bundles.run_commands(incident, runner.target.evidence)
            await self._bundles.save(incident.id, lambda: texts | record() | _pictures(plot))
            self._book.mark_evidence_saved(incident, self._clock.wall())

        self._background.add(incident.id, collect)

    def keep_up(self, runner: Runner, incident: Incident) -> None:
        now = self._clock.now()
        every = CHART_EVERY_IN_A_STORM if len(self._charted_at) > STORM else CHART_EVERY
        if incident.id in self._unfinished and now - self._unfinished[incident.id][0] >= CHARTED_BEFORE:
            self.finish(runner, incident)
        elif now - self._charted_at.setdefault(incident.id, now) >= every:
            self._charted_at[incident.id] = now
            self._background.add(f"charts of {incident.id}", lambda: self._add(runner, incident, None))

    async def keep_charts(self, runners: Mapping[str, Runner]) -> None:
        """Store the charts of the open incidents, as the watchdog stops."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STOPPING):
                for name, incident in list(self._book.open.items()):
                    if name in runners:
                        await self._chart_store.keep(incident, runners[name])

    def finish(self, runner: Runner, incident: Incident) -> None:
        """Add what followed the page to the evidence, so that a replay can try more patient settings."""
        saved = self._unfinished.pop(incident.id, None)
        self._charted_at.pop(incident.id, None)
        record = self._record(runner, saved[1], listed=False) if saved else dict
        runner.recorder.recording.held = False
        self._background.add(incident.id, lambda: self._add(runner, incident, record))

    async def _add(self, runner: Runner, incident: Incident, record: Callable[[], Files] | None) -> None:
        async with self._turn:
            plot = await self._chart_store.keep(incident, runner)
            await asyncio.sleep(0.01)
        if record and self._book.current(incident).has_evidence:
            await self._bundles.save(incident.id, lambda: record() | _pictures(plot))

    def _record(self, runner: Runner, epoch: float, *, listed: bool) -> Callable[[], Files]:
        """Takes a copy now, and leaves the writing to another thread."""
        target, kept = runner.target, runner.recorder.recording.snapshot()
        header = {"written_by": __version__, "epoch": epoch, "target": target.name, "url": target.url}
        rows: list[dict[str, Any]] = [
            {"at": at, "kind": "Reading", "engine": name, **values}
            for name, series in (runner.recorder.history.series.items() if listed else ())
            for at, values in series.rows(self._clock.now() - CHARTED_BEFORE)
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
