"""What else a log shows, besides the verdict: refused requests, errors that it outlived, restarts."""

from collections import Counter
from dataclasses import dataclass

from ..logs.interpreter import Event
from ..logs.markers import ASKED_MODEL, SERVED_MODEL, Marker
from ..logs.records import Record
from ..observations import LogRefusals, Outcome
from ..redact import clean
from ..text import count

MOST_NAMES = 8
_REFUSALS = {
    "400": "400 Bad Request",
    "401": "401 Unauthorized: the client's API key is missing or wrong",
    "403": "403 Forbidden",
    "404": "404 Not Found",
    "429": "429 Too Many Requests",
    "5xx": "a 5xx error",
}


@dataclass(slots=True)
class Tally:
    first: Record
    label: str = ""
    times: int = 0


class Findings:
    def __init__(self) -> None:
        self.statuses: dict[str, Tally] = {}
        self.notes: dict[str, Tally] = {}
        self.asked: Counter[str] = Counter()
        self.first_asked: Record | None = None
        self.accepted = False  # a request was not refused
        self._served = ""
        self._causes: dict[str, Tally] = {}

    def note(self, label: str, record: Record) -> None:
        self.notes.setdefault(label, Tally(record, label)).times += 1

    def read(self, record: Record) -> None:
        message = record.message
        if ("served_model_name" in message or "Valid aliases" in message) and (found := SERVED_MODEL.search(message)):
            names = (found[1] or found[2]).strip("[]").replace("'", "")
            self._served = self._served if names == "None" else clean(names, 200)

    def take(self, event: Event) -> None:
        record = event.record
        if access := event.access:
            status = "5xx" if access.status >= 500 else str(access.status)
            self.accepted |= access.method == "POST" and access.status < 300
            if status in _REFUSALS and (access.method == "POST" or status == "401"):
                self.statuses.setdefault(status, Tally(record)).times += 1
        elif event.kind is Marker.UNKNOWN_MODEL and (asked := ASKED_MODEL.search(record.message)):
            self.first_asked = self.first_asked or record
            if (name := clean(asked[1], 120)) in self.asked or len(self.asked) < MOST_NAMES:
                self.asked[name] += 1
        elif event.clue and event.clue.entry:
            entry = event.clue.entry
            self._causes.setdefault(entry.id, Tally(record, entry.title)).times += 1
        elif event.clue and event.blame.death is None and not event.clue.in_engine:
            self._causes.setdefault("unknown", Tally(record, "An error, not fatal by itself")).times += 1

    def only_refusals(self, at: float) -> tuple[LogRefusals, Record] | None:
        if not self.accepted and self.first_asked:
            return LogRefusals(at, Outcome.UNKNOWN_MODEL, self.models()), self.first_asked
        if not self.accepted and (refused := self.statuses.get("401")):
            text = f"No request was served, and {count(refused.times, 'request')} got 401 Unauthorized."
            return LogRefusals(at, Outcome.UNAUTHORIZED, text), refused.first
        return None

    def models(self) -> str:
        asked = ", ".join(f"`{name}` ({count(times, 'time')})" for name, times in self.asked.items())
        served = f"; the server serves `{self._served}`" if self._served else ""
        return f"Clients got 404 for a model that is not served. They asked for {asked}{served}."

    def sentences(self, told: list[Record]) -> list[str]:
        """Leaves out the errors that the report has `told` already."""
        sentences = []
        for status, tally in sorted(self.statuses.items()):
            if status != "404" or tally.times > self.asked.total():
                sentences.append(f"{count(tally.times, 'request')} got {_REFUSALS[status]} ({_where(tally)}).")
        if self.asked:
            sentences.append(self.models())
        for tally in self._causes.values():
            if not any(record.message == tally.first.message for record in told):
                sentences.append(f"{tally.label} ({_where(tally, True)}): {clean(tally.first.message, 200)}")
        return sentences + [f"{tally.label} ({_where(tally, True)})." for tally in self.notes.values()]


def _where(tally: Tally, counted: bool = False) -> str:
    if tally.times == 1:
        return f"line {tally.first.line}"
    return f"{f'{tally.times:,} times, ' * counted}first on line {tally.first.line}"
