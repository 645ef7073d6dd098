"""A seeded, quick share of the drawn histories. `make histories` and `make service-histories` play many more."""

import pytest

from tests.paging import core, service
from tests.paging.properties import violations
from tests.paging.world import DOCS_GROUPS, GATEWAY, Event, History, Server, draw

E0, E1 = Server("e0", "m0", "n0", "a"), Server("e1", "m0", "n0", "a")
FRONT = Server(GATEWAY, "", "n0", "a")
# Each of these seeds has shown a fault that the first seeds do not show.
HARD_FOR_THE_CORE = (
    600324,
    600624,
    601605,
    602507,
    603896,
    605591,
    608353,
    609619,
    609852,
    610231,
    707124,
    715664,
    801883,
)
HARD_FOR_THE_SERVICE = (500004, 500028, 500052, 500136, 500253)
PAGED_TWICE = [
    pytest.param(seed, marks=pytest.mark.xfail(strict=True, reason="A team's and a model's group miss one replica"))
    for seed in (616405, 700392, 711763, 811915)
]
# Release 750b78b breaks a promise in each of these.
WRITTEN = {
    "a gateway dies beside its engines": History(
        [E0, E1, FRONT],
        DOCS_GROUPS,
        [Event(45, "kill", [GATEWAY]), Event(200, "mend", [GATEWAY]), Event(300, "look")],
        seed=2,
    ),
    "a dead replica is replaced by one that loads": History(
        [E0, E1],
        [{"by": ["model"]}],
        [Event(45, "kill", ["e0"]), Event(80, "replace", E0), Event(300, "mend", ["e0n"]), Event(400, "look")],
        seed=2,
    ),
    "the watchdog restarts after an acknowledgement": History(
        [E0, E1],
        [{"by": ["model"]}],
        [
            Event(45, "kill", ["e0"]),
            Event(80, "acknowledge"),
            *(Event(at, "restart") for at in (100, 120, 140)),
            Event(200, "mend", ["e0"]),
            Event(300, "look"),
        ],
    ),
}


@pytest.mark.parametrize("first", range(0, 150, 30))
def test_the_core_keeps_its_promises(first):
    assert [(seed, found) for seed in range(first, first + 30) if (found := violations(draw(seed), core.play))] == []


@pytest.mark.parametrize("seed", [*HARD_FOR_THE_CORE, *PAGED_TWICE])
def test_the_core_keeps_its_promises_in_hard_histories(seed):
    assert violations(draw(seed), core.play) == []


@pytest.mark.parametrize("seed", [*range(8), *HARD_FOR_THE_SERVICE])
def test_the_whole_service_keeps_its_promises(seed):
    assert violations(draw(seed, service.EVENTS), service.play) == []


@pytest.mark.parametrize("driver", [core, service])
@pytest.mark.parametrize("name", WRITTEN)
def test_written_histories(name, driver):
    assert violations(WRITTEN[name], driver.play) == []


def spoiled(change):
    def play(history):
        run = core.play(history)
        run.heard = [new for each in run.heard for new in change(each, history)]
        return run

    return play


@pytest.mark.parametrize(
    ("change", "promise"),
    [
        (lambda each, _: [], "nothing_lost"),
        (lambda each, _: [each._replace(at=10)], "nothing_false"),
        (lambda each, _: [each, each._replace(at=each.at + 90, labels=each.labels | {"x": "y"})], "nothing_twice"),
        (lambda each, history: [each] * (history != history.without_disturbances()), "restarts_are_invisible"),
    ],
)
def test_a_broken_promise_is_noticed(change, promise):
    history = History(
        [E0], [], [Event(45, "kill", ["e0"]), Event(100, "restart"), Event(300, "mend", ["e0"]), Event(400, "look")]
    )
    assert promise in dict(violations(history, spoiled(change)))
