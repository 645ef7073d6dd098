"""The image's health check: exits with 0 if the watchdog in this container answers /healthz, with or without TLS."""

import http.client
import os
import ssl
import sys
from contextlib import suppress

TIMEOUT = 4


def main() -> int:
    host, _, port = os.environ["VLLM_WATCHDOG_LISTEN"].rpartition(":")
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "::1"}.get(host, host.strip("[]"))
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # its certificate names no loopback address
    unchecked.check_hostname = False
    unchecked.verify_mode = ssl.CERT_NONE
    for connection in (
        http.client.HTTPConnection(host, int(port), timeout=TIMEOUT),
        http.client.HTTPSConnection(host, int(port), timeout=TIMEOUT, context=unchecked),
    ):
        with suppress(OSError, http.client.HTTPException):
            connection.request("GET", "/healthz")
            return int(connection.getresponse().status != 200)
    return 1


if __name__ == "__main__":
    sys.exit(main())
