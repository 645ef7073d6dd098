"""Real vLLM behind its Rust front end."""

import subprocess
import time

import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import PARTS, ROOT, WATCHDOG, eventually


@pytest.mark.soak
def test_it_is_watched_as_any_vllm_and_its_stopped_core_is_named(tmp_path):
    subprocess.run(["bash", ROOT / ".ci/install-vllm-rs", PARTS / "vllm"], check=True)
    vllm = Vllm(tmp_path, injected=False)
    rust = {"VLLM_USE_RUST_FRONTEND": "1", "VLLM_RUST_FRONTEND_PATH": str(PARTS / "vllm/rust/vllm-rs")}
    with pager() as hook, vllm.running(**rust):
        settings = {"targets": [vllm.url], "receivers": [{"type": "webhook", "url": hook.url}]}
        with watchdog(tmp_path, settings) as dog:
            vllm.until_served(dog)
            assert any(process.name() == "vllm-rs" for process in vllm.family())
            assert vllm.complete("Hello there, how are you", 20)["choices"]
            eventually(lambda: {"metrics", "canary", "process"} <= set(dog.targets()[0]["witnesses"]), 30, "witnesses")
            said = subprocess.run([*WATCHDOG, "diagnose", vllm.log], capture_output=True, text=True).stdout
            with vllm.stopped("EngineCore"):
                began = time.monotonic()
                (page,) = eventually(lambda: alerts(hook.posts), 45, "the page")
    assert page.at - began <= 20 and "The engine core is stopped" in page.annotations["summary"]
    assert "loading" not in said
