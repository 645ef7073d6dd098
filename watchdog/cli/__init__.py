"""The command line. Each command is a module with `add_arguments` and `execute`, imported only when it is used."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..redact import scrub

USAGE_ERROR = 3
COMMANDS = {
    "run": "Watch vLLM servers, page on trouble, and serve the status page and metrics.",
    "check": "Give one verdict on a server. Exits 0 healthy; 2 degraded, hung or dead; 3 misconfigured; else 1.",
    "diagnose": "Read a vLLM log and say what went wrong. Exits as check does.",
    "replay": "Judge an incident's evidence again, as it was or with other settings.",
    "backtest": "List the pages that it would have sent, from the history in a Prometheus server.",
    "demo": "Watch simulated engines fail and recover.",
    "status": "Show what a running watchdog sees.",
    "report": "Show availability, incidents and time to recover.",
    "ack": "Acknowledge an incident, which stops its reminders.",
    "silence": "Hold back pages for a while, or list or end silences.",
    "drain": "Tell a running watchdog that a target is being shut down on purpose.",
    "relearn": "Make a running watchdog learn a target's usual speed anew.",
    "retire": "Tell a running watchdog that a group, such as a model, is gone on purpose.",
    "validate": "Check the settings, and name the file, line and mend for each mistake.",
    "test-alert": "Send a test alert, and its resolve, to every receiver.",
}
_MODULES = {"drain": "tell", "relearn": "tell", "retire": "tell", "test-alert": "test_alert"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Not argparse's 2, which would tell a script that the engine is down."""
        self.exit(USAGE_ERROR, f"{self.format_usage()}{self.prog}: {scrub(message)}\n")


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    parser = _Parser(prog="vllm-watchdog", description="Tells a hung or dead vLLM from a busy one.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, about in COMMANDS.items():
        command = commands.add_parser(name, help=about, description=about)
        if arguments[:1] == [name]:
            module = import_module(f".{_MODULES.get(name, name)}", __name__)
            command.set_defaults(command=name, execute=module.execute)
            module.add_arguments(command)
    args = parser.parse_args(arguments)
    if "execute" not in args:
        parser.print_help()
        return USAGE_ERROR

    from ..config import ConfigError

    try:
        return int(args.execute(args))
    except ConfigError as error:
        print(scrub(str(error)), file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
