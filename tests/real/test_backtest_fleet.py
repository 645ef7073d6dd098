"""`backtest` on the history of a Kubernetes fleet, in real Prometheus."""

import json
import time
from datetime import UTC, datetime

import httpx
import pytest

from tests.backtest.history import as_sglang, history, labelled, steady
from tests.benchmarks.peers import backfill, prometheus
from tests.real.test_backtest import backtest
from vllm_watchdog.cli import main

HOUR = 3600
LENGTH = 12 * HOUR
START = (int(time.time()) - LENGTH) // HOUR * HOUR
END = START + LENGTH
NODE_LOST, ROLLOUT, BOTH_HANG, ONE_HANGS = (hours * HOUR for hours in (3, 5, 7, 9))


def pod(name, address, node, events=(), since=0, until=LENGTH):
    model, where = name.partition("-")[0], {"namespace": "ml", "pod": name}
    own = history(f"10.0.0.{address}:8000", START + since, until - since, events)
    owner = name.rpartition("-")[0]
    info = steady("kube_pod_info", 1, START + since, START + until, node=node, created_by_name=owner, **where)
    return [*labelled(own, model_name=model, **where), info]


def fleet():
    """The pods of the lost node leave Prometheus after 30 s to 20 min."""
    series = []
    for number, scraped_for in enumerate((30, 100, 200, 600, 1200)):
        events = [("silent", NODE_LOST, scraped_for)]
        series += pod(f"qwen-6b7f9c-lost{number}", number, "gpu-1", events, until=NODE_LOST + scraped_for)
    for number in range(6):
        events = [("hang", ONE_HANGS, 600)] * (number == 0)
        series += pod(f"qwen-6b7f9c-well{number}", 10 + number, f"gpu-{10 + number}", events)
    for number in range(2):
        series += pod(f"llama-58d4c7-both{number}", 20 + number, f"gpu-{20 + number}", [("hang", BOTH_HANG, 600)])
    # This node is drained, and only then shut down.
    series += pod("llama-58d4c7-drain", 30, "gpu-3", [("down", HOUR - 20, 20)], until=HOUR)
    ready = {"condition": "Ready", "status": "true"}
    for node, since in (("gpu-1", NODE_LOST + 50), ("gpu-3", HOUR + 400)):
        series.append(steady("kube_node_status_condition", 0, START + since, START + since + HOUR, node=node, **ready))
    for name in ("qwen-77c5d8-aaaaa", "qwen-77c5d8-bbbbb", "website-77c5d8-ccccc"):
        where, span = {"namespace": "ml", "pod": name}, (START + ROLLOUT, START + ROLLOUT + 2400)
        series.append(steady("kube_pod_info", 1, *span, node="gpu-4", created_by_name=name[:-6], **where))
        series.append(steady("kube_pod_container_status_waiting_reason", 1, *span, reason="CrashLoopBackOff", **where))
    return series


def oddities():
    hang = [("hang", ONE_HANGS, 600)]
    series = list(as_sglang(history("sglang:30000", START, LENGTH, hang, job="odd")))
    for name, events in (("a:8000", hang), ("b:8000", [])):
        series += labelled(history("collector:9090", START, LENGTH, events, job="odd")[:-2], exported_instance=name)
    stuck = [("hang", HOUR, LENGTH)]
    series += labelled(history("router:8000", START, LENGTH, stuck, job="odd")[:2], server="http://10.0.0.1:8000")
    return series + history("gauges:8000", START, LENGTH, stuck, job="odd")[:2]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    backfill(folder, fleet() + oddities())
    with prometheus(folder, []) as server:
        yield server.url


def tried(url, folder, settings, selector="job=vllm"):
    (folder / "settings.yaml").write_text(json.dumps(settings))
    done = backtest(url, "--json", "--selector", selector, "--config", folder / "settings.yaml")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def pages(report):
    critical = [each for each in reversed(report["incidents"]) if each["severity"] == "critical"]
    return [(each["labels"].get("pod", each["target"]), each["reason"]) for each in critical]


