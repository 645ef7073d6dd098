"""Real Ollama. The watchdog must load, evict and keep awake nothing."""

import contextlib
import subprocess
import time

import psutil

from tests.real.parts import alerts, pager, watchdog
from tests.real.programs import PARTS, WATCHDOG, eventually, free_port, get, post, running


@contextlib.contextmanager
def ollama(folder):
    port = free_port()
    assert (PARTS / "ollama/serve").exists(), "Ollama is not installed; .ci/install-parts installs it"
    with running([PARTS / "ollama/serve", port], folder / "ollama.log") as process:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: get(url).is_success, 60, "Ollama")
        yield url, port, psutil.Process(process.pid)


def loaded(url):
    return [
        (model["name"], model["context_length"], model["expires_at"]) for model in get(f"{url}/api/ps").json()["models"]
    ]


def use(url, keep_alive):
    options = {"num_ctx": 512, "num_predict": 2}
    body = {"model": "tiny", "prompt": "Hello", "stream": False, "keep_alive": keep_alive, "options": options}
    return post(f"{url}/api/generate", json=body, timeout=120).status_code


def test_a_model_stays_as_its_user_loaded_it_and_leaves_when_it_is_due(tmp_path):
    with ollama(tmp_path) as (url, port, _):
        subprocess.run([PARTS / "ollama/add", str(port), "tiny", PARTS / "llama/gpt2.gguf"], check=True)
        with watchdog(tmp_path, {"targets": [{"url": url}]}) as dog:
            eventually(lambda: dog.state() == "sleeping", 10, "its verdict")
            assert (dog.targets()[0]["server"], loaded(url)) == ("ollama", [])
            assert use(url, "20s") == 200
            before = loaded(url)
            eventually(lambda: dog.state() == "healthy", 5, "its verdict")
            assert subprocess.run([*WATCHDOG, "check", url]).returncode == 0
            time.sleep(8)
            assert loaded(url) == before and before[0][:2] == ("tiny:latest", 512)
            eventually(lambda: not loaded(url), 20, "the model to leave")
            eventually(lambda: dog.state() == "sleeping", 5, "its verdict")
            assert use(url, "1s") == 200
    posts = [line for line in (tmp_path / "ollama.log").read_text().splitlines() if "POST" in line and "/v1/" in line]
    assert not posts


def test_one_that_freezes_or_dies_pages_by_the_documented_time(tmp_path):
    with pager() as hook, ollama(tmp_path) as frozen, ollama(tmp_path) as killed:
        targets = [{"name": "hung", "url": frozen[0]}, {"name": "dead", "url": killed[0]}]
        with watchdog(tmp_path, {"targets": targets, "receivers": [{"type": "webhook", "url": hook.url}]}) as dog:
            eventually(lambda: all(target["server"] == "ollama" for target in dog.targets()), 10, "both")
            began = time.monotonic()
            frozen[2].suspend()
            killed[2].kill()
            eventually(lambda: len(alerts(hook.posts)) == 2, 75, "the pages")
    for page in alerts(hook.posts):
        fault = page.labels["target"]
        assert page.annotations["state"] == fault and page.at - began < {"hung": 70, "dead": 20}[fault]
