"""Output for people: colour only on a terminal, and outside text is never markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from ..redact import clean
from ..text import one_line, utc

if TYPE_CHECKING:
    from ..diagnosis import Report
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


def say(*parts: str | Text | tuple[str, str]) -> None:
    Console(soft_wrap=True, highlight=False).print(Text.assemble(*parts))


def show_incident(incident: "Incident", *, timeline: bool = False) -> None:
    labels = incident.target_labels
    name = incident.target if incident.of_group else labels.get("pod", incident.target)
    say(
        utc(incident.opened_at),
        f"  {incident.alert_severity}: {clean(name)} is ",
        marked(incident.state),
        f" ({incident.reason})",
    )
    if where := [f"{label} {labels[label]}" for label in ("model", "node", "namespace") if label in labels]:
        say((f"  {clean(', '.join(where))}", "dim"))
    say(f"  {clean(incident.summary, 1000)}")
    if incident.last("silence") and not timeline:
        say(f"  {clean(incident.last('silence'))}")
    if incident.closed_at is not None and not timeline:
        say(f"  {clean(incident.outcome)}")
    for event in incident.timeline[1:] if timeline else ():
        say(f"  {utc(event.at)}  {event.kind}: {clean(event.text, 1000)}")
    say("")


def show_report(report: "Report") -> None:
    def section(title: str, lines: list[tuple[str, str]]) -> None:
        if lines:
            say("\n", (title, "bold"))
        width = max((len(label) for label, _ in lines), default=0)
        for label, text in lines:
            say("  ", (f"{label:>{width}} " if width else "", "dim"), one_line(text, 1000))

    say(
        (report.state.upper(), str(marked(report.state).style)), f" ({report.reason}{', recovered' * report.recovered})"
    )
    say(one_line(report.summary, 1000))
    if cause := report.cause:
        lines = [f"{cause.title}: {cause.quote}", cause.explanation, cause.source and f"See {cause.source}"]
        section("Cause", [("", line) for line in lines if line])
    section("Evidence", [(f"line {line.line}:", line.text) for line in report.evidence])
    section("Timeline", [(m.time or f"line {m.line}", f"{m.state:<9} {m.text}") for m in report.timeline])
    section("What to try", [(f"{number}.", remedy) for number, remedy in enumerate(report.remedies, 1)])
    section("Other findings", [("-", finding) for finding in report.findings])


@contextmanager
def progress_bar(title: str, total: float | None) -> Iterator[Callable[[float, float | None], None]]:
    """Yields a function that takes the amount done since the last call, and the total if that is now known."""
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(title, total=total)
        yield lambda amount, known: progress.update(task, advance=amount, total=known)