CLUSTER = [("node=gpu-1", "replicas_out"), ("rollout=qwen-77c5d8", "crash_loop")]


def test_a_lost_node_and_a_failed_rollout_are_one_page_each(url, tmp_path):
    report = tried(url, tmp_path, {})
    hangs = ["llama-58d4c7-both0", "llama-58d4c7-both1", "qwen-6b7f9c-well0"]
    assert pages(report)[:2] == CLUSTER and sorted(pages(report)[2:]) == [(name, "no_progress") for name in hangs]
    by_target = {each["target"]: each for each in report["incidents"]}
    assert len(by_target["node=gpu-1"]["members"]) == 5 and "qwen-6b7f9c-lost0" in by_target["node=gpu-1"]["summary"]
    assert by_target["rollout=qwen-77c5d8"]["members"] == ["qwen-77c5d8-aaaaa", "qwen-77c5d8-bbbbb"]
    wanted = {"pod": "qwen-6b7f9c-well0", "namespace": "ml", "node": "gpu-10", "model": "qwen"}
    assert wanted.items() <= by_target["10.0.0.10:8000"]["labels"].items()
    assert (report["pages_per_week_without_groups"], report["pages_per_week_with_groups"]) == (70, 42)


def test_people_read_pods_and_not_addresses(url):
    text = backtest(url, "--selector", "job=vllm").stdout
    assert "qwen-6b7f9c-well0 is hung" in text and "model qwen, node gpu-10" in text and "10.0.0." not in text
    assert "70 without groups, 42 with groups by model" in text


@pytest.mark.parametrize("rules", [["model"], ["model", "node"]])
def test_groups_page_in_their_members_place(url, tmp_path, rules):
    report = tried(url, tmp_path, {"groups": [{"by": label} for label in rules]})
    assert pages(report) == [*CLUSTER, ("model=llama", "replicas_out")] and report["pages"] == 3
    group = next(each for each in report["incidents"] if each["target"] == "model=llama")
    assert group["outcome"].startswith("Recovered after 10 min")


@pytest.mark.parametrize("groups", [[], [{"by": "model"}]])
@pytest.mark.parametrize(("duration", "is_paged"), [("1h", False), ("5m", True)])
def test_a_window_holds_a_page_back_only_until_it_ends(url, tmp_path, groups, duration, is_paged):
    hour = datetime.fromtimestamp(START + BOTH_HANG, UTC).hour
    window = {"cron": f"0 {hour} * * *", "duration": duration}
    report = tried(url, tmp_path, {"groups": groups, "maintenance": [window]}, "model_name=llama")
    assert bool(report["pages"]) is is_paged


def test_engines_that_share_an_instance_sglang_and_sources_that_are_no_engines(url, tmp_path):
    report = tried(url, tmp_path, {}, "job=odd")
    assert sorted(pages(report)) == [("collector:9090/a:8000", "no_progress"), ("sglang:30000", "no_progress")]
    skipped = {each["target"]: each["reason"] for each in report["skipped"]}
    assert "no engine" in skipped["router:8000"] and "vllm:generation_tokens_total" in skipped["gauges:8000"]
    assert report["engines"] == 3


def test_a_server_that_takes_no_pattern_for_a_name_gives_the_same(url, tmp_path, respx_mock, capsys):
    def managed(request):
        if "__name__=~" in request.url.params["query"]:
            error = "=~ is an unsupported matchtype for the __name__ label: invalid argument"
            return httpx.Response(400, json={"status": "error", "error": error})
        return request  # which respx passes on

    respx_mock.route().mock(side_effect=managed)
    assert main(["backtest", "--prometheus", url, "--json", "--selector", "job=odd"]) == 0
    assert pages(json.loads(capsys.readouterr().out)) == pages(tried(url, tmp_path, {}, "job=odd"))
