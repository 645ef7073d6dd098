"""Real vLLM with two tiny adapters, of which only one fits at a time."""

import subprocess
import time

import pytest

from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import PARTS, ROOT, eventually, get, post


@pytest.mark.soak
def test_an_adapter_that_is_unloaded_pages_by_name_and_the_server_stays_ready(tmp_path):
    script = ROOT / "tests/real/tiny_llama.py"
    subprocess.run([PARTS / "vllm/bin/python", script, PARTS / "vllm/model", tmp_path], check=True)
    adapters = [f"{name}={tmp_path / name}" for name in ("first", "second")]
    flags = ["--dtype", "bfloat16", "--enable-lora", "--max-cpu-loras", "2", "--lora-modules", *adapters]
    vllm = Vllm(tmp_path, *flags, injected=False)

    def states():
        return {model["name"]: model["state"] for model in dog.targets()[0]["models"]}

    with pager() as hook, vllm.running(MODEL=str(tmp_path / "model"), VLLM_ALLOW_RUNTIME_LORA_UPDATING="True"):
        receivers = [{"type": "webhook", "url": hook.url}]
        with watchdog(tmp_path, {"targets": [{"url": vllm.url, "models": "all"}], "receivers": receivers}) as dog:
            vllm.until_served(dog)
            eventually(lambda: states() == dict.fromkeys(("gpt2", "first", "second"), "healthy"), 90, "all three")
            assert post(f"{vllm.url}/v1/unload_lora_adapter", json={"lora_name": "second"}).is_success
            began = time.monotonic()
            (page,) = eventually(lambda: alerts(hook.posts), 180, "the page")
            print(f"MEASURED paged={page.at - began:.1f} {page.annotations['summary']}")
            assert page.annotations["reason"] == "model_failing" and "second is gone" in page.annotations["summary"]
            assert get(f"{dog.url}/ready").status_code == get(f"{dog.url}/live").status_code == 200

            again = {"lora_name": "second", "lora_path": str(tmp_path / "second")}
            assert post(f"{vllm.url}/v1/load_lora_adapter", json=again).is_success
            eventually(lambda: states()["second"] == "healthy", 90, "its return")
