"""Follows a server's life through its records, and says what a witness would have seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..observations import LogFatal, LogReady, LogStart, LogStop, Observation, Rest
from .blame import Blame, Clue
from .catalogue import Catalogue
from .errors import Errors
from .markers import ACCESS, markers
from .reader import Reader, Repair
from .records import Record
from .stats import Meter, Stats, parse_stats

DISPROVED_AFTER = 12  # a stats line counts tokens from up to ten seconds before it
SAME_START = 30
LONGEST_DRAIN = 600
CLUE_MEMORY = 3600
_WITH_AN_ERROR = ("", "crashed", "dead", "was_crash", "thread_died", "start_failed", "worker_failed", "worker_awaited")
_RESTS = {"asleep": "asleep", "paused": "paused", "awake": ""}


class Phase(Enum):
    UNKNOWN = auto()
    LOADING = auto()
    READY = auto()
    STOPPED = auto()
    DEAD = auto()


@dataclass(slots=True)
class Event:
    """`kind` is a marker's, or stats, access, fatal, clue, error, refusal, or cut_short."""

    kind: str
    record: Record
    at: float
    blame: Blame
    observations: Sequence[Observation] = ()
    stats: Sequence[Stats] = ()
    clue: Clue | None = None


class Interpreter:
    def __init__(self, catalogue: Catalogue, repair: Repair | None = None) -> None:
        self._markers = markers()
        self._words = catalogue.words | self._markers.words
        self._repair = repair
        self._errors = Errors(catalogue)
        self.open()
        self.blame = Blame()
        self.phase = Phase.UNKNOWN
        self._since = 0.0
        self._inherited = False
        self._rest = self._launch = ""
        self._meter = Meter()
        self._round: dict[str, tuple[Stats, Record]] = {}
        self._round_at = 0.0

    def open(self, *, cut: bool = False) -> None:
        """Go on in another file."""
        self.reader = Reader(self._words, self._repair, cut=cut)

    def disown(self) -> None:
        """What was read so far was told to nobody. Its cause stands only until there is a newer one."""
        self._inherited = True
        self._meter.reset()
        self.reader.listen_again()
        if self.phase is not Phase.LOADING:
            self.phase = Phase.UNKNOWN

    def break_off(self) -> None:
        """The next record does not follow from the last."""
        self._meter.reset()

    def forget_old_clues(self, at: float) -> None:
        if self.blame.death is None and self.blame.latest is not None and at - self.blame.latest > CLUE_MEMORY:
            self.blame = Blame()

    def read(self, record: Record, at: float) -> Iterator[Event]:
        message = record.message
        if not message:
            return
        if "Avg prompt t" in message and (stats := parse_stats(record)):
            if stats.engine in self._round or at - self._round_at > 2:
                yield from self.flush()
            self._round[stats.engine], self._round_at = (stats, record), at
            return
        if at > self._round_at or not message.startswith(("Added", "Received")):
            yield from self.flush()
        if " HTTP/" in message and ACCESS.search(message):
            ready = self._become_ready(at) if self.phase in (Phase.UNKNOWN, Phase.LOADING) else []
            yield Event("access", record, at, self.blame, ready)
            return
        kind = self._markers.kind(message)
        again = kind == "launch" and message[:20] == self._launch and at - self._since > SAME_START
        if self.phase is Phase.LOADING and (again or kind == "stop"):
            yield Event("cut_short", record, at, self.blame)
            self.phase = Phase.UNKNOWN
        if kind == "launch" and self.phase is not Phase.LOADING:
            self._launch = message[:20]
        if kind == "was_crash" and self.phase is Phase.STOPPED:
            self.phase = Phase.READY
        if kind in _WITH_AN_ERROR:
            yield from self._read_error(record, at, kind)
        if kind:
            observations = self._read_marker(kind, record, at)
            yield Event(kind, record, at, self.blame, observations)

    def flush(self) -> Iterator[Event]:
        """End the round of stats lines, in which each rank writes one."""
        if not self._round:
            return
        entries, at, self._round = list(self._round.values()), self._round_at, {}
        lines = [stats for stats, _ in entries]
        flowing = any(stats.flowing for stats in lines)
        if self.phase in (Phase.DEAD, Phase.STOPPED):
            if (
                self.blame.for_good
                or not flowing
                or at - self._since <= (DISPROVED_AFTER if self.phase is Phase.DEAD else LONGEST_DRAIN)
            ):
                return
            self._meter.reset()
        observations = self._become_ready(at) if self.phase is not Phase.READY else []
        latest = self.blame.latest
        if flowing and latest is not None and at - latest > DISPROVED_AFTER:
            self.blame = Blame()
        scrapes = self._meter.read(lines, at)
        observations += scrapes[:-1]
        if self._rest and len(scrapes) > 1:
            observations.append(Rest(at, self._rest))
        _, record = max(entries, key=lambda entry: (not entry[0].flowing and entry[0].running, entry[0].waiting))
        yield Event("stats", record, at, self.blame, [*observations, scrapes[-1]], lines)

    def _read_error(self, record: Record, at: float, kind: str) -> Iterator[Event]:
        error = self._errors.read(record, at, kind, self.reader)
        if error is None or self.phase is Phase.STOPPED:
            return
        if not error.harmless:
            self.forget_old_clues(at)
            if self._inherited and (error.clue.entry or error.clue.in_engine):
                self.blame, self._inherited = Blame(), False
            self.blame.note(error.clue)
        if error.clue.entry:
            self.reader.listen_again()
        yield Event(
            "clue" if error.clue.entry else "refusal" if error.harmless else "error",
            record,
            at,
            self.blame,
            clue=error.clue,
        )
        if error.fatal:
            yield Event("fatal", record, at, self.blame, self._die(error.clue, error.at_start))

    def _read_marker(self, kind: str, record: Record, at: float) -> Sequence[Observation]:
        match kind:
            case "launch" | "loading":
                return self._start(kind, at)
            case "ready" if self.phase is not Phase.READY:
                return self._become_ready(at)
            case "stop" if self.phase not in (Phase.DEAD, Phase.STOPPED):
                self.phase, self._since = Phase.STOPPED, at
                return [LogStop(at)]
            case "asleep" | "paused" | "awake" if self._rest != _RESTS[kind] and self.phase is not Phase.DEAD:
                self._rest = _RESTS[kind]
                self._meter.reset()
                return [Rest(at, self._rest)]
            case "thread_died" if self.phase is Phase.DEAD:
                self._errors.announce("crashed", self.reader)
                self.blame.certain = self.blame.for_good = True
            case "crashed" | "dead" | "was_crash" | "start_failed" if self.phase is not Phase.STOPPED:
                if self.phase is not Phase.DEAD or self.blame.error is None:
                    self._errors.announce(kind, self.reader)
                if self._inherited and self.blame.death and kind != "dead":
                    self.blame = Blame()
                observations = self._die(Clue(record, at), kind == "start_failed")
                self.blame.certain = True
                if kind == "start_failed" and not self.blame.during_start and (death := self.blame.death):
                    self.blame.during_start = True
                    return [LogFatal(death.at, (self.blame.best() or death).quote, during_start=True)]
                return observations
            case "worker_failed" | "request_failed":
                self._errors.announce(kind, self.reader)
            case "worker_awaited" if self.phase is Phase.READY:
                return self._meter.unchanged(at)
            case "request_added":
                self._meter.request_added(at)
            case "request_finished":
                self._meter.request_finished()
        return []

    def _start(self, kind: str, at: float) -> list[Observation]:
        if self.phase is Phase.LOADING:
            return []
        failed_start = self.phase is Phase.DEAD and self.blame.during_start
        if failed_start and kind == "loading" and at - self._since < SAME_START:
            return []
        self.phase, self._since, self._rest = Phase.LOADING, at, ""
        self.blame, self._inherited = Blame(), False
        self._meter.reset()
        self._errors.announce("", self.reader)
        self.reader.listen_again()
        return [LogStart(at)]

    def _become_ready(self, at: float) -> list[Observation]:
        if self.phase is not Phase.UNKNOWN:
            self.blame, self._inherited = Blame(), False
        self.phase, self._since = Phase.READY, at
        return [LogReady(at)]

    def _die(self, clue: Clue, at_start: bool) -> list[Observation]:
        if self.phase is Phase.DEAD:
            self._since = clue.at
            return []
        self.reader.listen_again()
        blame, self._inherited = self.blame, False
        blame.death, blame.latest = clue, clue.at
        # Uvicorn says that it has started, and only then finds its port taken.
        barely_ready = clue.entry is not None and clue.entry.startup and clue.at - self._since < 2
        blame.during_start = self.phase is Phase.LOADING or (at_start and self.phase is Phase.UNKNOWN) or barely_ready
        self.phase, self._since = Phase.DEAD, clue.at
        return [LogFatal(clue.at, (blame.best() or clue).quote, blame.during_start)]
