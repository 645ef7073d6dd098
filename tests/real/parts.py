"""Real vLLM, Alertmanager and the watchdog as processes, and a pager that they can call."""

import contextlib
import json
import os
import random
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import psutil

from tests.real.programs import PARTS, ROOT, WATCHDOG, eventually, free_port, get, program, running

VLLM_FLAGS = ["--max-num-seqs", "4"]


@contextlib.contextmanager
def pager(delay=0):
    """Yields its URL and the posts that it got."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            with contextlib.suppress(ValueError, OSError):  # the sender may be killed in mid-request
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                posts.append(SimpleNamespace(at=time.monotonic(), path=self.path, body=body))
                time.sleep(delay)
                self.send_response(200)
                self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", posts=posts)
        finally:
            server.shutdown()


def alerts(posts, status="firing", path=None, severities=("critical",)):
    """Alerts in webhook posts, ours or Alertmanager's, leaving out updates."""
    return [
        SimpleNamespace(at=post.at, **alert)
        for post in list(posts)
        if path in (None, post.path) and post.body.get("notification_reason") not in ("update", "reminder")
        for alert in post.body["alerts"]
        if alert["status"] == status and alert["labels"]["severity"] in severities
    ]


@contextlib.contextmanager
def watchdog(folder, settings, command=WATCHDOG, **options):
    port = free_port()
    (folder / "watchdog.yaml").write_text(json.dumps({"listen": f"127.0.0.1:{port}", **settings}))
    with running(
        [*command, "run", "--config", folder / "watchdog.yaml"], folder / "watchdog.log", **options
    ) as process:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: get(f"{url}/healthz").is_success, 60, "the watchdog")

        def targets():
            return get(f"{url}/api/v1/targets").json()["targets"]

        yield SimpleNamespace(url=url, process=process, targets=targets, state=lambda: targets()[0]["state"])


@contextlib.contextmanager
def alertmanager(folder, hook, cluster=("--cluster.listen-address=",), port=None, route=None):
    port = port or free_port()
    receivers = [
        {"name": name, "webhook_configs": [{"url": hook + f"/{name}" * bool(route)}]} for name in ("pager", "chat")
    ]
    route = {"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"} | (route or {})
    config = folder / f"alertmanager-{port}.yaml"
    config.write_text(json.dumps({"route": route, "receivers": receivers}))
    command = [program("prometheus-alertmanager"), f"--config.file={config}", f"--web.listen-address=127.0.0.1:{port}"]
    with running([*command, f"--storage.path={folder / str(port)}", *cluster], folder / "alertmanager.log") as process:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: get(f"{url}/-/ready").is_success, 30, "Alertmanager")
        yield SimpleNamespace(url=url, process=process, active=lambda: get(f"{url}/api/v2/alerts").json())


@contextlib.contextmanager
def simulated(folder, scenario="idle", after=1):
    port = free_port()
    command = [sys.executable, "-m", "vllm_watchdog.simulator", "--scenario", scenario, "--port", port]
    with running([*command, "--after", after], folder / "simulator.log") as process:
        url = f"http://127.0.0.1:{port}"
        eventually(lambda: get(f"{url}/health").is_success, 60, "the simulator")
        yield SimpleNamespace(url=url, process=process)


@contextlib.contextmanager
def router(folder, name, *workers, flags=()):
    programs = PARTS / "routers/bin"
    assert programs.exists(), "the routers are not installed; .ci/install-parts installs them"
    start = [programs / name] if name == "vllm-router" else [programs / "python", "-m", "sglang_router.launch_router"]
    port = free_port()
    listen = ["--host", "127.0.0.1", "--port", port, "--prometheus-host", "127.0.0.1", "--prometheus-port", free_port()]
    command = [*start, *listen, "--policy", "round_robin", *flags, *["--worker-urls"] * bool(workers), *workers]
    with running(command, folder / f"{name}.log") as process:
        url = f"http://127.0.0.1:{port}"
        if workers:
            eventually(lambda: get(f"{url}/readiness").json().get("healthy_workers") == len(workers), 90, name)
        yield SimpleNamespace(url=url, process=process)


class Vllm:
    def __init__(self, folder, *flags, serve="vllm", injected=True):
        self._fault = folder / "fault"
        self._fault.touch()
        self.port, self.log = free_port(), folder / "vllm.log"
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [str(PARTS / serve / "serve"), "--port", str(self.port), *VLLM_FLAGS * ("vllm" in serve), *flags]
        self._injected = injected and serve == "vllm"
        assert os.access(self.command[0], os.X_OK), f"{serve} is not installed; .ci/install-parts installs it"
        self.pid = None

    @contextlib.contextmanager
    def running(self, **variables):
        injector = {"PYTHONPATH": str(ROOT / "tests/real/inject"), "VLLM_FAULT_FILE": str(self._fault)}
        with running(
            self.command, self.log, env=os.environ | (injector if self._injected else {}) | variables
        ) as process:
            self.pid, self.process = process.pid, process
            yield

    def until_served(self, dog):
        eventually(lambda: dog.state() == "healthy" or self.process.poll() is not None, 600, "the server")
        assert self.process.poll() is None, self.log.read_text()[-3000:]

    @contextlib.contextmanager
    def fault(self, order):
        """One of those in inject/sitecustomize.py."""
        self._fault.write_text(order)
        try:
            yield
        finally:
            self._fault.write_text("")

    @contextlib.contextmanager
    def stopped(self, title):
        process = self.part(title) if title else self.family()[0]
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def family(self):
        return [psutil.Process(self.pid), *psutil.Process(self.pid).children(recursive=True)]

    def part(self, title):
        name = f"VLLM::{title}" if title[0].isupper() else title
        return next(process for process in self.family() if name in " ".join(process.cmdline()))

    def complete(self, prompt, max_tokens):
        body = {"model": "gpt2", "prompt": prompt, "max_tokens": max_tokens, "ignore_eos": True}
        return httpx.post(f"{self.url}/v1/completions", json=body, timeout=600, trust_env=False).json()

    def prefill(self, tokens=7000):
        start = int(time.time())  # so that the prefix cache cannot answer it
        return self.complete([1000 + (start + 7 * n) % 40_000 for n in range(tokens)], 2)

    @contextlib.contextmanager
    def users(self, number, prompt_tokens=5, max_tokens=150):
        stop = threading.Event()

        def use():
            body = {"model": "gpt2", "max_tokens": max_tokens, "ignore_eos": True, "stream": True}
            while not stop.is_set():
                body["prompt"] = random.choices(range(1000, 40_000), k=prompt_tokens)
                with (
                    contextlib.suppress(httpx.HTTPError),
                    httpx.stream(
                        "POST", f"{self.url}/v1/completions", json=body, timeout=300, trust_env=False
                    ) as reply,
                ):
                    next((line for line in reply.iter_lines() if stop.is_set()), None)
                stop.wait(0.1)

        for _ in range(number):
            threading.Thread(target=use, daemon=True).start()
        try:
            yield
        finally:
            stop.set()
