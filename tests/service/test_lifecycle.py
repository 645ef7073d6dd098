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
