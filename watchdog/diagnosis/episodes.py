"""Joins verdicts into episodes of trouble, and keeps the few that a report can show."""

from collections import Counter
from dataclasses import dataclass, field

from ..detection import State, Verdict
from ..logs.blame import Blame
from ..logs.records import Record

KEPT = 24


@dataclass(slots=True)
class Episode:
    verdict: Verdict  # the latest at its worst state
    blame: Blame
    began: float
    ended: float
    first: Record
    last: Record
    proofs: list[Record] = field(default_factory=list)
    recovery: Record | None = None
    resumed: bool = False  # it ended by itself, with no restart
    inferred: bool = False  # the log merely ends on an error

    @property
    def seconds(self) -> float:
        return self.ended - self.began

    @property
    def weight(self) -> tuple[int, bool, float, int]:
        """Rank an episode. Among equally bad ones an open episode comes first, then the longest or the last crash."""
        length = 0 if self.verdict.state is State.DEAD else self.seconds
        return self.verdict.state.badness, self.recovery is None, length, self.first.line


class Episodes:
    def __init__(self) -> None:
        self.current: Episode | None = None
        self.past: list[Episode] = []
        self.counts: Counter[State] = Counter()
        self._unrecovered = False

    def trouble(self, verdict: Verdict, record: Record, at: float, blame: Blame) -> Episode:
        began = at if verdict.onset is None else verdict.onset
        episode = self.current = self.current or Episode(verdict, blame, began, at, record, record)
        change = verdict.state.badness - episode.verdict.state.badness
        if change > 0:
            episode.proofs.append(record)
            episode.began = min(episode.began, began)
        if change >= 0:
            episode.verdict, episode.blame = verdict, blame
        episode.last, episode.ended = record, at
        return episode

    def close(self) -> None:
        if self.current is None:
            return
        self.past.append(self.current)
        self.counts[self.current.verdict.state] += 1
        self.current, self._unrecovered = None, True
        if len(self.past) > KEPT:
            self.past.remove(min(self.past[1:], key=lambda episode: episode.weight))

    def recover(self, record: Record, at: float) -> None:
        if self.current:
            self.current.ended, self.current.resumed = at, True
            self.close()
        if self._unrecovered:
            self._unrecovered = False
            for episode in self.past:
                episode.recovery = episode.recovery or record
