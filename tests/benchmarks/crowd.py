"""Many busy engines in one cheap process, each on its own loopback address, serving a real 51 kB page.

GET /control/MODE/FIRST/LAST sets engines FIRST to LAST - 1 to busy, idle, frozen, silent or gone.
"""

import asyncio
import re
import sys
import time
from collections import Counter
from pathlib import Path

from vllm_watchdog.cli.serving import raise_file_limit

PAGE = (Path(__file__).parents[1] / "data/recordings/metrics-0.32.0.txt").read_bytes()
PAGE = re.sub(rb"(?m)^(vllm:num_requests_running\S+) .*$", rb"\1 4.0", PAGE)
MOVING = rb"generation_tokens_total|iteration_tokens_total_count|inter_token_latency_seconds_(?:count|sum)"
PARTS = re.sub(rb"(?m)^(vllm:(?:%s)\S+) .*$" % MOVING, rb"\1 @@", PAGE).split(b"@@")
IDLE_PARTS = [re.sub(rb"(?m)^(vllm:num_requests_running\S+) .*$", rb"\1 0.0", part) for part in PARTS]
WORDS = b"".join(b'data: {"choices":[{"delta":{"content":"%s"}}]}\n\n' % word for word in (b"a", b"b", b"c"))
COMPLETION = WORDS + b'data: {"choices":[{"delta":{"content":"d"},"finish_reason":"length"}]}\n\ndata: [DONE]\n\n'
BODIES = {b"/v1/models": b'{"data":[{"id":"smol"}]}', b"/health": b"", b"/version": b'{"version":"0.32.0"}'}
modes, answered = {}, Counter()


def address(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


class Engine(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.host, self.closing = transport, transport.get_extra_info("sockname")[0], None

    def data_received(self, data):
        if not data.startswith((b"GET", b"POST")):
            return
        if self.closing:
            self.closing.cancel()
        path, self.last = data.split(b" ", 2)[1], b"connection: close" in data.lower()
        mode, since = modes.get(self.host, ("busy", 0))
        if path.startswith(b"/control"):
            mode, first, last = path.decode().split("/")[2:]
            modes.update({address(number): (mode, time.time()) for number in range(int(first), int(last))})
            self.reply(b"")
        elif mode == "gone":
            self.transport.abort()
        elif mode == "silent" or (mode == "frozen" and data.startswith(b"POST")):
            pass
        elif path == b"/metrics":
            tokens = (time.time() if mode == "busy" else since) * 50 + answered[self.host]
            self.reply((b"%d" % tokens).join(IDLE_PARTS if mode == "idle" else PARTS))
        else:
            answered[self.host] += 4 * data.startswith(b"POST")
            self.reply(COMPLETION if data.startswith(b"POST") else BODIES.get(path))

    def reply(self, body):
        head = b"HTTP/1.1 %s\r\ncontent-type: text/plain; version=0.0.4\r\ncontent-length: %d\r\n%s\r\n"
        status, close = b"404 No" if body is None else b"200 OK", b"connection: close\r\n" * self.last
        self.transport.write(head % (status, len(body or b""), close) + (body or b""))
        self.closing = asyncio.get_running_loop().call_later(
            0 if self.last else 5, self.transport.close
        )  # as uvicorn does


async def serve(port, engines):
    hosts = [address(number) for number in range(engines)] + ["127.0.0.1"]
    await (await asyncio.get_running_loop().create_server(Engine, hosts, port)).serve_forever()


if __name__ == "__main__":
    raise_file_limit(0)
    asyncio.run(serve(int(sys.argv[1]), int(sys.argv[2])))
