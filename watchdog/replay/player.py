"""A judge and an incident book, joined as the running service joins them."""

from collections.abc import Mapping
from dataclasses import replace

from .. import observations as seen
from ..detection import Judge
from ..incidents import Incident, IncidentBook, Subject, TargetCondition, reminder_of
from ..snapshot import TargetRecord, TargetSnapshot
from .recorded import Recorded


class Player:
    def __init__(self, subject: Subject, start: float, epoch: float) -> None:
        self.book = IncidentBook()
        self._subject = subject
        self._record = TargetRecord(subject.name)
        self._now = start
        self._epoch = epoch
        self._judge = Judge(start, http=bool(subject.url))
        self.latest = self._judge.assess(start)

    @property
    def incidents(self) -> list[Incident]:
        """Oldest first."""
        return self.book.newest_first()[::-1]

    @property
    def open(self) -> Incident | None:
        return self.book.open.get(self._subject.name)

    def resume(self, configured: seen.Configured, *, served: bool) -> None:
        """Go on after time that was not seen, as the service does after its own restart."""
        at = configured.at
        self._judge = Judge(at, http=bool(self._subject.url))
        self.book.skip_to(self._subject.name, at)
        known = seen.Served(at) if served and self.latest.served else None
        for event in (configured, self.latest.baseline, known, reminder_of(self.open, at, self._epoch)):
            if event:
                self._judge.observe(event)
        self.latest = self._judge.assess(at)

    def observe(self, observation: seen.Observation) -> None:
        self._judge.observe(observation)
        if isinstance(observation, seen.News):
            self._now = max(self._now, observation.at)
            self.latest = self._judge.assess(self._now)
            condition = TargetCondition(TargetSnapshot(self._record, self.latest))
            incident = self.book.track(self._subject, condition, self._epoch)
            if incident and incident.is_outage and incident.paged_at is None:  # nothing covers a target alone
                self.book.mark_paged(incident, self._now + self._epoch)


def play(recorded: Recorded, settings: Mapping[str, float | bool | None]) -> list[Incident]:
    """`settings` take the place of the recorded ones of the same name."""
    start = min((observation.at for observation in recorded.observations), default=0)
    player = Player(recorded.subject, start, recorded.epoch)
    player.observe(seen.Configured(start, settings))
    for event in recorded.observations:
        configured = isinstance(event, seen.Configured) and replace(event, settings={**event.settings, **settings})
        player.observe(configured or event)
    return player.incidents
