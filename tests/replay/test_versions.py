"""Old versions of real vLLM through load, a prefill, a freeze and a crash, as tests/real/old_vllm.py recorded them."""

import gzip
from pathlib import Path

import pytest

from vllm_watchdog.probes.metrics import read_page
from vllm_watchdog.replay import play, read_bundle

FOLDER = Path(__file__).parents[1] / "data/versions"


@pytest.mark.parametrize("version", ["0.8.5", "0.10.1"])
def test_only_the_freeze_and_the_crash_page(tmp_path, version):
    (tmp_path / "recording.jsonl").write_bytes(gzip.decompress((FOLDER / f"{version}.jsonl.gz").read_bytes()))
    assert [incident.state for incident in play(read_bundle(tmp_path / "recording.jsonl"), {})] == ["hung", "dead"]
    reading = read_page(gzip.decompress((FOLDER / f"{version}.txt.gz").read_bytes()), 0, 0).engines["0"]
    assert reading.generation_tokens and reading.gap_seconds and reading.kv_usage is not None
