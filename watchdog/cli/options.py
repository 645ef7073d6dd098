"""Flags that several commands share."""

import argparse
import os
from pathlib import Path


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-c",
        "--config",
        type=Path,
        metavar="FILE",
        default=os.environ.get("VLLM_WATCHDOG_CONFIG") or None,
        help="YAML settings; default: $VLLM_WATCHDOG_CONFIG",
    )


def add_listen(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--listen", metavar="HOST:PORT", help="address of the page, API and metrics; default: 127.0.0.1:9188"
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def add_period(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", default="7d", metavar="TIME", help="so long ago, or a date in UTC; default: 7d")
    parser.add_argument("--until", default="now", metavar="TIME", help="the same; default: now")


def seconds(flag: str, text: str) -> float:
    from ..config.errors import ConfigError  # `run` sets its signal handlers before anything slow is imported
    from ..config.values import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise ConfigError(f"{flag}: {error}") from None
