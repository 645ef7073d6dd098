#!/usr/bin/env python3
"""Takes an engine out of sglang-router or vllm-router while the watchdog says that it is not ready, and puts it back.

    follow_ready.py http://router:30000 http://watchdog:9188

A hung engine passes the router's own health check. It needs only Python. Each engine's `url` in the watchdog must be
the one that the router has for it. With `protect_reads`, set VLLM_WATCHDOG_API_TOKEN.
"""

import json
import os
import sys
import time
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

EVERY = 1


def call(url, method="GET", body=None, token=None):
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    with urlopen(Request(url, body and json.dumps(body).encode(), headers, method=method), timeout=10) as reply:
        return reply.read()


def is_ready(watchdog, name):
    try:
        call(f"{watchdog}/ready/{quote(name, safe='')}")
    except HTTPError as error:
        if error.code != 503:
            raise
        return False
    return True


def follow(router, watchdog, taken_out):
    targets = json.loads(call(f"{watchdog}/api/v1/targets", token=os.environ.get("VLLM_WATCHDOG_API_TOKEN")))["targets"]
    workers = {
        worker["url"]: worker.get("id", worker["url"]) for worker in json.loads(call(f"{router}/workers"))["workers"]
    }
    ready = {t["url"]: is_ready(watchdog, t["name"]) for t in targets if t["url"] in workers.keys() | taken_out}
    # If none is ready, the watchdog may be the one that is cut off. A router without workers serves nobody.
    any_stays = any(ready.get(url, True) for url in workers)
    for url, serves in ready.items():
        if serves and url not in workers:
            call(f"{router}/workers", "POST", {"url": url})
            taken_out.discard(url)
            print(f"Put {url} back", flush=True)
        elif not serves and url in workers and any_stays:
            call(f"{router}/workers/{quote(workers[url], safe='')}", "DELETE")
            taken_out.add(url)
            print(f"Took {url} out", flush=True)


def main():
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    router, watchdog = (url.rstrip("/") for url in sys.argv[1:])
    taken_out = set()
    while True:
        try:
            follow(router, watchdog, taken_out)
        except (OSError, ValueError, KeyError) as error:
            print(f"Trying again after: {error}", file=sys.stderr, flush=True)
        time.sleep(EVERY)


if __name__ == "__main__":
    main()
