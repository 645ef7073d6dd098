from tests.service import lifecycle


def test_pages_keep_their_promises_whatever_happens():
    lifecycle.run(25)


def test_a_model_that_loses_every_pod_pages_once_and_recovers_when_they_return():
    fleet = lifecycle.Lifecycle()
    fleet.begin(grouping=["model"])
    for name in lifecycle.ENGINES:
        fleet.pod_comes_or_goes(name=name, pause=80)
    fleet.teardown()
    assert [each.kind for each in fleet.pages() if each.receiver == "all"] == ["firing", "resolved"]


def test_an_alert_that_is_replaced_is_followed_at_once_by_the_new_one():
    fleet = lifecycle.Lifecycle()
    fleet.begin(grouping=["model", "node"])
    fleet.fail(engines=["e0"], hang=False, pause=80)
    for _ in range(10):
        fleet.fail(engines=["e1"], hang=False, pause=2)
        fleet.an_outage_that_nobody_silenced_is_paged()
    kinds = [each.kind for each in fleet.pages() if (each.receiver, each.subject) == ("all", "node=n0")]
    fleet.teardown()
    assert kinds[:3] == ["firing", "superseded", "firing"]
