"""The reconciler alone. Each step says what is wanted, and whether the receiver takes what is due."""

from dataclasses import replace

import pytest

from vllm_watchdog.alerts import Kind
from vllm_watchdog.alerts.reconcile import KIND, Entry, Habits, Outbox
from vllm_watchdog.alerts.wanted import Alert
from vllm_watchdog.incidents import Incident
from vllm_watchdog.records import MemoryRecords

OPEN = Incident("e", None, {}, "critical", 1, 1, id="i", state="hung", reason="no_progress")
UPDATED, CLOSED = replace(OPEN, revision=1), OPEN.closed(2, "Over.")
ACKNOWLEDGED = replace(OPEN, acknowledged_at=2)
PAGE, WARNING = (Alert("i", OPEN.labels(severity), 1) for severity in ("critical", "warning"))
QUIET = PAGE._replace(quiet=True)
PLAIN, WAKES, FORGETS = Habits(), Habits((Kind.UPDATE, Kind.REMINDER), wakes=True), Habits(forgets=True)
DOWN, RESTART = "down", "restart"


def heard(habits, steps):
    store, found = MemoryRecords(), []
    outbox = Outbox(store, {"id": "r"}, habits)
    for now, alert, incident, *what in steps:
        if RESTART in what:
            outbox = Outbox(store, {"id": "r"}, habits)
            outbox.entries = {entry.alert.key: entry for entry in store.restore(KIND, Entry.from_record).values()}
        incidents = {incident.id: incident} if incident else {}
        outbox.reconcile({alert.incident: alert} if alert else {}, incidents, now, "")
        while DOWN not in what and (due := next(outbox.due(incidents, now, remind_every=1000), None)):
            found.append(f"{now} {due.kind}")
            outbox.accepted(due, now)
    return ", ".join(found)


@pytest.mark.parametrize(
    ("habits", "steps", "expected"),
    [
        (PLAIN, [(1, PAGE, OPEN), (2, PAGE, OPEN), (3, None, CLOSED), (4, None, CLOSED)], "1 firing, 3 resolved"),
        (PLAIN, [(1, PAGE, OPEN, DOWN), (2, PAGE, UPDATED)], "2 firing"),
        (PLAIN, [(1, PAGE, OPEN), (2, PAGE, UPDATED), (3, PAGE, UPDATED)], "1 firing, 2 update"),
        (WAKES, [(1, PAGE, OPEN), (2000, PAGE, UPDATED)], "1 firing"),
        (PLAIN, [(1, PAGE, OPEN), (1001, PAGE, OPEN), (1002, PAGE, OPEN)], "1 firing, 1001 reminder"),
        (PLAIN, [(1, PAGE, OPEN), (2, PAGE, ACKNOWLEDGED), (2000, PAGE, ACKNOWLEDGED)], "1 firing, 2 acknowledged"),
        (PLAIN, [(1, PAGE, ACKNOWLEDGED)], "1 firing"),
        (WAKES, [(1, PAGE, ACKNOWLEDGED)], "1 firing, 1 acknowledged"),
        (PLAIN, [(1, PAGE, OPEN), (2000, QUIET, UPDATED), (2001, None, CLOSED)], "1 firing, 2001 resolved"),
        (PLAIN, [(1, PAGE, OPEN, DOWN), (2, QUIET, OPEN), (3, PAGE, OPEN)], "3 firing"),
        (PLAIN, [(1, WARNING, OPEN), (2, PAGE, OPEN)], "1 firing, 2 superseded, 2 firing"),
        (PLAIN, [(1, PAGE, OPEN, DOWN), (2, None, CLOSED)], "2 firing, 2 resolved"),
        (WAKES, [(1, PAGE, OPEN, DOWN), (2, None, CLOSED)], "2 resolved"),
        (PLAIN, [(1, PAGE, OPEN), (2, PAGE, OPEN, RESTART), (3, None, CLOSED, RESTART)], "1 firing, 3 resolved"),
        (PLAIN, [(1, PAGE, OPEN), (2, None, CLOSED, DOWN), (3, None, None, RESTART)], "1 firing, 3 resolved"),
        (PLAIN, [(1, PAGE, OPEN), (2, None, None, RESTART)], "1 firing, 2 resolved"),
        (PLAIN, [(1, PAGE, OPEN), (2, None, CLOSED, DOWN), (90_000, None, None)], "1 firing"),
        (
            PLAIN,
            [(1, PAGE, OPEN), (2, PAGE._replace(incident="j", since=2), replace(OPEN, id="j"))],
            "1 firing, 2 update",
        ),
        (FORGETS, [(1, PAGE, OPEN), (30, QUIET, OPEN), (31, QUIET, OPEN)], "1 firing, 31 refresh"),
        (
            FORGETS,
            [(1, PAGE, OPEN), (2, None, CLOSED), (32, None, None), (400, None, None)],
            "1 firing, 2 resolved, 32 resolved",
        ),
        (
            FORGETS,
            [
                (1, PAGE, OPEN),
                (2, None, CLOSED),
                (40, PAGE._replace(since=40), OPEN),
                (75, PAGE._replace(since=40), OPEN),
            ],
            "1 firing, 2 resolved, 40 firing, 75 refresh",
        ),
    ],
)
def test_the_difference_is_sent(habits, steps, expected):
    assert heard(habits, steps) == expected
