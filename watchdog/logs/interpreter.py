"""Follows a server's life through its records, and says what a witness would have seen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..observations import LogFatal, LogReady, LogStart, LogStop, Observation, Rest
from .advice import stopped_start
from .blame import Blame
from .catalogue import Catalogue, Cause
from .clue import Clue
from .errors import Error, Errors
from .frames import in_a_start
from .markers import Access, Marker, access_in, markers
from .reader import Reader, Repair
from .records import Record
from .setting import Setting
from .stats import Meter, Stats, parse_stats

DISPROVED_AFTER = 12  # a stats line counts tokens from up to ten seconds before it
SAME_START = 30
LONGEST_DRAIN = 600
CLUE_MEMORY = 3600
_DEATHS = (Marker.CRASHED, Marker.DEAD, Marker.WAS_CRASH, Marker.START_FAILED)
_WITH_AN_ERROR = (None, *_DEATHS, Marker.THREAD_DIED, Marker.WORKER_FAILED, Marker.WORKER_AWAITED, Marker.QUEUE_FULL)
_SHELL = ("$", "#")  # a prompt or a comment, in a paste
_RESTS = {Marker.ASLEEP: "asleep", Marker.PAUSED: "paused", Marker.AWAKE: ""}


class Kind(Enum):
    """The kind of an event that no marker gave."""

    STATS = auto()
    ACCESS = auto()
    KNOWN_ERROR = auto()
    ERROR = auto()
    REFUSAL = auto()  # one request's error
    FATAL = auto()
    CUT_SHORT = auto()  # a start, by another or by a shutdown
    END = auto()


class Phase(Enum):
    UNKNOWN = auto()
    LOADING = auto()
    READY = auto()
    STOPPED = auto()
    DEAD = auto()


@dataclass(slots=True)
class Event:
    kind: Marker | Kind
    record: Record
    at: float
    blame: Blame
    observations: Sequence[Observation] = ()
    stats: Sequence[Stats] = ()
    clue: Clue | None = None
    access: Access | None = None


class Interpreter:
    def __init__(self, catalogue: Catalogue, repair: Repair | None = None) -> None:
        self._markers = markers()
        self._words = catalogue.words | self._markers.words
        self._repair = repair
        self._errors = Errors(catalogue)
        self.open()
        self.setting = Setting()
        self._last_step: Record | None = None
        self.blame = Blame(self.setting)
        self.phase = Phase.UNKNOWN
        self._since = 0.0
        self._has_served = False
        self._inherited = False
        self.rest = ""  # "asleep" or "paused", while the log last said so
        self._launch = ""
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

    def cause(self) -> Cause | None:
        """Return the cause to report. For an unfinished start without an error, that is its last step."""
        blamed = self.blame.best()
        is_telling = blamed and (not blamed.is_echo or (blamed.entry and blamed.entry.startup))
        if self.phase is not Phase.LOADING or (blamed and is_telling and not self.went_on_after(blamed)):
            return self.blame.cause()
        step = self.last_step
        return stopped_start(step, self.setting) if step else None

    def went_on_after(self, error: Clue) -> bool:
        """Whether the start logged a later step, which shows that it survived this error."""
        step = self.last_step
        if self.phase is not Phase.LOADING or error.in_engine or step is None or not step.own_stamp:
            return False
        return step.line > error.record.line and step.stamp != error.record.stamp and "aiting" not in step.message

    @property
    def last_step(self) -> Record | None:
        steps = filter(None, (self._last_step, self.reader.last_routine))
        return max(steps, key=lambda record: record.line, default=None)

    def break_off(self) -> None:
        """The next record does not follow from the last."""
        self._meter.reset()

    def forget_old_clues(self, at: float) -> None:
        if self.blame.death is None and self.blame.latest is not None and at - self.blame.latest > CLUE_MEMORY:
            self.blame = Blame(self.setting)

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
        self.setting.read(record)
        if access := access_in(message):
            loads = access.status == 503  # llama.cpp answers while it loads
            ready = self._become_ready(at) if self.phase in (Phase.UNKNOWN, Phase.LOADING) and not loads else []
            yield Event(Kind.ACCESS, record, at, self.blame, ready, access=access)
            return
        marker = self._markers.of(message)
        yield from self._notice_a_cut(marker, record, at)
        stamps_its_own = self._last_step is not None and self._last_step.own_stamp
        is_the_servers = record.own_stamp or not (stamps_its_own or message.startswith(_SHELL))
        is_a_step = record.level in ("INFO", "") and marker is not Marker.WORKER_AWAITED
        if is_a_step and (is_the_servers or marker is Marker.START_STEP):
            self._last_step = record
        if marker is Marker.WAS_CRASH and self.phase is Phase.STOPPED:
            self.phase = Phase.READY
        if marker in _WITH_AN_ERROR:
            yield from self._take(self._errors.read(record, at, marker, self.reader), record, at)
        if marker:
            observations = self._read_marker(marker, record, at)
            yield Event(marker, record, at, self.blame, observations)

    def _notice_a_cut(self, marker: Marker | None, record: Record, at: float) -> Iterator[Event]:
        launch = record.message[:20] if marker is Marker.LAUNCH else None
        launched_again = launch == self._launch and at - self._since > SAME_START
        if self.phase is Phase.LOADING and (launched_again or marker is Marker.STOP):
            yield Event(Kind.CUT_SHORT, record, at, self.blame)
            self.phase = Phase.UNKNOWN
        if launch and self.phase is not Phase.LOADING:
            self._launch = launch

    def flush(self) -> Iterator[Event]:
        """End the round of stats lines, in which each rank writes one."""
        if not self._round:
            return
        entries, at, self._round = list(self._round.values()), self._round_at, {}
        lines = [stats for stats, _ in entries]
        flowing = any(stats.flowing for stats in lines)
        if self.phase in (Phase.DEAD, Phase.STOPPED):
            if not (flowing and self._disproves_its_end(at)):
                return
            self._meter.reset()
        observations = self._become_ready(at) if self.phase is not Phase.READY else []
        latest = self.blame.latest
        if flowing and latest is not None and at - latest > DISPROVED_AFTER:
            self.blame = Blame(self.setting)
        scrapes = self._meter.read(lines, at)
        observations += scrapes[:-1]
        if self.rest and len(scrapes) > 1:
            observations.append(Rest(at, self.rest))
        _, record = max(entries, key=lambda entry: (not entry[0].flowing and entry[0].running, entry[0].waiting))
        yield Event(Kind.STATS, record, at, self.blame, [*observations, scrapes[-1]], lines)

    def finish(self, at: float) -> Iterator[Event]:
        """The log has ended."""
        yield from self.flush()
        if error := self._errors.cut_off(self.reader.line_number, at):
            yield from self._take(error, error.clue.record, at)

    def _disproves_its_end(self, at: float) -> bool:
        """Whether work at this time shows that the server lives after all."""
        lag = DISPROVED_AFTER if self.phase is Phase.DEAD else LONGEST_DRAIN
        return not self.blame.for_good and at - self._since > lag

    def _take(self, error: Error | None, record: Record, at: float) -> Iterator[Event]:
        if error is None or self.phase is Phase.STOPPED:
            return
        clue = error.clue
        if not error.harmless:
            self.forget_old_clues(at)
            if self._inherited and (clue.entry or clue.in_engine):
                self._clear_blame()
            self.blame.note(clue)
        if clue.entry:
            self.reader.listen_again()
        kind = Kind.KNOWN_ERROR if clue.entry else Kind.REFUSAL if error.harmless else Kind.ERROR
        yield Event(kind, record, at, self.blame, clue=clue)
        if error.fatal:
            yield Event(Kind.FATAL, record, at, self.blame, self._die(clue, error.at_start))
        died_of_it = self.phase is Phase.DEAD and clue is self.blame.best()
        if died_of_it and not self._has_served and in_a_start(clue.frames):
            self.blame.during_start = True

    def _clear_blame(self) -> None:
        self.blame = Blame(self.setting)
        self._inherited = False

    def _read_marker(self, marker: Marker, record: Record, at: float) -> Sequence[Observation]:
        match marker:
            case Marker.LAUNCH | Marker.LOADING:
                return self._start(marker, at)
            case Marker.START_STEP if self._begins_in_a_start:
                return self._start(marker, at)
            case Marker.READY if self.phase is not Phase.READY:
                return self._become_ready(at)
            case Marker.WORKING:
                return self._work(at)
            case Marker.STOP if self.phase not in (Phase.DEAD, Phase.STOPPED):
                self._enter(Phase.STOPPED, at)
                return [LogStop(at)]
            case _ if marker in _RESTS and self.rest != _RESTS[marker] and self.phase is not Phase.DEAD:
                self.rest = _RESTS[marker]
                self._meter.reset()
                return [Rest(at, self.rest)]
            case _ if marker in _DEATHS and self.phase is not Phase.STOPPED:
                return self._read_death(marker, record, at)
            case Marker.WORKER_AWAITED if self.phase is Phase.READY:
                return self._meter.unchanged(at)
        self._note(marker, record, at)
        return []

    @property
    def _begins_in_a_start(self) -> bool:
        """A live log is joined at its end, where the same lines may come from a server that reloads its weights."""
        is_saved = self._repair is not None
        return is_saved and self.phase is Phase.UNKNOWN and not self._has_served and self.blame.latest is None

    def _note(self, marker: Marker, record: Record, at: float) -> None:
        match marker:
            case Marker.THREAD_DIED if self.phase is Phase.DEAD:
                self._errors.announce(Marker.CRASHED, record, self.reader)
                self.blame.certain = self.blame.for_good = True
            case Marker.WORKER_FAILED | Marker.ANSWER_FAILED | Marker.REQUEST_FAILED:
                self._errors.announce(marker, record, self.reader)
            case Marker.REQUEST_ADDED:
                self._meter.request_added(at)
            case Marker.REQUEST_FINISHED:
                self._meter.request_finished()

    def _read_death(self, marker: Marker, record: Record, at: float) -> Sequence[Observation]:
        if self.phase is not Phase.DEAD or self.blame.error is None or not self.blame.error.in_engine:
            self._errors.announce(marker, record, self.reader)
        if self._inherited and self.blame.death and marker is not Marker.DEAD:
            self._clear_blame()
        observations = self._die(Clue(record, at), marker is Marker.START_FAILED)
        blame = self.blame
        blame.certain = True
        if marker is Marker.START_FAILED and not blame.during_start and blame.death:
            blame.during_start = True
            return [LogFatal(blame.death.at, (blame.best() or blame.death).quote, during_start=True)]
        return observations

    def _work(self, at: float) -> list[Observation]:
        if self.phase is Phase.READY:
            if self.blame.latest is not None and at - self.blame.latest > DISPROVED_AFTER:
                self._clear_blame()
            return []
        lives = self.phase in (Phase.UNKNOWN, Phase.LOADING) or self._disproves_its_end(at)
        return self._become_ready(at) if lives else []

    def _enter(self, phase: Phase, at: float) -> None:
        self.phase = phase
        self._since = at

    def _start(self, marker: Marker, at: float) -> list[Observation]:
        if self.phase is Phase.LOADING:
            return []
        failed_start = self.phase is Phase.DEAD and self.blame.during_start
        if failed_start and marker is Marker.LOADING and at - self._since < SAME_START:
            return []
        self._enter(Phase.LOADING, at)
        self.rest = ""
        self._has_served = False
        self.setting.request = ""
        self._clear_blame()
        self._meter.reset()
        self._errors.forget()
        self.reader.listen_again()
        return [LogStart(at)]

    def _become_ready(self, at: float) -> list[Observation]:
        if self.phase is not Phase.UNKNOWN:
            self._clear_blame()
        self._enter(Phase.READY, at)
        self._has_served = True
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
        self._enter(Phase.DEAD, clue.at)
        return [LogFatal(clue.at, (blame.best() or clue).quote, blame.during_start)]
