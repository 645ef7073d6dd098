"""Output for people: colour only on a terminal, and outside text is never markup."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from ..redact import clean
from ..text import utc

if TYPE_CHECKING:
    from ..incidents import Incident

_COLOURS = {
    "healthy": "green",
    "saturated": "cyan",
    "misconfigured": "magenta",
    "stalled": "yellow",
    "degraded": "red",
    "hung": "red",
    "dead": "red",
    "ok": "green",
    "failed": "red",
}


def marked(word: str, width: int = 0) -> Text:
    return Text(clean(word).ljust(width), f"bold {_COLOURS.get(word, 'blue')}")


def say(*parts: str | Text) -> None:
    Console(soft_wrap=True, highlight=False).print(Text.assemble(*parts))


def show_incident(incident: "Incident", *, timeline: bool = False) -> None:
    say(
        utc(incident.opened_at),
        f"  {incident.severity}: {clean(incident.target)} is ",
        marked(incident.state),
        f" ({incident.reason})",
    )
    say(f"  {clean(incident.summary, 1000)}")
    for event in incident.timeline[1:] if timeline else ():
        say(f"  {utc(event.at)}  {event.kind}: {clean(event.text, 1000)}")
    say("")
