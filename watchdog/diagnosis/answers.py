"""Whether most of a log's last answers are server errors, and the error that they share."""

from collections import Counter, deque

from ..logs.clue import Clue
from ..logs.markers import Access
from ..logs.records import Record

RECENT = 100  # server errors
FEWEST = 3  # unless no request was served at all
MOST_KINDS = 50
_PROBES = ("/health", "/ping", "/ready", "/metrics")


class Answers:
    def __init__(self) -> None:
        self.first: Record | None = None  # server error
        self.tracebacks = 0  # of answers that failed, which a log without access lines still shows
        self._served_before: deque[int] = deque(maxlen=RECENT)  # for each server error, the successes until then
        self._clues: dict[str, Clue] = {}
        self._times: Counter[str] = Counter()

    def note(self, access: Access, record: Record, served: int) -> None:
        is_busy = access.status == 503 and (access.path.startswith(_PROBES) or not self._times)
        if access.status >= 500 and not is_busy:
            self.first = self.first or record
            self._served_before.append(served)

    def note_traceback(self, record: Record) -> None:
        self.first = self.first or record
        self.tracebacks += 1

    def note_error(self, clue: Clue) -> None:
        key = clue.record.message[:40]
        if key in self._times or len(self._times) < MOST_KINDS:
            self._clues[key] = self._clues.get(key, clue)
            self._times[key] += 1

    def failing(self, served: int) -> tuple[int, int] | None:
        """The server errors and all answers, over the longest stretch at the log's end in which most are errors."""
        for place, before in enumerate(self._served_before):
            errors, successes = len(self._served_before) - place, served - before
            if errors > successes and (errors >= FEWEST or not served):
                return errors, errors + successes
        return None

    @property
    def commonest(self) -> Clue | None:
        telling = (self._clues[key] for key, _ in self._times.most_common())
        return min(telling, key=lambda clue: clue.is_echo, default=None)
