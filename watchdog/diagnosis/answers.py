"""Counts the server errors among a log's last answers, and the requests that were refused for load."""

from collections import Counter, deque

from ..config import Thresholds
from ..logs.clue import Clue
from ..logs.markers import Access
from ..logs.records import Record

RECENT = 100  # server errors
FEWEST = 3  # unless no request was served at all
MOST_KINDS = 50
_ERROR_SHARE = Thresholds().error_share
_PROBES = ("/health", "/ping", "/ready", "/metrics")


class Answers:
    def __init__(self) -> None:
        self.first: Record | None = None  # server error
        self.tracebacks = 0  # of answers that failed, which a log without access lines still shows
        self.refusals = 0  # of requests that met the queue's limit
        self.first_refusal: Record | None = None
        self._refusal_unanswered = False  # its access line is still to come
        self._served_before: deque[int] = deque(maxlen=RECENT)  # for each server error, the successes until then
        self._clues: dict[str, Clue] = {}
        self._times: Counter[str] = Counter()

    def note(self, access: Access, record: Record, served: int) -> None:
        is_busy = access.status == 503 and (access.path.startswith(_PROBES) or not self._times)
        if access.status >= 500 and self._refusal_unanswered:
            self._refusal_unanswered = False
        elif access.status >= 500 and not is_busy:
            self.first = self.first or record
            self._served_before.append(served)

    def note_traceback(self, record: Record) -> None:
        self.first = self.first or record
        self.tracebacks += 1

    def note_refusal(self, record: Record) -> None:
        self.first_refusal = self.first_refusal or record
        self.refusals += 1
        self.tracebacks = max(0, self.tracebacks - 1)
        self._refusal_unanswered = True

    def note_error(self, clue: Clue) -> None:
        key = clue.record.message[:40]
        if key in self._times or len(self._times) < MOST_KINDS:
            self._clues[key] = self._clues.get(key, clue)
            self._times[key] += 1

    def failing(self, served: int) -> tuple[int, int] | None:
        """The server errors and all answers, over the longest stretch at the log's end that has too many errors."""
        if not self._served_before or self._is_over(served):
            return None
        for place, before in enumerate(self._served_before):
            errors = len(self._served_before) - place
            answers = errors + served - before
            if errors >= _ERROR_SHARE * answers and (errors >= FEWEST or not served):
                return errors, answers
        return None

    def _is_over(self, served: int) -> bool:
        """Whether more requests have succeeded since the last error than the errors' own rate would explain."""
        first, last = self._served_before[0], self._served_before[-1]
        usual_gap = (last - first) / len(self._served_before)
        return served - last > max(FEWEST, 4 * usual_gap)

    @property
    def commonest(self) -> Clue | None:
        telling = (self._clues[key] for key, _ in self._times.most_common())
        return min(telling, key=lambda clue: clue.is_echo, default=None)
