"""The charts on a target's page and on an incident's."""

import contextlib
import math
from typing import NamedTuple

from ..history import charts
from ..history.chart_store import LEAD
from ..history.past import replicas_serving
from ..history.plot import Plot, Shade
from ..incidents import Incident
from ..service import Service
from ..snapshot import TargetSnapshot
from ..storage import Filter, Unreadable

MEMBERS_CHARTED = 3
LATE_CANARY = 5


class Drawing(NamedTuple):
    window: charts.Window
    bands: list[charts.Band]
    ranks: dict[str, list[charts.Chart]]
    current: bool  # it ends now
    title: str = ""


def of_plot(plot: Plot, live: TargetSnapshot | None, title: str = "") -> Drawing:
    shown = charts.window(plot.end, plot.start, math.inf)
    late = _with_late_canaries(live) if live else set()
    ranks = {name: charts.charts(rows, shown, plot.gap, unanswered=name in late) for name, rows in plot.ranks.items()}
    return Drawing(shown, charts.bands(plot.shades, shown), ranks, live is not None, title)


def _with_late_canaries(snapshot: TargetSnapshot) -> set[str]:
    now = snapshot.assessment.at
    waiting = ((rank, rank.canary_since) for rank in snapshot.assessment.ranks)
    return {rank.name for rank, since in waiting if since is not None and max(rank.quiet, now - since) > LATE_CANARY}


async def of_incident(service: Service, incident: Incident, title: str = "") -> list[Drawing]:
    if incident.of_group:
        with contextlib.suppress(Unreadable):
            return await _of_group(service, incident)
    live = service.targets.runners.get(incident.target) if incident.closed_at is None else None
    plot = await service.chart_store.plot(incident, service.chart_store.lately(live, incident) if live else None)
    return [of_plot(plot, live.snapshot if live else None, title)] if plot else []


def _with_gaps(shades: list[Shade], steps: list[tuple[float, float]]) -> list[Shade]:
    """Return the shades, broken wherever the count of replicas is unknown."""
    found: list[Shade] = []
    for at in sorted({shade.since for shade in shades} | {since for since, _ in steps}):
        shade = [each for each in shades if each.since <= at][-1]
        if math.isnan([number for since, number in steps if since <= at][-1]):
            shade = Shade(at, "unwatched", "not watched")
        if not found or found[-1].title != shade.title:
            found.append(shade._replace(since=at))
    return found


async def _of_group(service: Service, incident: Incident) -> list[Drawing]:
    """How many of its replicas served, and then the charts of the first that were out."""
    end = incident.closed_at or service.clock.wall()
    shown = charts.Window(incident.began_at - LEAD, end)
    held, key = service.ledger.held(), incident.group_key
    steps = await service.store.look_up(lambda db: replicas_serving(db, held, key, shown))
    shades = [Shade(shown.start, "healthy", "before"), Shade(incident.began_at, incident.state, incident.reason)]
    if incident.recovered_at and (incident.recovered or incident.closed_at is None):
        shades.append(Shade(incident.recovered_at, "healthy", "recovered"))
    shades = _with_gaps(shades, steps)
    serving = charts.step_chart("Replicas serving", steps, shown)
    drawings = [Drawing(shown, charts.bands(shades, shown), {"": [serving]}, incident.closed_at is None)]
    for name in incident.members[:MEMBERS_CHARTED]:
        own, _ = await service.ledger.find(Filter(name, incident.opened_at, end, frozenset({"outage"})), 1)
        drawings += await of_incident(service, own[0], name) if own else []
    return drawings
