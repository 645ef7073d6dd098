"""Old versions of real vLLM at the default settings: make test-old. With RECORD=1 it renews tests/data/versions."""

import gzip
import io
import os
import time
import zipfile

import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import ROOT, eventually, get


@pytest.mark.parametrize(("version", "engine", "deadline"), [("0.8.5", "spawn_main", 40), ("0.10.1", "EngineCore", 70)])
def test_load_a_prefill_a_freeze_and_a_crash(tmp_path, version, engine, deadline):
    vllm = Vllm(tmp_path, serve=f"vllm-{version}")
    target = {"name": "gpt2", "url": vllm.url, "process": "off", "resolve_after": 5}
    with (
        pager() as hook,
        watchdog(tmp_path, {"targets": [target], "receivers": [{"type": "webhook", "url": hook.url}]}) as dog,
        vllm.running(),
    ):
        vllm.until_served(dog)
        assert dog.targets()[0]["version"].startswith(version)
        eventually(lambda: "metrics" in dog.targets()[0]["witnesses"], 10, "its series")  # V0 has none until it works
        with vllm.users(8):
            eventually(lambda: dog.state() == "saturated", 40, "a queue")
            time.sleep(40)
        eventually(lambda: dog.state() == "healthy", 90, "calm")
        began = time.monotonic()
        assert vllm.prefill(2500 if version == "0.8.5" else 4000)["usage"]["prompt_tokens"] >= 2500
        prefill = time.monotonic() - began
        time.sleep(10)
        assert not hook.posts
        with vllm.users(2):
            time.sleep(8)
            with vllm.stopped(engine):
                began = time.monotonic()
                (hang,) = eventually(lambda: alerts(hook.posts), deadline, "the page")
        eventually(lambda: alerts(hook.posts, "resolved"), 45, "the resolve")
        vllm.part(engine).kill()
        killed = time.monotonic()
        (crash,) = eventually(lambda: alerts(hook.posts)[1:], 30, "the second page")
        print(f"MEASURED {version}: {prefill=:.0f} hang={hang.at - began:.0f} crash={crash.at - killed:.0f}")
        assert (hang.annotations["state"], crash.annotations["state"]) == ("hung", "dead")
        assert crash.at - killed <= 20, (tmp_path / "watchdog.log").read_text()
        link = f"{dog.url}/api/v1/incidents/{crash.annotations['incident']}/evidence"
        bundle = zipfile.ZipFile(io.BytesIO(eventually(lambda: (got := get(link)).is_success and got.content, 30)))
    if os.environ.get("RECORD"):
        (ROOT / f"tests/data/versions/{version}.jsonl.gz").write_bytes(gzip.compress(bundle.read("recording.jsonl")))
        (ROOT / f"tests/data/versions/{version}.txt.gz").write_bytes(gzip.compress(bundle.read("metrics.txt")))
