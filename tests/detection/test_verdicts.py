import json

import pytest

from tests.detection.verdicts import FILE, NAMES, changes


@pytest.mark.parametrize("name", NAMES)
def test_the_verdicts_are_those_on_record(name):
    assert changes(name) == json.loads(FILE.read_text())[name], "if meant, run python -m tests.detection.verdicts"
