"""Output for people, with colour only on a terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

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


def marked(word: str, width: int = 0) -> str:
    return click.style(clean(word).ljust(width), _COLOURS.get(word.lower(), "blue"), bold=True)


def _dim(text: str) -> str:
    return click.style(text, dim=True)


def say(*parts: str) -> None:
    click.echo("".join(parts), color=False if os.environ.get("NO_COLOR") else None)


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
        say(_dim(f"  {clean(', '.join(where))}"))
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
            say("\n", click.style(title, bold=True))
        width = max((len(label) for label, _ in lines), default=0)
        for label, text in lines:
            say("  ", _dim(f"{label:>{width}} " if width else ""), one_line(text, 1000))

    say(marked(report.state.upper()), f" ({report.reason}{', recovered' * report.recovered})")
    say(one_line(report.summary, 1000))
    if cause := report.cause:
        lines = [f"{cause.title}: {cause.quote}", cause.explanation, cause.source and f"See {cause.source}"]
        section("Cause", [("", line) for line in lines if line])
    section("Evidence", [(f"line {line.line}:", line.text) for line in report.evidence])
    section("Timeline", [(m.time or f"line {m.line}", f"{m.state:<9} {m.text}") for m in report.timeline])
    section("What to try", [(f"{number}.", remedy) for number, remedy in enumerate(report.remedies, 1)])
    section("Other findings", [("-", finding) for finding in report.findings])


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, float], None]]:
    """Yield a function that takes the amount done since the last call, and the total."""
    with click.progressbar(length=1, label=title, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:

        def advance(amount: float, total: float) -> None:
            bar.length = round(total)
            bar.update(round(amount))

        yield advance
