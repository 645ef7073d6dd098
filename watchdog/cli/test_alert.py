"""vllm-watchdog test-alert"""

import argparse
import asyncio
import time

from ..alerts import Kind, Notice, Poster, Undelivered, senders
from ..alerts.receivers import Sender
from ..config import Config, ConfigError, load, mistyped_variables
from ..incidents import Incident
from ..redact import clean
from . import options
from .logging_setup import set_up_logging
from .terminal import marked, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)
    parser.add_argument("--receiver", metavar="NAME", help="only this one")
    parser.add_argument(
        "--resolve-after",
        type=float,
        default=2,
        metavar="SECONDS",
        help="default: 2. Alertmanager passes it on only if this is above its group_wait",
    )


def execute(args: argparse.Namespace) -> int:
    set_up_logging()
    config = load(args.config)
    for problem in mistyped_variables(args.config):
        say(problem)
    if not any(args.receiver in (None, receiver.name) for receiver in config.receivers):
        names = ", ".join(receiver.name for receiver in config.receivers)
        raise ConfigError(f"no such receiver; there are {names}" if names else "there are no receivers; add one")
    return 0 if asyncio.run(_test_all(config, args.receiver, args.resolve_after)) else 1


async def _test_all(config: Config, only: str | None, pause: float) -> bool:
    poster = Poster()
    chosen = [s for each in config.receivers if only in (None, each.name) for s in senders(each, poster, time.time)]
    try:
        return all(await asyncio.gather(*(_test(sender, config.link_base, pause) for sender in chosen)))
    finally:
        await poster.close()


async def _test(sender: Sender, base_url: str, pause: float) -> bool:
    severity = min(sender.settings.severities)
    incident = Incident(
        "test-alert",
        None,
        {},
        severity,
        opened_at=time.time(),
        began_at=time.time(),
        state="hung",
        reason="no_progress",
        summary="This is a test of vllm-watchdog. No engine is in trouble.",
        remedy="Nothing.",
        outcome="The test is over.",
    )
    labels = incident.labels(severity)
    try:
        await sender.send([Notice.about(incident, Kind.FIRING, labels, time.time(), base_url)])
        await asyncio.sleep(pause)
        await sender.send([Notice.about(incident, Kind.RESOLVED, labels, time.time(), base_url)])
    except Undelivered as failure:
        say(marked("failed", 7), f"{sender.key}: {clean(str(failure))}")
        return False
    say(marked("ok", 7), f"{sender.key}: sent a {severity} alert and its resolve")
    return True
