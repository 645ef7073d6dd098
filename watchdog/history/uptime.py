"""When each target was watched, as spans of time. A report counts no other time as up."""

import json
import secrets
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from ..detection import State
from ..storage import Store

PULSE = 30  # the most that is lost when the watchdog is killed
WATCHDOG = ""  # the target of the spans in which the watchdog itself ran
Activity = Literal["up", "resting", "blind"]  # an outage is in its incident
_ACTIVITIES: dict[State, Activity] = {
    State.STARTING: "resting",
    State.SLEEPING: "resting",
    State.MISCONFIGURED: "blind",
}
_NO_LABELS: Mapping[str, str] = {}


class Span(NamedTuple):
    target: str
    since: float
    until: float | None
    standing: Activity
    labels: str  # as JSON


class UptimeLog:
    def __init__(self, store: Store, wall: Callable[[], float]) -> None:
        self._store = store
        self._wall = wall
        self._open: dict[str, tuple[str, Span]] = {}
        self._labels: dict[str, Mapping[str, str]] = {}  # as last noted, by target
        self._seen_at = self._saved_at = wall()
        # What the last run left open ended with its last sign of life.
        last_pulse = store.restore("pulse", float).get("at", 0)
        left_open = store.at_start(lambda db: db.execute("SELECT * FROM spans WHERE until IS NULL").fetchall())
        for key, *row in left_open or ():
            span = Span._make(row)
            store.put_row("spans", key, span._replace(until=max(span.since, last_pulse)))

    def note(self, target: str, state: State | None, labels: Mapping[str, str]) -> None:
        """`state` is None until the target's first verdict."""
        activity: Activity = _ACTIVITIES.get(state, "up") if state else "blind"
        known = self._open.get(target)
        if known and labels is not self._labels[target]:
            self._relabel(*known, labels)
        if known is None or known[1].standing != activity:
            self._begin(target, activity, labels)
        self._labels[target] = labels

    def _relabel(self, key: str, span: Span, labels: Mapping[str, str]) -> None:
        """A label that is newly known held all along. One that has changed holds from now on."""
        before = json.loads(span.labels)
        if not before.items() <= labels.items():
            self._begin(span.target, span.standing, labels)
        elif before != labels:
            self._keep(key, span._replace(labels=json.dumps(labels)))

    def _begin(self, target: str, standing: Activity, labels: Mapping[str, str]) -> None:
        self._check_for_a_gap()
        self.end(target)
        self._keep(secrets.token_hex(6), Span(target, self._wall(), None, standing, json.dumps(labels)))

    def _keep(self, key: str, span: Span) -> None:
        self._open[span.target] = key, span
        self._store.put_row("spans", key, span)

    def end(self, target: str) -> None:
        self._labels.pop(target, None)
        if known := self._open.pop(target, None):
            self._store.put_row("spans", known[0], known[1]._replace(until=max(known[1].since, self._seen_at)))

    def _check_for_a_gap(self) -> None:
        """The watchdog was frozen, or the clock was set."""
        now = self._wall()
        for target in list(self._open) if abs(now - self._seen_at) > PULSE else ():
            self.end(target)
        self._seen_at = now

    def tick(self, *, last: bool = False) -> None:
        self._check_for_a_gap()
        self.note(WATCHDOG, State.HEALTHY, _NO_LABELS)
        if last or abs(self._seen_at - self._saved_at) >= PULSE:
            self._saved_at = self._seen_at
            self._store.put("pulse", "at", self._seen_at)

    async def prune(self, before: float) -> None:
        await self._store.look_up(lambda db: db.execute("DELETE FROM spans WHERE until < ?", before).rowcount)
