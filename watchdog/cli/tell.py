"""vllm-watchdog drain, relearn and retire: each tells a running watchdog one thing about a target or a group."""

import argparse
from urllib.parse import quote

from ..redact import clean
from .client import Client, add_server_arguments

_DONE = {
    "drain": "is draining, until it restarts or for 15 min.",
    "relearn": "learns its usual speed anew, from the next two minutes.",
    "retire": "is retired. Remove any replicas that it still has within 15 min.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    if parser.get_default("command") == "retire":
        parser.add_argument("name", metavar="GROUP", help="as in its page, such as model=llama-2")
    else:
        parser.add_argument("name", nargs="?", default="", metavar="TARGET", help="optional with one target")
    add_server_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    subject = Client(args).call("POST", f"{args.command}/{quote(args.name, safe='')}")
    print(clean(subject["name"]), _DONE[args.command])
    return 0
