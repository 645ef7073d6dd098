"""`backtest` on real Prometheus, under a path prefix and with a tight limit on queries, and on VictoriaMetrics."""

import json
import subprocess
import time
from datetime import datetime

import pytest

from tests.backtest.history import history
from tests.benchmarks.peers import backfill, prometheus, victoria_metrics
from tests.real.programs import WATCHDOG

DAYS = 2 * 86400
START = int(time.time()) - DAYS - 60
ENGINES = {
    "hangs:8000": {"events": [("hang", 100_000, 600)]},
    "old:8000": {"events": [("down", 50_000, 4 * 3600)], "interval": 60, "old": True, "job": "legacy"},
    "silent:8000": {"events": [("silent", 20_000, 45), ("silent", 90_000, 400)]},
    "calm:8000": {"events": [("idle", 10_000, 30_000), ("gap", 60_000, 20_000), ("queue", 120_000, 3000)]},
}


def all_series():
    series = [each for name, story in ENGINES.items() for each in history(name, START, DAYS, **story)]
    series += history("removed:8000", START, 40_000, [("down", 39_920, 100)])
    return series + history("hangs:8000", START, 110_000, [("hang", 100_000, 600)], job="twice")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    backfill(folder, all_series())
    flags = ["--web.external-url=http://127.0.0.1/p", "--query.max-samples=5000"]
    with prometheus(folder, [], more=flags, prefix="/p") as server:
        yield server.url


def backtest(url, *arguments):
    return subprocess.run([*WATCHDOG, "backtest", "--prometheus", url, *arguments], capture_output=True, text=True)


def test_it_finds_the_outages_and_nothing_else(url):
    report = json.loads(backtest(f"{url}/graph?g0.expr=up", "--json").stdout)
    assert [(i["target"], i["reason"], i["severity"]) for i in report["incidents"]] == [
        ("calm:8000", "queue_long", "warning"),
        ("hangs:8000", "no_progress", "critical"),
        ("silent:8000", "unresponsive", "critical"),
        ("old:8000", "unreachable", "critical"),
    ]
    assert datetime.fromisoformat(report["incidents"][1]["opened_at"]).timestamp() - START == pytest.approx(
        100_030, abs=20
    )
    assert (report["engines"], report["pages_per_week"]) == (5, 10.5)


def test_victoria_metrics_gives_what_prometheus_gives(url, tmp_path):
    def found(place):
        incidents = json.loads(backtest(place, "--json").stdout)["incidents"]
        return [(each["target"], each["reason"], each["severity"], each["opened_at"]) for each in incidents]

    with victoria_metrics(tmp_path, all_series()) as victoria:
        assert found(victoria) == found(url) != []


def test_a_selector_and_settings_apply(url, tmp_path):
    assert "1 page, or 3.5 a week" in backtest(url, "--selector", "job=legacy").stdout
    (tmp_path / "patient.yaml").write_text("defaults: {hung_after: 20m}")
    assert "0 pages" in backtest(url, "--selector", "instance=~hangs.*", "--config", tmp_path / "patient.yaml").stdout


@pytest.mark.parametrize(
    ("place", "arguments", "words"),
    [
        ("/p", ["--selector", "job=typo"], "in the jobs 'legacy'"),
        ("/p", ["--since", "20d", "--until", "10d"], "within its retention"),
        ("/p", ["--selector", 'job=~"("'], "error parsing regexp"),
        ("/p", ["--since", "soon"], "is not a time"),
        ("", [], "a path prefix"),
    ],
)
def test_a_refusal_names_its_cause(url, place, arguments, words):
    done = backtest(url.removesuffix("/p") + place, *arguments)
    assert done.returncode == 3 and words in done.stderr
