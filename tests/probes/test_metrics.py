from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from vllm_watchdog.probes.metrics import read_page
from vllm_watchdog.simulator import Simulator
from vllm_watchdog.simulator.engine import Engine
from vllm_watchdog.simulator.page import render

FOLDER = Path(__file__).parents[1] / "data/recordings"
REAL = (FOLDER / "metrics-0.32.0.txt").read_bytes()


def read(page):
    return read_page(page, 0, 0)


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


@pytest.mark.parametrize(("name", "ranks"), [("", 1), ("-dp2", 2), ("-embedding", 1), ("-disable-log-stats", 0)])
def test_real_pages_read_as_the_library_reads_them(name, ranks):
    page = (FOLDER / f"metrics-0.32.0{name}.txt").read_bytes()
    library = {(sample.name, sample.labels.get("engine")): sample.value for sample in samples(page.decode())}
    scrape = read(page)
    assert (len(scrape.engines), scrape.problem) == (ranks, "")
    for engine, reading in scrape.engines.items():
        assert reading.running == library["vllm:num_requests_running", engine]
        assert reading.waiting == library["vllm:num_requests_waiting", engine]
        assert reading.prompt_tokens == library["vllm:prompt_tokens_total", engine]
        assert reading.generation_tokens == library["vllm:generation_tokens_total", engine]
        assert reading.kv_usage == library["vllm:kv_cache_usage_perc", engine]
        assert reading.awake == 1


def test_the_simulator_exports_only_series_that_the_real_one_has():
    sim = Simulator()
    sim.engines, sim.responses["/v1/completions", 2] = [Engine()], 1
    simulated = render(sim)
    assert {sample.name for sample in samples(simulated)} <= {sample.name for sample in samples(REAL.decode())}


@pytest.mark.parametrize("change", [(b"\n", b"\r\n"), (b"vllm:", b"ray_vllm_"), (b"vllm:", b"vllm_")])
def test_other_spellings_read_the_same(change):
    assert read(REAL.replace(*change)).engines == read(REAL).engines


def test_the_first_release_has_a_rate_and_no_counters():
    page = (
        b'vllm:num_requests_running{model_name="a"} 2\nvllm:avg_generation_throughput_toks_per_s{model_name="a"} 31.5\n'
    )
    assert read(page).engines["0"].throughput == 31.5


def test_labels_may_hold_anything_and_samples_may_have_a_time():
    page = b'vllm:generation_tokens_total{model_name="a} 9 \\",engine=\\"7",engine="1"} 5 1700000000\n'
    assert {name: reading.generation_tokens for name, reading in read(page).engines.items()} == {"1": 5}


@pytest.mark.parametrize("value", [b"NaN", b"+Inf", b"-1", b"many"])
def test_a_counter_that_is_no_number_is_no_evidence(value):
    scrape = read(b"vllm:num_requests_running 1\nvllm:generation_tokens_total " + value + b"\n")
    assert not scrape.engines
    assert "generation_tokens_total" in scrape.problem


@given(st.integers(0, len(REAL)), st.binary(max_size=30))
def test_a_damaged_page_never_raises(cut, noise):
    assert len(read(REAL[:cut] + noise + REAL[cut + 10 :]).engines) <= 2


@pytest.mark.parametrize(("ranks", "read_"), [(1024, 1024), (1025, 0), (10_000, 0)])
def test_past_1024_ranks_a_page_is_refused_and_not_cut(ranks, read_):
    scrape = read(b"".join(b'vllm:generation_tokens_total{engine="%d"} 1\n' % n for n in range(ranks)))
    assert (len(scrape.engines), "1,024 ranks" in scrape.problem) == (read_, not read_)


def test_a_series_that_appears_or_loses_its_number_is_seen_at_once():
    page = b'vllm:generation_tokens_total{engine="0"} 5\nvllm:gpu_cache_usage_perc{engine="0"} 0.25\n'
    newer = b'vllm:kv_cache_usage_perc{engine="0"} %s\n'
    pages = [page, page + newer % b"0.5", page + newer % b"NaN", page + newer % b"0.75"]
    assert [read(each).engines["0"].kv_usage for each in pages] == [0.25, 0.5, 0.25, 0.75]
