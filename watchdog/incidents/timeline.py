"""The events of one incident, in bounded room."""

from typing import Any, Literal, NamedTuple

MOST_EVENTS = 100
EventKind = Literal[
    "state", "cause", "delivery", "silence", "restart", "evidence", "acknowledged", "note", "cut", "closed"
]
BY_PEOPLE = ("acknowledged", "note")


class Event(NamedTuple):
    at: float
    kind: EventKind
    text: str
    by: str = ""  # the name that a person gave

    @property
    def signed(self) -> str:
        return f"{self.text} ({self.by})" if self.by else self.text

    def to_record(self) -> dict[str, Any]:
        return {"at": self.at, "kind": self.kind, "text": self.text} | ({"by": self.by} if self.by else {})


def shortened(timeline: list[Event], already_cut: int) -> tuple[list[Event], int]:
    """Return the timeline within MOST_EVENTS, and the number of events cut so far.

    A long timeline keeps its beginning, its end and what people wrote. One line says how much is missing.
    """
    events, cut = list(timeline), already_cut
    while len(events) > MOST_EVENTS:
        middle = range(MOST_EVENTS // 4, len(events) - MOST_EVENTS // 4)
        spare = [place for place in middle if events[place].kind not in (*BY_PEOPLE, "cut")]
        if not spare:
            break
        place = min(spare, key=lambda place: events[place].kind == "restart")
        removed = events.pop(place)
        cut += 1
        if not any(event.kind == "cut" for event in events):
            events.insert(place, Event(removed.at, "cut", ""))
    text = f"{cut:,} events from here on are left out."
    return [event._replace(text=text) if event.kind == "cut" else event for event in events], cut
