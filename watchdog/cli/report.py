"""vllm-watchdog report"""

import argparse
import json
from typing import Any
from urllib.parse import urlencode

from ..redact import clean
from ..text import duration, percent
from . import options
from .client import Client, add_server_arguments

HEADS = ("Service", "Replicas", "Outages", "Warnings", "Down", "To recover", "Not watched")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_period(parser)
    parser.add_argument("--by", default="", metavar="LABEL,…", help="default: all but pod and instance")
    options.add_json(parser)
    add_server_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    report = Client(args).call("GET", "report?" + urlencode({"since": args.since, "until": args.until, "by": args.by}))
    if args.json:
        print(json.dumps(report, indent=2))
        return 0
    tables = (
        [["", *HEADS], _row("All targets", report["total"])],
        [_row(f"{line['label']}={line['value']}", line) for line in report["labels"]],
        [_row(line["name"], line) for line in report["targets"]],
    )
    widths = [max(map(len, column)) for column in zip(*(row for table in tables for row in table), strict=True)]
    print(f"From {report['since'][:16]}Z to {report['until'][:16]}Z")
    for table in filter(None, tables):
        print()
        for name, *cells in table:
            print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    print("\nService: the share of watched time in which some replica served. Replicas: the same for each, averaged.")
    return 0


def _row(name: str, line: dict[str, Any]) -> list[str]:
    times = (line[key] for key in ("down_seconds", "mean_seconds_to_recover", "unwatched_seconds"))
    counts = (f"{line[key]:,}" for key in ("incidents", "warnings"))
    service = percent(line["service_availability"]) if "service_availability" in line else ""
    shares = (service, percent(line["availability"]))
    return [clean(name), *shares, *counts, *(duration(each) if each else "-" for each in times)]
