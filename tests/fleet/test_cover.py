import pytest

from vllm_watchdog.fleet import Candidate, Failure, Page, choose_pages, covered_by
from vllm_watchdog.incidents import Incident

A, B, MODEL = ("target", "a"), ("target", "b"), ("model", "m")


def failure(*known_as, team="x", **fields):
    return Failure({"team": team}, known_as, **fields)


def candidate(
    name, *failures, names=None, lost_at=None, severity="critical", state="degraded", dead_until=None, **fields
):
    times = {"last_replica_lost_at": lost_at, "dead_until": dead_until}
    incident = Incident(name, None, {}, severity, 0, 0, id=name, of_group=name == "group", state=state, **times)
    return Candidate(incident, failures, frozenset(names or [each.known_as[0] for each in failures]), **fields)


PAGE = Page(candidate("group", failure(A)), since=100)
NONE_SERVES = Page(candidate("group", failure(A), lost_at=90, state="dead"), since=100)
MENDING = Page(candidate("group", failure(A), lost_at=90, dead_until=300), since=100)
OUTDATED = Page(candidate("group", failure(A), lost_at=150, state="dead"), since=100)


@pytest.mark.parametrize(
    ("what", "pages", "cover"),
    [
        (failure(A), {}, None),
        (failure(A, redundant=True), {}, "redundancy"),
        (failure(A), {A: PAGE}, PAGE),
        (failure(B), {A: PAGE}, None),
        (failure(B, MODEL), {MODEL: PAGE}, PAGE),
        (failure(A, lost_at=99), {A: PAGE}, PAGE),
        (failure(A, lost_at=101), {A: PAGE}, None),
        (failure(A, lost_at=101), {A: NONE_SERVES}, NONE_SERVES),
        (failure(A, lost_at=150), {A: OUTDATED}, None),
        (failure(A, lost_at=299), {A: MENDING}, MENDING),
        (failure(A, lost_at=301), {A: MENDING}, None),
    ],
)
def test_covered_by(what, pages, cover):
    assert covered_by(what, pages) == cover


OWN_A, OWN_B = candidate("a", failure(A)), candidate("b", failure(B, team="y"))
BOTH = candidate("both", failure(A), failure(B, team="y"))


@pytest.mark.parametrize(
    ("candidates", "held", "teams", "pages"),
    [
        ([OWN_A, OWN_B], {}, "xy", {"a": 200, "b": 200}),
        ([BOTH, OWN_A, OWN_B], {}, "xy", {"both": 200}),
        ([BOTH, OWN_A, OWN_B], {}, "y", {"both": 200}),
        ([BOTH, OWN_A, OWN_B], {}, "", {}),
        ([BOTH, OWN_A, OWN_B], {"a": 1}, "x", {"a": 1}),
        ([BOTH, OWN_A, OWN_B], {"a": 1}, "xy", {"a": 1, "both": 200}),
        ([BOTH._replace(fewest=2), OWN_A, OWN_B], {"a": 1}, "xy", {"a": 1, "b": 200}),
        ([candidate("a", failure(A, redundant=True))], {"a": 1}, "", {"a": 1}),
        ([candidate("a", failure(A, waits=True))], {}, "x", {}),
        ([candidate("a", failure(A), severity="warning")], {}, "x", {}),
        ([candidate("g", failure(A, lost_at=150), lost_at=150)], {"g": 100}, "x", {"g": 200}),
        ([candidate("g", failure(A, lost_at=150), lost_at=150)], {"g": 100}, "", {"g": 100}),
    ],
)
def test_choose_pages(candidates, held, teams, pages):
    choice = choose_pages(candidates, held, lambda _, each: each.labels["team"] in teams, now=200)
    assert {key: page.since for key, page in choice.pages.items()} == pages
