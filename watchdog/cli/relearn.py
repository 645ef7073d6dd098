"""vllm-watchdog relearn"""

import argparse
from urllib.parse import quote

from ..redact import clean
from .client import Client, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", default="", metavar="TARGET", help="optional with one target")
    add_server_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    target = Client(args).call("POST", f"relearn/{quote(args.name, safe='')}")
    print(f"{clean(target['name'])} learns its usual speed anew, from the next two minutes.")
    return 0
