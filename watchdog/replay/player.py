"""A judge and a tracker, joined as the running service joins them."""

from collections.abc import Mapping
from dataclasses import replace

from .. import observations as seen
from ..detection import Judge
from ..incidents import Change, Incident, Subject, TargetCondition, Tracker
from .recorded import Recorded


class Player:
    def __init__(self, subject: Subject, start: float, epoch: float) -> None:
        self.incidents: list[Incident] = []
        self._subject, self._now = subject, start
        self._judge, self._tracker = Judge(start, http=bool(subject.url)), Tracker(start, lambda at: at + epoch)
        self.latest = self._judge.assess(start)

    def resume(self, configured: seen.Configured, *, served: bool) -> None:
        """After time that was not seen, as the service does after its own restart."""
        at = configured.at
        self._judge = Judge(at, http=bool(self._subject.url))
        self._tracker.skip_to(at)
        reminder = self._tracker.reminder(at)
        known = seen.Served(at) if served and self.latest.served else None
        for event in (configured, self.latest.baseline, known, reminder):
            if event:
                self._judge.observe(event)
        self.latest = self._judge.assess(at)

    def observe(self, observation: seen.Observation) -> None:
        self._judge.observe(observation)
        if isinstance(observation, seen.News):
            self._now = max(self._now, observation.at)
            self.latest = self._judge.assess(self._now)
            if self._tracker.update(self._subject, TargetCondition(self.latest)) is Change.OPENED:
                assert self._tracker.incident
                self.incidents.append(self._tracker.incident)


def play(recorded: Recorded, settings: Mapping[str, float | bool | None]) -> list[Incident]:
    """`settings` take the place of the recorded ones of the same name."""
    start = min((observation.at for observation in recorded.observations), default=0)
    player = Player(recorded.subject, start, recorded.epoch)
    player.observe(seen.Configured(start, settings))
    for event in recorded.observations:
        configured = isinstance(event, seen.Configured) and replace(event, settings={**event.settings, **settings})
        player.observe(configured or event)
    return player.incidents
