"""vllm-watchdog run"""

import argparse
import asyncio
import logging
import signal
import sys

from .. import __version__
from . import options

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("urls", nargs="*", metavar="URL", help="vLLM servers; default: http://127.0.0.1:8000")
    options.add_config(parser)
    options.add_listen(parser)
    parser.add_argument(
        "--state-dir",
        metavar="DIR",
        help="keep incidents, alerts and silences here, or off; default: under $XDG_STATE_HOME",
    )
    parser.add_argument("--log-file", metavar="PATH", help="vLLM's log, which gives alerts their cause")
    parser.add_argument("--log-format", choices=("text", "json"), help="of the watchdog's own log; default: text")
    parser.epilog = "Any setting can also be a variable, such as VLLM_WATCHDOG_API_KEY or VLLM_WATCHDOG_SLACK_URL."
    # Until the service has its own handlers. As a container's first process it would otherwise ignore SIGTERM.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)


def execute(args: argparse.Namespace) -> int:
    from ..config import ConfigError, Overrides
    from ..service.reloader import Reloader
    from ..target import Scale
    from ..text import count
    from .logging_setup import set_up_logging
    from .serving import prepare, serve

    set_up_logging(args.log_format or "text")
    values: dict[tuple[str | int, ...], object] = {
        (name,): getattr(args, name) for name in ("listen", "state_dir", "log_format")
    }
    reloader = Reloader(args.config, Overrides(args.urls, {**values, ("defaults", "log_file"): args.log_file}))
    while True:
        try:
            service, listener = prepare(reloader)
            break
        except ConfigError as error:
            if not reloader.leave_out(error):
                raise
    config = service.config
    watched = count(len(config.targets), "target") + " and what discovery finds" * bool(config.discovery)
    log.info("vllm-watchdog %s is watching %s. Status page: %s/", __version__, watched, config.base_url)
    log.info("The state directory is %s", config.state_dir or "off")
    if config.discovery or not Scale(len(config.targets)).small:
        import uvloop  # which saves a fleet CPU, and would only cost a sidecar memory

        uvloop.run(serve(service, listener))
    else:
        asyncio.run(serve(service, listener))
    return 0
