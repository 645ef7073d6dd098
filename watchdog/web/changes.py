"""What people change, whether by the API or by a form."""

from fastapi import HTTPException

from ..incidents import ALERT_NAME, Incident, Silence
from ..redact import clean
from ..service import Service
from ..target import Runner

LONGEST_NOTE = 1000
MOST_NOTES = 200  # of one incident


def find_runner(service: Service, name: str) -> Runner:
    if not name and len(service.targets.runners) == 1:
        return next(iter(service.targets.runners.values()))
    if name not in service.targets.runners:
        raise HTTPException(404, f"No target is named {clean(name)!r}." if name else "Name one of the targets.")
    return service.targets.runners[name]


def alert_labels(service: Service, runner: Runner) -> dict[str, str]:
    """Return the labels by which a silence picks the target's alert, or would."""
    incident = service.book.open.get(runner.target.name)
    labels = runner.snapshot.labels | {"target": runner.target.name, "alertname": ALERT_NAME}
    return incident.labels() | labels if incident else labels


async def find_incident(service: Service, incident_id: str) -> Incident:
    key = clean(incident_id, 100)
    if incident := await service.ledger.get(key) or await service.ledger.twin_of(key):
        return incident
    raise HTTPException(404, "No such incident. It may be past its retention, or from before a restart.")


async def apply(service: Service) -> None:
    """Let a change take effect, and wait until it is stored."""
    service.step()
    await service.store.settled()


def _checked(incident: Incident, note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise HTTPException(422, f"A note has at most {LONGEST_NOTE:,} characters.")
    if note and incident.notes_by_people >= MOST_NOTES:
        raise HTTPException(422, f"An incident takes at most {MOST_NOTES} notes.")
    return clean(note, LONGEST_NOTE)


async def acknowledge(service: Service, incident: Incident, note: str, by: str) -> None:
    if incident.closed_at is not None:
        raise HTTPException(409, "This incident has closed, so there is nothing to acknowledge.")
    service.book.acknowledge(incident, service.clock.wall(), _checked(incident, note), by)
    await apply(service)


async def add_note(service: Service, incident: Incident, note: str, by: str) -> None:
    """Add a note to an open or closed incident. A note pages nobody."""
    if not (text := _checked(incident, note)):
        raise HTTPException(422, "The note is empty. Type what you know, and send it again.")
    service.book.note(incident, service.clock.wall(), "note", text, by)
    await apply(service)


async def add_silence(service: Service, match: dict[str, str], seconds: float, comment: str, by: str) -> Silence:
    # These are not cleaned of secrets, since the mask is also a pattern that matches every target.
    match = {name.strip(): value.strip() for name, value in match.items()}
    if any(len(text) > 300 or not text.isprintable() for text in (*match, *match.values())):
        raise HTTPException(422, "Each name and pattern in match must be one line of at most 300 characters.")
    if not match:
        raise HTTPException(422, 'match is empty; to silence everything, give {"target": "*"}.')
    silence = service.silences.add(match, seconds, clean(comment), by)
    await apply(service)
    return silence


async def end_silence(service: Service, silence_id: str) -> bool:
    """Return whether the silence was in force."""
    was_in_force = service.silences.remove(silence_id)
    await apply(service)
    return was_in_force
