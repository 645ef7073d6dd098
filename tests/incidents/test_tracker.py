import pytest

from tests.paging.snapshots import snapshot
from vllm_watchdog.detection import reasons as r
from vllm_watchdog.incidents import Subject, TargetCondition, Tracker

RESTART = (None, 0)


def changes(*spells):
    """Play each reason for so many seconds. Return the second and the kind of each change to the incident."""
    tracker, incident, last, now, found = Tracker(0), None, None, 0, []
    for meaning, seconds in spells:
        if meaning is None:
            tracker = Tracker(now, last)
        for _ in range(seconds):
            new = tracker.update(incident, Subject("e", None, {}), TargetCondition(snapshot("e", meaning, now)), 0)
            if new and new.closed_at is not None:
                found.append((now, "recovered" if new.recovered else "ended"))
            elif new and (incident is None or new.severity != incident.severity):
                found.append((now, new.severity))
            elif new and new.revision != incident.revision:
                found.append((now, "update"))
            incident, last, now = None if new and new.closed_at else new, new or last, now + 1
    return found


FLAP = [(r.HUNG, 10), (r.IDLE, 40)]
FLAPPED = [(0, "critical"), (40, "recovered"), (50, "critical"), (90, "recovered"), (100, "critical")]


@pytest.mark.parametrize(
    ("spells", "expected"),
    [
        ([(r.IDLE, 5), (r.STALLED, 100), (r.LOADING, 100)], []),
        ([(r.HUNG, 5)], [(0, "critical")]),
        ([(r.UNREACHABLE, 7), (r.IDLE, 60)], []),
        ([(r.UNREACHABLE, 20)], [(8, "critical")]),
        ([(r.UNREACHABLE, 5), (r.IDLE, 10), (r.UNREACHABLE, 5)], [(18, "critical")]),
        ([(r.UNREACHABLE, 5), (r.IDLE, 40), (r.UNREACHABLE, 5)], []),
        ([(r.QUEUE_LONG, 400)], [(300, "warning")]),
        ([(r.SLOW, 10), (r.HUNG, 10), (r.SLOW, 20)], [(0, "warning"), (10, "critical")]),
        ([(r.HUNG, 10), (r.UNREACHABLE, 10)], [(0, "critical"), (10, "update")]),
        ([(r.HUNG, 10), (r.IDLE, 40)], [(0, "critical"), (40, "recovered")]),
        ([(r.HUNG, 10), (r.IDLE, 20), (r.HUNG, 1), (r.IDLE, 40)], [(0, "critical"), (61, "recovered")]),
        ([(r.HUNG, 10), (r.IDLE, 20), (r.STALLED, 10), (r.IDLE, 40)], [(0, "critical"), (50, "recovered")]),
        ([(r.HUNG, 10), (r.LOADING, 100), (r.ASLEEP, 100), (r.TLS, 100)], [(0, "critical")]),
        ([(r.VERY_SLOW, 10), (r.SLOW, 100)], [(0, "critical")]),
        ([(r.HUNG, 10), (r.DRAINING, 1)], [(0, "critical"), (10, "ended")]),
        ([(r.HUNG, 10), RESTART, (r.HUNG, 10), (r.IDLE, 40)], [(0, "critical"), (50, "recovered")]),
        ([*FLAP * 3, (r.IDLE, 600)], [*FLAPPED, (710, "recovered")]),
        ([*FLAP * 2, RESTART, *FLAP, (r.IDLE, 200), RESTART, (r.IDLE, 400)], [*FLAPPED, (710, "recovered")]),
    ],
)
def test_an_incidents_life(spells, expected):
    assert changes(*spells) == expected
