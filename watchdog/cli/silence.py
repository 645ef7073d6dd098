"""vllm-watchdog silence"""

import argparse
import sys
from typing import Any
from urllib.parse import quote

from ..config import ConfigError
from ..incidents import matches
from ..redact import clean
from . import options
from .client import Client, add_by, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "match", nargs="*", metavar="TARGET|LABEL=VALUE", help="what to silence; * matches any text. With none, list"
    )
    parser.add_argument("--for", "--duration", dest="duration", metavar="TIME", help="default: 1h")
    parser.add_argument("--comment", default="", help="why")
    parser.add_argument("--end", metavar="ID", help="end a silence now")
    add_by(parser)
    add_server_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    if not (args.match or args.end) and (args.duration or args.comment):
        raise ConfigError("say what to silence: a target's name, a label such as model=qwen, or '*' for all targets")
    client = Client(args)
    if args.end:
        client.call("DELETE", f"silences/{quote(args.end, safe='')}")
        print("The silence has ended.")
    elif args.match:
        print(_describe(_add(client, args)))
    else:
        print("\n".join(map(_describe, client.call("GET", "silences")["silences"])) or "There are no silences.")
    return 0


def _add(client: Client, args: argparse.Namespace) -> Any:
    match = dict(word.split("=", 1) if "=" in word else ("target", word) for word in args.match)
    if len(match) < len(args.match):
        raise ConfigError("one silence takes one target and one value for each label; use * or make several")
    seconds = options.seconds("--for", args.duration or "1h")
    new = {"match": match, "duration": seconds, "comment": args.comment, "by": args.by}
    silence = client.call("POST", "silences", new)
    own = {name: value for name, value in match.items() if name not in ("severity", "alertname")}
    targets = client.call("GET", "targets")["targets"]
    known = [target["found_labels"] | target["labels"] | {"target": target["name"]} for target in targets]
    if not any(
        matches(own, labels) for labels in known + [g["labels"] for g in client.call("GET", "groups")["groups"]]
    ):
        print("No target or group matches it at present.", file=sys.stderr)
    return silence


def _describe(silence: Any) -> str:
    match = " ".join(f"{name}={value}" for name, value in silence["match"].items())
    by = f"  by {silence['created_by']}" if silence.get("created_by") else ""
    return clean(f"{silence['id']}  {match}  until {silence['ends_at'][:19]}Z{by}  {silence['comment']}", 1000)
