"""A webhook receiver: receiver.py HOST PORT FILE.

Each alert becomes a line of JSON, with `at` and the `path` that it came to.
It answers 503 to /NAME for as long as there is a file refuse-NAME beside FILE.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

host, port, file = sys.argv[1:]


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        refused = Path(file).with_name("refuse" + self.path.replace("/", "-")).exists()
        for alert in () if refused else body.get("alerts", ()):
            line = {"at": time.time(), "path": self.path, "reason": body.get("notification_reason"), **alert}
            alerts.write(json.dumps(line) + "\n")
        self.send_response(503 if refused else 200)
        self.end_headers()


with Path(file).open("a", buffering=1) as alerts:
    ThreadingHTTPServer((host, int(port)), Receiver).serve_forever()
