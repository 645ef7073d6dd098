"""`diagnose FILE|-`: says what a log shows."""

import argparse
import io
import json
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from . import USAGE_ERROR
from .terminal import progress_bar, show_report

if TYPE_CHECKING:
    from ..diagnosis import Report

WORTH_A_PROGRESS_BAR = 10_000_000  # bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE|-", help="a server's log, plain or compressed; - reads standard input")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--causes",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="your own causes, tried before the built-in ones; may be repeated",
    )


def execute(args: argparse.Namespace) -> int:
    from ..config import ConfigError
    from ..detection import State
    from ..diagnosis import Report, Unreadable
    from ..redact import clean

    try:
        report = _read(args.file, args.causes)
    except (ConfigError, OSError, Unreadable) as error:
        why = error.strerror or error if isinstance(error, OSError) else error
        problem = str(error) if isinstance(error, ConfigError) else clean(f"cannot read {args.file}: {why}", 1000)
        print(problem, file=sys.stderr)
        if not args.json:
            return USAGE_ERROR
        report = Report(State.MISCONFIGURED, "unreadable", problem)
    if args.json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        show_report(report)
    return report.state.exit_code


def _read(name: str, causes: list[Path]) -> "Report":
    from ..diagnosis import diagnose
    from ..logs import Catalogue

    catalogue, piped = Catalogue.load(causes), name == "-"
    with nullcontext(sys.stdin.buffer) if piped else Path(name).open("rb") as stream:
        if stream.isatty():
            print("Paste the log, then press Ctrl-D.", file=sys.stderr)
            return diagnose(io.BytesIO(stream.read()), catalogue)
        age = time.time() - Path(name).stat().st_mtime if Path(name).is_file() else None
        size = 0 if piped else Path(name).stat().st_size
        if size < WORTH_A_PROGRESS_BAR:
            return diagnose(stream, catalogue, age=age)
        with progress_bar("Reading") as advance:
            return diagnose(stream, catalogue, lambda read: advance(read, size), age)
