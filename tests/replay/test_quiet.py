"""Recordings in which nothing was wrong."""

from pathlib import Path

import pytest

from vllm_watchdog.replay import play, read_bundle


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "data/quiet").iterdir()), ids=lambda path: path.name
)
def test_it_neither_pages_nor_warns(path):
    assert not [incident.summary for incident in play(read_bundle(path), {})]
