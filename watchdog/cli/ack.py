"""vllm-watchdog ack"""

import argparse
from urllib.parse import quote

from ..redact import clean
from .client import Client, add_by, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the incident's id, or its link")
    parser.add_argument("--note", "--comment", default="", help="what is known")
    add_by(parser)
    add_server_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    key = quote(args.id.strip().rstrip("/").rpartition("/")[2], safe="")
    incident = Client(args).call("POST", f"incidents/{key}/ack", {"note": args.note, "by": args.by})
    print(f"Acknowledged: {clean(incident['target'])} is {incident['state']}. No more reminders are sent.")
    return 0
