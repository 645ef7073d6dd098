"""Breaks real servers, and keeps their logs for the quick tests: python -m tests.real.break_servers [NAME …]"""

import contextlib
import gzip
import json
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.real.programs import PARTS, ROOT, eventually, free_port, get, post, running

KEPT = ROOT / "tests/data/logs/broken"
VLLM, LLAMA, OLLAMA = PARTS / "vllm/serve", PARTS / "llama/serve", next((PARTS / "ollama").rglob("bin/ollama"))


def model_with(folder, damage):
    """A copy of vLLM's model, of which `damage` changes one file."""
    shutil.copytree(PARTS / "vllm/model", folder / "model")
    damage(folder / "model")
    return {"MODEL": str(folder / "model")}


def config(**changes):
    def damage(model):
        (model / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text()) | changes))

    return damage


def shadow(folder, module, code):
    (folder / f"{module}.py").write_text(code)
    return {"PYTHONPATH": str(folder)}


def ask(url, process):
    for _ in range(6):
        with contextlib.suppress(Exception):
            post(f"{url}/v1/completions", json={"model": "gpt2", "prompt": "Hello", "max_tokens": 4})


def signalled(number, title=""):
    def act(url, process):
        ask(url, process)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        next(each for each in family if title in " ".join(each.cmdline())).send_signal(number)

    return act


def ways(folder, port):
    """By name: the command, its variables, and what to do once it is up, if it should get so far."""

    def vllm(*flags, env=dict, then=None):
        return [VLLM, "--port", port, *flags], env, then

    def llama(*flags, env=dict, then=None):
        return [LLAMA, "--port", port, *flags], env, then

    def ollama(**variables):
        home = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
        return [OLLAMA, "serve"], lambda: home | variables, None

    def cut_gguf():
        (folder / "cut.gguf").write_bytes(next((PARTS / "llama").rglob("*.gguf")).read_bytes()[:5_000_000])
        return {}

    def taken_port():
        held.append(socket.create_server(("127.0.0.1", port)))
        return {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}

    held = []
    (folder / "middle.py").write_text("async def breaks(request, call_next):\n    return request.app.state.quota\n")
    middleware = {"PYTHONPATH": str(folder)}
    return {
        "vllm-flag-value": vllm("--block-size", "many"),
        "vllm-batch-below-seqs": vllm("--max-num-batched-tokens", "8", "--max-num-seqs", "64"),
        "vllm-tool-parser": vllm("--enable-auto-tool-choice", "--tool-call-parser", "absent"),
        "vllm-config-not-json": vllm(env=lambda: model_with(folder, lambda m: (m / "config.json").write_text("{"))),
        "vllm-wrong-width": vllm(env=lambda: model_with(folder, config(n_embd=384))),
        "vllm-wrong-activation": vllm(env=lambda: model_with(folder, config(activation_function="wobbly"))),
        "vllm-weights-cut": vllm(env=lambda: model_with(folder, lambda m: os.truncate(m / "model.safetensors", 10**6))),
        "vllm-no-lora": vllm("--enable-lora"),
        "vllm-missing-template": vllm("--chat-template", "/absent/template.jinja"),
        "vllm-broken-import": vllm(env=lambda: shadow(folder, "uvloop", "from asyncio import NotThere")),
        "vllm-bad-variable": vllm(env=lambda: {"VLLM_LOGGING_LEVEL": "LOUD"}),
        "vllm-middleware-500": vllm("--middleware", "middle.breaks", env=lambda: middleware, then=ask),
        "vllm-worker-segfault": vllm(
            env=lambda: {"PYTHONFAULTHANDLER": "1"}, then=signalled(signal.SIGSEGV, "::Worker")
        ),
        "llama-bad-flag": llama("--ctx-size", "lots"),
        "llama-absent-model": llama("--model", folder / "absent.gguf"),
        "llama-cut-model": llama("--model", folder / "cut.gguf", env=cut_gguf),
        "llama-huge-context": llama("--ctx-size", "2000000000"),
        "llama-absent-adapter": llama("--lora", folder / "absent.gguf"),
        "ollama-port-taken": ([OLLAMA, "serve"], taken_port, None),
        "ollama-models-folder": ollama(OLLAMA_MODELS="/dev/null/models"),
    }


def record(name):
    with tempfile.TemporaryDirectory() as temporary:
        folder, port = Path(temporary), free_port()
        known = ways(folder, port)
        command, variables, then = known[name]
        with running(command, folder / "log", env=os.environ | variables()) as process:
            if then:
                eventually(lambda: get(f"http://127.0.0.1:{port}/health").status_code, 300, name)
                then(f"http://127.0.0.1:{port}", process)
            ends = time.monotonic() + (15 if then else 240)
            while process.poll() is None and time.monotonic() < ends:
                time.sleep(0.5)
            text = (folder / "log").read_text(errors="replace")
        for path, plain in ((folder, "/data"), (PARTS, "/opt"), (ROOT, "/srv"), (socket.gethostname(), "host")):
            text = text.replace(str(path), plain)
        text = text.replace(sys.base_prefix, "/usr")
        text = re.sub(r"ssh-ed25519 \S+", "", text)
        (KEPT / f"{name}.log.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    KEPT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        names = sys.argv[1:] or list(ways(Path(scratch), 0))
    for each in names:
        record(each)
        print(each, flush=True)
