"""Plays a log to the judge, in the log's own time."""

from collections import deque
from collections.abc import Iterable
from itertools import count
from typing import Literal

from ..detection import Judge, State, Verdict, reasons
from ..logs import Catalogue
from ..logs.blame import Blame
from ..logs.calendar import Calendar
from ..logs.clue import Clue
from ..logs.frames import in_a_start
from ..logs.interpreter import DISPROVED_AFTER, Event, Interpreter, Kind, Phase
from ..logs.markers import EXCEPTION, Marker
from ..logs.records import Record
from ..logs.stats import INTERVAL
from ..observations import Configured, LogEnd, LogStart, LogStop, Observation
from .answers import Answers
from .episodes import Episodes
from .findings import Findings
from .pastes import separate
from .recurrence import Recurrence

LAST_LINES = 100  # a log ends on an error if no more lines than this follow it
LONG_PROMPT = 1000
MILESTONES = 12
_WORKING = (State.HEALTHY, State.SATURATED)
_ON_PURPOSE = (State.STARTING, State.SLEEPING)


class Replay:
    def __init__(self, catalogue: Catalogue) -> None:
        self.episodes, self.findings = Episodes(), Findings()
        self.verdict: Verdict | None = None
        self.witness: Record | None = None  # the line behind the verdict
        self.milestones: deque[tuple[Record, Verdict]] = deque(maxlen=MILESTONES)
        self.recognised = self.has_stats = self.flowed = False
        self.starts = 0
        self.answers = Answers()
        self.recurrence = Recurrence()
        self._other_answers = 0  # successes in other servers' words, which the reader does not count
        self._interpreter = Interpreter(catalogue, separate)
        self._calendar = Calendar()
        self._cut_short = catalogue.by_id["start_cut_short"]
        self._judge = Judge(0, http=False)
        self._judge.observe(Configured(0, {"canary": False}))
        self._last_word: tuple[Clue, Blame, Phase] | None = None  # an error that no sign of life has followed
        self._added: Record | None = None
        self._phase = Phase.UNKNOWN
        self._order = count()

    def feed(self, data: bytes, final: bool = False) -> None:
        interpreter, calendar = self._interpreter, self._calendar
        for record in interpreter.reader.feed(data, final):
            at, record.order = calendar.place(record), next(self._order)
            self.recognised |= record.own_stamp
            record.stamp = record.stamp if record.own_stamp else calendar.stamp
            if calendar.jumped:
                self._take(interpreter.flush())
                interpreter.break_off()
                self._phase = Phase.UNKNOWN
            self.findings.read(record)
            self._take(interpreter.read(record, at))

    def finish(self) -> None:
        self.feed(b"", final=True)
        self._take(self._interpreter.finish(self._calendar.now))
        self.recognised |= self._interpreter.reader.recognised or bool(self._interpreter.setting.server)
        if self.witness and self._interpreter.phase is Phase.LOADING:
            self._weigh(Event(Kind.END, self.witness, self._calendar.now, self._interpreter.blame))
        self._end_run(self._interpreter.reader.line_number)
        self.episodes.close()
        if not (self.episodes.past or self.flowed) and (refused := self.findings.only_refusals(self._calendar.now)):
            self.verdict, self.witness = self._ask(refused[0]), refused[1]

    def _take(self, events: Iterable[Event]) -> None:
        for event in events:
            pasted = event.record.line == 1 and bool(EXCEPTION.match(event.record.message))
            self.recognised |= pasted or event.kind not in (Kind.ERROR, Kind.REFUSAL)
            if event.kind is Kind.CUT_SHORT:
                self._fail_start(event)
            self.findings.take(event)
            self._count_answers(event)
            self._follow_last_word(event)
            if event.kind is Marker.REQUEST_ADDED:
                self._added = self._added or event.record
            if event.observations:
                if isinstance(event.observations[0], LogStart):
                    self._restart(event.record)
                for observation in event.observations:
                    self._judge.observe(observation)
                self._weigh(event)
                self._phase = self._interpreter.phase

    @property
    def now(self) -> float:
        return self._calendar.now

    @property
    def served(self) -> int:
        return self._interpreter.reader.answers + self._other_answers

    def _count_answers(self, event: Event) -> None:
        if access := event.access:
            if self._interpreter.phase is not Phase.STOPPED:
                self.answers.note(access, event.record, self.served)
            if access.method == "POST" and access.status < 300 and " HTTP/" not in event.record.message:
                self._other_answers += 1
        elif event.kind is Marker.ANSWER_FAILED:
            self.answers.note_traceback(event.record)
        elif event.kind is Marker.QUEUE_FULL:
            self.answers.note_refusal(event.record)
        elif event.clue:
            self.answers.note_error(event.clue)
            self.recurrence.note(event.clue)

    def _follow_last_word(self, event: Event) -> None:
        flowing = event.kind is Marker.WORKING or any(stats.flowing for stats in event.stats)
        self.has_stats |= bool(event.stats)
        self.flowed |= flowing
        known = self._last_word is not None and self._last_word[1].known is not None
        is_news = event.blame.known if event.kind is Kind.KNOWN_ERROR else event.kind is Kind.ERROR and not known
        if event.clue and is_news:
            self._last_word = (event.clue, event.blame, self._interpreter.phase)
            self._interpreter.reader.listen_again()
        elif self._last_word and (flowing or self._outlives(event, self._last_word[0], known=known)):
            self._last_word = None

    def _outlives(self, event: Event, error: Clue, *, known: bool) -> bool:
        """Whether the event shows life after the error. After an unknown error, only work does."""
        if event.access:
            return event.access.status < 300 and (known or event.access.method == "POST")
        if event.stats:
            return known and event.at - error.at > DISPROVED_AFTER
        stopped = bool(event.observations) and isinstance(event.observations[0], LogStop)
        return stopped or event.kind in (Marker.READY, Kind.FATAL)

    def _fail_start(self, event: Event) -> None:
        blame, clue = event.blame, Clue(event.record, event.at, self._cut_short)
        blame.known, blame.death, blame.during_start, self._last_word = blame.known or clue, clue, True, None
        self.episodes.trouble(self._ask(LogEnd(event.at, clue.quote, "dead", True)), event.record, event.at, blame)
        self.episodes.close()

    @property
    def blame(self) -> Blame:
        return self._interpreter.blame

    @property
    def interpreter(self) -> Interpreter:
        return self._interpreter

    def _restart(self, record: Record) -> None:
        if self._phase is Phase.READY and not self._last_word:
            self.findings.note(
                "The server started again with no error or shutdown before, so it may have been killed", record
            )
        self._end_run(record.line)
        self.episodes.close()
        self.starts += 1
        self.answers = Answers()
        self.recurrence = Recurrence()
        self._added = None

    def _end_run(self, line: int) -> None:
        """A live server would have time to disprove its last error. A log that ends there has not."""
        last_word, self._last_word = self._last_word, None
        if last_word is None:
            return
        latest, blame, phase = last_word
        clue = blame.best() or blame.error or latest
        entry = clue.entry
        if blame.death or self._interpreter.went_on_after(latest) or (entry and line - latest.record.line > LAST_LINES):
            return
        word = _last_word(clue)
        if (word == "stalled" and phase is Phase.LOADING) or (self.episodes.current and word != "dead"):
            return
        starts = in_a_start(clue.frames) or bool(entry and entry.startup)
        at_start = blame.during_start = phase is Phase.LOADING or (starts and phase is Phase.UNKNOWN)
        verdict = self._ask(LogEnd(clue.at, clue.quote, word, at_start))
        self.episodes.trouble(verdict, clue.record, clue.at, blame).inferred = True

    def _ask(self, observation: Observation) -> Verdict:
        self._judge.observe(observation)
        return self._judge.assess(observation.at).verdict

    def _weigh(self, event: Event) -> None:
        verdict, before = self._judge.assess(event.at).verdict, self.verdict
        self.verdict, self.witness = verdict, event.record
        episodes, state = self.episodes, verdict.state
        if state in _ON_PURPOSE or (state in _WORKING and (before is None or before.state in _ON_PURPOSE)):
            if before is None or (before.state, before.reason) != (state, verdict.reason):
                self.milestones.append((event.record, verdict))
        elif episodes.current and state in _WORKING and episodes.current.verdict.state is not state:
            self._excuse(event)
        if state in _ON_PURPOSE:
            episodes.close()
            return
        queue = episodes.current is not None and episodes.current.verdict.state is State.SATURATED
        if state is State.HEALTHY or (state is State.SATURATED and not queue):
            episodes.recover(event.record, event.at)
        elif queue and state is not State.SATURATED:
            episodes.close()
        if state is not State.HEALTHY:
            fresh = episodes.current is None
            episode = episodes.trouble(verdict, event.record, event.at, event.blame)
            if fresh and verdict.meaning is reasons.CRAWLING and self._added:
                episode.proofs.append(episode.first)
                episode.first = self._added
        if event.stats and not any(stats.running > stats.generation_rate for stats in event.stats):
            self._added = None

    def _excuse(self, event: Event) -> None:
        """Drop the episode that has just ended if, in hindsight, there was nothing wrong."""
        episode = self.episodes.current
        assert episode is not None
        state, label = episode.verdict.state, ""
        prompts = sum(stats.prompt_rate for stats in event.stats) * INTERVAL
        if state is State.DEAD and not episode.blame.certain and episode.verdict.meaning is not reasons.NEVER_STARTED:
            label = "The server went on working after an error that usually ends it"
        elif state is State.STALLED and event.at - episode.began <= INTERVAL + DISPROVED_AFTER:
            label = "Tokens stopped for one stats interval, then went on"
        elif state is State.STALLED and prompts >= LONG_PROMPT * max(1, (event.at - episode.began) / 60):
            label = "Tokens stopped while it read a long prompt"
        elif state is State.SATURATED and episode.seconds <= DISPROVED_AFTER:
            label = "Requests queued for one stats interval"
        if label:
            self.findings.note(label, episode.first)
            self.episodes.current = None


def _last_word(clue: Clue) -> Literal["dead", "degraded", "stalled", "misconfigured"]:
    """The state of a log that ends on this error."""
    if clue.entry:
        return clue.entry.state_at_the_end
    return "dead" if clue.in_engine else "stalled"
