"""Real vLLM on a GPU: python -m tests.benchmarks.gpu FOLDER faults, or FOLDER speed [MINUTES] [TRACE]

It needs vLLM in this Python, a card of 80 GB, and gpt2's tokenizer.json in FOLDER. It leaves logs and evidence there.
The model has the layers of Llama 8B and random weights, so it costs what a real one does and needs no download.
"""

import contextlib
import json
import random
import sys
import time
from pathlib import Path

from tests.benchmarks import real_speed
from tests.benchmarks.speed import chat, requests_of
from tests.real.parts import Vllm, alerts, pager, watchdog
from tests.real.programs import eventually, get, running

MODEL = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "torch_dtype": "bfloat16",
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131_072,
    "vocab_size": 50_257,
}
TOKENIZER = {"tokenizer_class": "GPT2Tokenizer", "chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"}
FLAGS = "--host 127.0.0.1 --served-model-name gpt2 --load-format dummy --gpu-memory-utilization 0.8 --max-num-seqs 32"
# The card takes turns between processes, so each of these costs vLLM about as much again as its own work.
NEIGHBOUR = """
import torch
x = torch.ones(8192, 8192, device="cuda", dtype=torch.bfloat16)
print(flush=True)
while True:
    x @ x
"""


@contextlib.contextmanager
def watched(folder):
    (folder / "config.json").write_text(json.dumps(MODEL))
    (folder / "tokenizer_config.json").write_text(json.dumps(TOKENIZER))
    vllm = Vllm(folder, *FLAGS.split(), start=[sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", folder])
    # Incidents close quickly, so that each case has its own.
    target = {"url": vllm.url, "log_file": str(vllm.log), "resolve_after": 1, "flapping_resolve_after": 1}
    with pager() as hook, vllm.running():
        settings = {"targets": [target], "receivers": [{"type": "webhook", "url": hook.url}]}
        with watchdog(folder, settings) as dog:
            try:
                vllm.until_served(dog)
                print("Alerts while loading:", len(hook.posts))
                yield vllm, dog, hook.posts
            finally:
                for incident in incidents(dog):
                    bundle = get(f"{dog.url}/api/v1/incidents/{incident['id']}/evidence")
                    if bundle.is_success:
                        (folder / f"{incident['id']}.zip").write_bytes(bundle.content)


def incidents(dog):
    return get(f"{dog.url}/api/v1/incidents").json()["incidents"]


def cases(vllm):
    """Name, users, what happens, and the most seconds that it is watched."""

    @contextlib.contextmanager
    def long_prefill():
        yield vllm.complete(random.choices(range(1000, 40_000), k=120_000), 2)

    return [
        ("saturated", 80, contextlib.nullcontext(), 20),
        ("long-prefill", 0, long_prefill(), 0),
        ("kernel-of-20-s", 4, vllm.fault("kernel 20"), 25),
        ("core-stopped", 4, vllm.stopped("EngineCore"), 45),
        ("deadlock-idle", 0, vllm.fault("deadlock"), 45),
        ("deadlock", 4, vllm.fault("deadlock"), 45),
        ("kernel-of-45-s", 4, vllm.fault("kernel 45"), 45),
        ("bad-index", 4, vllm.fault("bad-index"), 45),
    ]


def faults(vllm, dog, posts):
    def heard():
        return alerts(posts, severities=("critical", "warning"))

    for name, users, happening, seconds in cases(vllm):
        eventually(lambda: dog.state() == "healthy" and all(i["closed_at"] for i in incidents(dog)), 90, "calm")
        posts.clear()
        with vllm.users(users):
            time.sleep(3)
            began = time.monotonic()
            with happening:
                while time.monotonic() < began + seconds and not heard():
                    time.sleep(0.2)
                time.sleep(2)  # for the evidence
        print(f"{name}, watched for {time.monotonic() - began:.0f} s:", "" if heard() else "quiet")
        for alert in heard():
            print(f"  after {alert.at - began:.1f} s:", alert.labels["severity"], alert.annotations)


@contextlib.contextmanager
def neighbours(number, log):
    with contextlib.ExitStack() as stack:
        log.write_text("")
        for _ in range(number):
            stack.enter_context(running([sys.executable, "-c", NEIGHBOUR], log))
        eventually(lambda: log.read_text().count("\n") >= number, 60, "the neighbours")
        yield


def speed(vllm, dog, _posts, minutes=10, trace=None):
    requests = requests_of(Path(trace) if trace else chat, random.Random(1))
    rate = real_speed.capacity(vllm, requests, at_once=300)
    real_speed.a_day(vllm, dog, requests, rate, 60 * float(minutes))
    for number in (1, 4):
        with neighbours(number, vllm.log.with_name("neighbours.log")):
            print(f"{number} other processes on the card:", real_speed.until_slow(vllm, dog, requests, rate))
        real_speed.rest(vllm, dog, requests, rate)


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    with watched(Path(sys.argv[1])) as site:
        {"faults": faults, "speed": speed}[sys.argv[2]](*site, *sys.argv[3:])
