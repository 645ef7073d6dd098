"""One engine's history, played to a judge."""

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .. import observations as seen
from ..config import Thresholds
from ..detection import Assessment, State, reasons
from ..fleet import standing
from ..incidents import Incident, Subject
from ..replay import Player
from ..snapshot import TargetRecord, TargetSnapshot
from .prefilter import Prefilter
from .samples import Page

LEAVING = 300  # a pod that is being removed is scraped in vain for up to this long
LONG_GAP = 900  # after this, a closed port may be another server that loads
CALM_AFTER = 150
RESTARTS_ADD_UP_FOR = 900


def widened(limits: Thresholds, interval: float) -> Thresholds:
    """No deadline is shorter than two scrapes, since one proves nothing. There are no canaries."""
    names = ("stall_after", "hung_after", "one_witness_hung_after", "resolve_after", "queue_long_after")
    longer = {name: max(getattr(limits, name), 1.9 * interval) for name in names}
    return limits.model_copy(update=longer | {"interval": interval, "canary": False})


class Moment(NamedTuple):
    """How an engine stood from `at` on, as far as the fleet cares."""

    at: float
    assessment: Assessment
    outage: Incident | None  # the open one, as it was then


class Trial:
    def __init__(self, subject: Subject, limits: Thresholds, interval: float, *, prefilter: bool = True) -> None:
        self.limits = widened(limits, interval)
        self._subject = subject
        self._record = TargetRecord(subject.name)
        self._prefilter = Prefilter(self.limits, self._costs) if prefilter else None
        self._player: Player | None = None
        self.first_at = self.last_at = self._fed_at = self._awake_until = -math.inf
        self.answered_at = -math.inf  # its last scrape that succeeded
        self.moments: list[Moment] = []
        self._standing: tuple[object, ...] = ()
        self.unseen = 0.0  # seconds of gaps
        self.removals: list[Incident] = []  # outages that seem to have been only its removal
        lead = max(self.limits.saturated_alert_after, self.limits.crawl_after, CALM_AFTER)
        self._skipped: deque[tuple[Page, int]] = deque(maxlen=int(lead / interval) + 3)
        self.gap = 3.5 * interval + 10

    @property
    def incidents(self) -> list[Incident]:
        return [each for each in self._player.incidents if each not in self.removals] if self._player else []

    def run(self, pages: Iterable[Page], until: float) -> list[Incident]:
        for page in pages:
            marks = self._prefilter.marks(page) if self._prefilter else [True] * len(page.times)
            self.first_at = page.times[0] if self.last_at == -math.inf else self.first_at
            self.answered_at = max(self.answered_at, page.answered_at)
            for place, (at, marked) in enumerate(zip(page.times, marks, strict=True)):
                if at - self.last_at > self.gap:
                    self._bridge(at)
                self.last_at = at
                self._skipped.append((page, place))
                if marked:
                    self._awake_until = max(self._awake_until, at + max(CALM_AFTER, 3 * self.limits.interval))
                while self._skipped and at <= self._awake_until:
                    self._feed(*self._skipped.popleft())
        if until - self.last_at > self.gap:
            self._leave()
        return self.incidents

    def _costs(self) -> Mapping[str, Sequence[float]]:
        return self._player.latest.baseline.costs if self._player else {}

    def _configured(self, at: float) -> seen.Configured:
        return seen.Configured(at, self.limits.changed())

    def _bridge(self, at: float) -> None:
        self._skipped.clear()
        self.unseen += at - self.last_at if self.last_at > -math.inf else 0
        if at - self.last_at > LONG_GAP:
            self._leave()
            self._fed_at = -math.inf

    def _feed(self, page: Page, place: int) -> None:
        event = page.observation(place)
        if event is None:
            return
        if self._player is None:
            self._player = Player(self._subject, event.at, 0)
            self._player.observe(self._configured(event.at))
        elif event.at - self._fed_at > self.gap:
            self._player.resume(self._configured(event.at), served=self._fed_at > -math.inf)
        restarts, self._fed_at = self._player.latest.restarts, event.at
        self._player.observe(event)
        latest = self._player.latest
        self._note_standing(latest)
        if latest.restarts > restarts:
            self._awake_until = max(self._awake_until, event.at + RESTARTS_ADD_UP_FOR)
        if latest.verdict.state.badness > State.SLEEPING.badness or not latest.answers or self._open:
            self._awake_until = max(self._awake_until, event.at + self.gap)

    @property
    def _open(self) -> Incident | None:
        return self._player.open if self._player else None

    def _note_standing(self, latest: Assessment) -> None:
        outage = self._open if self._open and self._open.is_outage else None
        now = standing(TargetSnapshot(self._record, latest), outage), outage and (outage.id, outage.state)
        if now != self._standing:
            self._standing = now
            self.moments.append(Moment(latest.at, latest, outage))

    def _leave(self) -> None:
        if self._player and (last := self._open):
            self._player.book.end(last.target, self.last_at, "Prometheus no longer scrapes it.")
            meaning = reasons.named(last.state, last.reason)
            if meaning and meaning.silent and self.last_at - last.began_at <= LEAVING:
                self.removals.append(self._player.book.current(last))
                self.moments = [moment for moment in self.moments if not moment.outage or moment.outage.id != last.id]
            elif self.moments:
                self.moments.append(self.moments[-1]._replace(at=self.last_at, outage=None))
            self._standing = ()
