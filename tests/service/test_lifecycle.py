from tests.service import lifecycle


def test_pages_keep_their_promises_whatever_happens():
    lifecycle.run(25)
