"""The router recipe against both real routers, with roles, data-parallel ranks and a key."""

import contextlib
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.real.parts import router
from tests.real.programs import ROOT, eventually, get, running

KEY = {"Authorization": "Bearer router-key"}


@contextlib.contextmanager
def serving(reply):
    """`reply` gives the status and the body for a path."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = reply(self.path)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Site(contextlib.ExitStack):
    def start(self, folder, name, flags, listed):
        about = {"dp_size": 2, "model_path": "sim", "served_model_name": "sim"}
        self.urls = [self.enter_context(serving(lambda _: (200, about))) for _ in range(3)]
        self.unready = set()
        flags = flags.format(*self.urls).split()
        self.router = self.enter_context(router(folder, name, flags=flags))
        eventually(lambda: len(self.workers()) == listed, 60, "the workers")
        command = [sys.executable, ROOT / "deploy/router/follow_ready.py", self.router.url]
        command.append(self.enter_context(serving(self.as_the_watchdog)))
        environment = os.environ | {"ROUTER_API_KEY": "router-key"}
        self.recipe = self.enter_context(running(command, folder / "recipe.log", env=environment))

    def as_the_watchdog(self, path):
        if path.startswith("/ready/"):
            return 503 if int(path[-1]) in self.unready else 200, {}
        return 200, {"targets": [{"name": str(number), "url": url} for number, url in enumerate(self.urls)]}

    def workers(self):
        listed = get(f"{self.router.url}/workers", headers=KEY).json()["workers"]
        return {(each["url"], each["worker_type"], each.get("bootstrap_port")) for each in listed}


ROLES = "--prefill {0} 9001 --prefill {1} 9002 --decode {2}"


@pytest.mark.parametrize(
    ("name", "flags", "listed", "left"),
    [
        ("sglang-router", f"--pd-disaggregation {ROLES}", 3, 2),
        ("vllm-router", f"--vllm-pd-disaggregation {ROLES}", 3, 3),
        ("sglang-router", "--dp-aware --api-key router-key --worker-urls {0} {1} {2}", 6, 2),
        ("vllm-router", "--intra-node-data-parallel-size 2 --worker-urls {0} {1} {2}", 6, 2),
    ],
)
def test_a_worker_comes_back_as_it_was_and_each_role_keeps_one(tmp_path, name, flags, listed, left):
    with Site() as site:
        site.start(tmp_path, name, flags, listed)
        before = site.workers()
        for come_back in (site.unready.clear, site.recipe.terminate):
            site.unready.update({0, 2})
            time.sleep(3)
            eventually(lambda: len(site.workers()) == left, 10, "the removal")
            come_back()
            eventually(lambda: site.workers() == before, 20, "the return")
