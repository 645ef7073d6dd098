import math

import pytest

from vllm_watchdog.target.history import Series


@pytest.mark.parametrize("since", [0, 39, 40, 41, 80, 99, 100])
def test_a_series_gives_each_point_since_a_moment_and_a_rare_column_only_once_it_has_risen(since):
    series = Series()
    for at in range(100):
        series.add(at, 160_000, at, 0, None, None, None, math.inf, None, None, 0, 0, 0, at == 40)
    rows = dict(series.rows(since))
    assert list(rows) == list(range(since, 100))
    for at, values in rows.items():
        rare = {"restarts": at == 40} if since <= 40 else {}
        assert (
            values == {"tokens_per_second": 160_000, "running": at, "waiting": 0, "usual_token_seconds": 64_992} | rare
        )
