"""The alerts that one receiver should hold now. This is a pure function of the fleet's view and the silences."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..config.receivers import Receiver
from ..detection import Severity
from ..fleet import Candidate, Failure, Page, choose_pages
from ..incidents import ALERT_NAME, GROUP_ALERT_NAME, Incident, IncidentBook, alert_key, matches
from ..incidents.incident import LAST_REPLICA

Silenced = Callable[[Mapping[str, str]], str]  # says what silences these labels, if anything does
_NOT_SILENCED = "No longer silenced."


class Alert(NamedTuple):
    """A receiver holds at most one alert for an incident."""

    incident: str  # its id
    labels: dict[str, str]
    since: float  # when it was first wanted
    quiet: bool = False  # the alert stays as it is: nothing is sent but its acknowledgement and its end

    @property
    def is_page(self) -> bool:
        return self.labels["severity"] == Severity.CRITICAL

    @property
    def key(self) -> str:
        return alert_key(self.labels, self.since)


def labels_to_match(incident: Incident, failure: Failure, severity: str) -> dict[str, str]:
    """Return the labels by which a silence or a receiver picks one failure of an alert."""
    name = GROUP_ALERT_NAME if incident.of_group else ALERT_NAME
    return incident.labels() | dict(failure.labels) | {"alertname": name, "severity": severity}


def note_silences(book: IncidentBook, candidates: Sequence[Candidate], silenced: Silenced, now: float) -> None:
    """Write into each incident's timeline when all of its failures become silenced, and when that ends."""
    for incident, failures, *_ in candidates:
        silences = [silenced(labels_to_match(incident, each, incident.alert_severity)) for each in failures]
        words = silences[0] if all(silences) else _NOT_SILENCED
        if words != (incident.last("silence") or _NOT_SILENCED):
            book.note(incident, now, "silence", words)


def wanted(
    candidates: Sequence[Candidate], silenced: Silenced, receiver: Receiver, held: Mapping[str, Alert], now: float
) -> dict[str, Alert]:
    """Return the receiver's alerts by incident id. `held` has those that were wanted at the last step."""

    def hears(incident: Incident, failure: Failure, severity: str = Severity.CRITICAL.value) -> bool:
        labels = labels_to_match(incident, failure, severity)
        # A group's alert goes to every receiver that the member's own alert would have gone to.
        matched = matches(receiver.match, labels) or matches(receiver.match, labels | {"alertname": ALERT_NAME})
        return matched and not silenced(labels)

    choice = choose_pages(candidates, {key: alert.since for key, alert in held.items() if alert.is_page}, hears, now)
    alerts = []
    for candidate in candidates:
        incident, old = candidate.incident, held.get(candidate.incident.id)
        alert = old
        if page := choice.pages.get(incident.id):
            alert = old if old and old.is_page and old.since == page.since else _page(page)
        elif old is None and _warns(candidate, is_covered=incident.id in choice.covered):
            alert = Alert(incident.id, incident.labels(Severity.WARNING.value), now)
        if alert:
            severity = alert.labels["severity"]
            is_heard = severity in receiver.severities and any(hears(incident, f, severity) for f in candidate.failures)
            if is_heard or alert is old:
                alerts.append(alert._replace(quiet=not is_heard))
    return _one_for_each_label_set(alerts, held)


def _page(page: Page) -> Alert:
    incident = page.candidate.incident
    labels = incident.labels(Severity.CRITICAL.value)
    return Alert(
        incident.id, labels | LAST_REPLICA if incident.of_group and page.follows_a_page else labels, page.since
    )


def _warns(candidate: Candidate, *, is_covered: bool) -> bool:
    """A target's covered outage is a warning. A group's needs none, since its members have their own."""
    incident = candidate.incident
    if not incident.is_outage:
        return True
    waits = any(failure.waits for failure in candidate.failures)
    return not incident.of_group and (is_covered or (incident.paged_at is None and not waits))


def _one_for_each_label_set(alerts: list[Alert], held: Mapping[str, Alert]) -> dict[str, Alert]:
    """Receivers tell alerts apart by their labels alone, so the resolve of one would end its twin."""

    def is_new(alert: Alert) -> bool:
        return alert.incident not in held or held[alert.incident].since != alert.since

    by_labels: dict[frozenset[tuple[str, str]], Alert] = {}
    for alert in sorted(alerts, key=is_new):
        by_labels.setdefault(frozenset(alert.labels.items()), alert)
    return {alert.incident: alert for alert in by_labels.values()}
