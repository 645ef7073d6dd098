"""Talks to a running watchdog."""

import argparse
import os
import ssl
from typing import Any

import httpx

from ..config import Config, ConfigError, load
from ..config.values import parse_listen, parse_url
from ..redact import clean
from ..tls import client_context
from . import options


def add_server_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--server",
        metavar="URL",
        default=os.environ.get("VLLM_WATCHDOG_API_URL") or None,
        help="the watchdog; default: $VLLM_WATCHDOG_API_URL, or where the settings say that it listens",
    )
    parser.add_argument(
        "--ca-file",
        metavar="FILE",
        help="PEM file of the CA that signed the watchdog's certificate",
    )
    options.add_config(parser)
    parser.epilog = "The token comes from api_token in the settings, or from VLLM_WATCHDOG_API_TOKEN."


def add_by(parser: argparse.ArgumentParser) -> None:
    login = os.environ.get("SUDO_USER") or os.environ.get("USER", "")
    parser.add_argument("--by", default=login, metavar="NAME", help="for the record; default: your login name")


def _trust(config: Config, ca_file: str | None, *, local: bool) -> ssl.SSLContext:
    """Return whom to trust. A local watchdog is known by its own certificate, which names no loopback address."""
    own = config.tls.cert_file if config.tls and os.access(config.tls.cert_file, os.R_OK) else None
    try:
        context = client_context(ca_file or own, with_public_cas=not (ca_file or local))
    except ValueError as error:
        raise ConfigError(str(error)) from None
    context.check_hostname = not local
    return context


class Client:
    def __init__(self, args: argparse.Namespace) -> None:
        config = load(args.config)
        host, port = parse_listen(config.listen)
        local = f"127.0.0.1:{port}" if host in ("0.0.0.0", "::") else config.listen
        try:
            self._url = parse_url(args.server or local, config.scheme).rstrip("/")
        except ValueError as error:
            raise ConfigError(f"--server: {error}") from None
        headers = {"Authorization": f"Bearer {config.api_token}"} if config.api_token else {}
        trust = _trust(config, args.ca_file, local=not args.server)
        self._http = httpx.Client(headers=headers, verify=trust, trust_env=False, timeout=30)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        try:
            reply = self._http.request(method, f"{self._url}/api/v1/{path}", json=body)
            answer = reply.json() if reply.content else {}
        except httpx.HTTPError as error:
            if "CERTIFICATE" in str(error):
                raise ConfigError(f"{self._url} is not trusted ({error}); give its CA with --ca-file") from None
            hint = "name it with --server, and with https:// if it has tls"
            raise ConfigError(f"no watchdog answers at {self._url} ({error}); {hint}") from None
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or answer.get("detail") == "Not Found":
            raise ConfigError(f"{self._url} is not a vllm-watchdog; name it with --server")
        if not reply.is_success:
            hint = " Give it in VLLM_WATCHDOG_API_TOKEN." if reply.status_code == 401 else ""
            raise ConfigError(clean(f"{answer.get('detail', reply.status_code)}{hint}"))
        return answer
