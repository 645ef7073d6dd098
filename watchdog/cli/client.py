"""Talks to a running watchdog."""

import argparse
import os
from typing import Any

import httpx

from ..config import ConfigError, load
from ..config.values import parse_listen, parse_url
from ..redact import clean
from . import options


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        default=os.environ.get("VLLM_WATCHDOG_SERVER"),
        help="the watchdog; default: $VLLM_WATCHDOG_SERVER, or where the settings say that it listens",
    )
    options.add_config(parser)
    parser.epilog = "The token comes from api_token in the settings, or from VLLM_WATCHDOG_API_TOKEN."


class Client:
    def __init__(self, args: argparse.Namespace) -> None:
        config = load(args.config)
        host, port = parse_listen(config.listen)
        local = f"127.0.0.1:{port}" if host in ("0.0.0.0", "::") else config.listen
        try:
            self._url = parse_url(args.server or local).rstrip("/")
        except ValueError as error:
            raise ConfigError(f"--server: {error}") from None
        headers = {"Authorization": f"Bearer {config.api_token}"} if config.api_token else {}
        self._http = httpx.Client(headers=headers, trust_env=False, timeout=30)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        try:
            reply = self._http.request(method, f"{self._url}/api/v1/{path}", json=body)
            answer = reply.json() if reply.content else {}
        except httpx.HTTPError as error:
            raise ConfigError(f"no watchdog answers at {self._url} ({error}); name it with --server") from None
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or answer.get("detail") == "Not Found":
            raise ConfigError(f"{self._url} is not a vllm-watchdog; name it with --server")
        if not reply.is_success:
            hint = " Give it in VLLM_WATCHDOG_API_TOKEN." if reply.status_code == 401 else ""
            raise ConfigError(clean(f"{answer.get('detail', reply.status_code)}{hint}"))
        return answer
