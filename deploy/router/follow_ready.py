#!/usr/bin/env python3
"""Takes an engine out of sglang-router or vllm-router while the watchdog says that it is not ready, and puts it back.

    follow_ready.py http://router:30000 http://watchdog:9188

A hung engine passes the router's own health check. This program needs only Python. Each engine's `url` in the watchdog
must be the one that the router has for it. The program leaves one worker of each role, and puts all back when it ends.

    ROUTER_API_KEY           the key for the router's /workers
    WORKER_API_KEY           the key that the router sends to a worker. With sglang-router it defaults to the one above
    VLLM_WATCHDOG_API_TOKEN  needed with `protect_reads`
"""

import json
import os
import signal
import sys
import time
from functools import cache
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

EVERY = 1


def call(url, method="GET", body=None, token=None):
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    with urlopen(Request(url, body and json.dumps(body).encode(), headers, method=method), timeout=10) as reply:
        return json.loads(reply.read() or "{}")


def is_ready(watchdog, name):
    try:
        call(f"{watchdog}/ready/{quote(name, safe='')}")
    except HTTPError as error:
        if error.code != 503:
            raise
        return False
    return True


@cache
def say_once(text):
    print(text, file=sys.stderr, flush=True)


class Router:
    def __init__(self, url):
        self._workers_url = f"{url}/workers"
        self._key = os.environ.get("ROUTER_API_KEY")
        self.taken_out = {}  # by URL, as the router listed each
        self._server_ids = {}  # by URL

    def workers(self):
        """A router that knows of data-parallel ranks lists each as URL@RANK."""
        listed = call(self._workers_url, token=self._key)["workers"]
        return {worker["url"].partition("@")[0].rstrip("/"): worker for worker in listed}

    def add(self, worker):
        is_sglang = "id" in worker
        key = os.environ.get("WORKER_API_KEY") or (self._key if is_sglang else None)
        kept = {name: worker.get(name) for name in ("worker_type", "bootstrap_port", "priority", "cost")}
        body = {"url": worker["url"].partition("@")[0], "api_key": key, **kept}
        reply = call(self._workers_url, "POST", {k: v for k, v in body.items() if v is not None}, self._key)
        self._server_ids[body["url"].rstrip("/")] = reply.get("worker_id")

    def remove(self, url, worker):
        name = worker.get("id", worker["url"].partition("@")[0])
        if "id" in worker and "@" in worker["url"]:  # a rank's id removes nothing, and only adding tells the server's
            if url not in self._server_ids:
                self.add(worker)
                return  # the router adds in the background, which could undo a removal in this round
            name = self._server_ids[url]
        self.taken_out[url] = worker
        call(f"{self._workers_url}/{quote(name, safe='')}", "DELETE", token=self._key)
        print(f"Took {url} out", flush=True)


def can_be_put_back(worker):
    """vllm-router, whose workers have no id, refuses to add a prefill or decode worker."""
    return "id" in worker or worker.get("worker_type", "regular") == "regular"


def stands_in_for(other, worker):
    return all(other.get(name) == worker.get(name) for name in ("worker_type", "model_id"))


def follow(router, watchdog):
    targets = call(f"{watchdog}/api/v1/targets", token=os.environ.get("VLLM_WATCHDOG_API_TOKEN"))["targets"]
    workers = router.workers()
    known = workers | router.taken_out
    ready = {target["url"]: is_ready(watchdog, target["name"]) for target in targets if target["url"] in known}
    for url in known.keys() - ready.keys():
        say_once(f"No target of the watchdog has the URL {url}, so that worker is not followed.")
    for url, serves in ready.items():
        if serves and url in workers:
            router.taken_out.pop(url, None)
        elif serves:
            router.add(router.taken_out[url])
            print(f"Put {url} back", flush=True)
        elif url in workers and not can_be_put_back(workers[url]):
            say_once(f"{url} is not ready, and stays, since this router could not take it back.")
        # If no other is ready, the watchdog may be the one that is cut off. A role without workers serves nobody.
        elif url in workers and any(ready.get(u, True) and stands_in_for(w, workers[url]) for u, w in workers.items()):
            router.remove(url, workers[url])


def main():
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    router, watchdog = Router(sys.argv[1].rstrip("/")), sys.argv[2].rstrip("/")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        while True:
            try:
                follow(router, watchdog)
            except (OSError, ValueError, KeyError) as error:
                hint = "; set ROUTER_API_KEY or VLLM_WATCHDOG_API_TOKEN" if getattr(error, "code", 0) == 401 else ""
                print(f"Trying again after: {error}{hint}", file=sys.stderr, flush=True)
            time.sleep(EVERY)
    finally:
        for url in router.taken_out and router.taken_out.keys() - router.workers().keys():
            router.add(router.taken_out[url])


if __name__ == "__main__":
    main()
