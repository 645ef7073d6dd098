"""vllm-watchdog retire"""

import argparse
from urllib.parse import quote

from ..redact import clean
from .client import Client, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="GROUP", help="as in its page, such as model=llama-2")
    add_server_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    group = Client(args).call("POST", f"retire/{quote(args.name, safe='')}")
    print(f"{clean(group['name'])} is retired. Remove any replicas that it still has within 15 min.")
    return 0
