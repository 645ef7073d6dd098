"""vllm-watchdog check"""

import argparse
import asyncio
import json
import logging

from ..clock import Clock
from ..config import Overrides, Target, load
from ..detection import State, reasons
from ..logs import Catalogue
from ..observations import Served
from ..probes import Connections
from ..target import Runner, TargetDetails
from . import options
from .terminal import marked, say

MENDS = {
    reasons.UNAUTHORIZED: "Give its key with --api-key-file, --api-key or VLLM_WATCHDOG_API_KEY.",
    reasons.UNKNOWN_MODEL: "Give one of those with --model, or leave it out to use the first.",
    reasons.UNREACHABLE: "Check the host and port, and that it has loaded: until then it refuses connections.",
    reasons.TLS: "Give its CA with --ca-file, or use http:// if it has no certificate.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", nargs="?", metavar="URL", help="default: http://127.0.0.1:8000")
    options.add_json(parser)
    parser.add_argument("--api-key", metavar="KEY", help="others can see it in ps; prefer VLLM_WATCHDOG_API_KEY")
    parser.add_argument("--api-key-file", metavar="FILE", help="a file that holds the key")
    parser.add_argument("--model", help="default: the first base model served")
    parser.add_argument("--ca-file", metavar="FILE", help="PEM file of a private CA")
    parser.add_argument(
        "--timeout", default="70s", metavar="TIME", help="give the verdict so far after this; default: 70s"
    )


def execute(args: argparse.Namespace) -> int:
    logging.getLogger("vllm_watchdog.target.runner").disabled = True
    values = {("defaults", name): getattr(args, name) for name in ("api_key", "api_key_file", "model", "ca_file")}
    target = load(None, Overrides([args.url] if args.url else [], dict(values.items()))).targets[0]
    timeout = options.seconds("--timeout", args.timeout)
    details = asyncio.run(examine(target, timeout, Connections(), Clock(), show=not args.json))
    verdict = details.verdict
    if args.json:
        print(json.dumps(details.to_json(), indent=2))
    else:
        for warning in details.warnings:
            say(warning)
        witnesses = ", ".join(details.witnesses) or "none"
        say(f"\nServer: {details.server or 'unknown'}. Witnesses: {witnesses}. {details.hint}")
        say(f"While the server has no users, `run` sends it up to {details.canaries_per_idle_day:,} completions a day.")
        say("\n", target.name, " is ", marked(verdict.state), f" ({verdict.reason}). {verdict.summary}")
        if verdict.meaning.remedy:
            say(f"Next: {MENDS.get(verdict.meaning, details.assessment.remedy)}")
    return verdict.meaning.exit_code


async def examine(
    target: Target, timeout: float, connections: Connections, clock: Clock, *, show: bool
) -> TargetDetails:
    runner = Runner(target, clock)
    runner.observe(Served(clock.now()))
    runner.start(connections, Catalogue.load)
    assert runner.sources.probes
    process = runner.sources.probes.process
    runner.sources.probes.sweep_at = started = clock.now()
    pulse = asyncio.create_task(clock.run())
    shown: set[tuple[str, str]] = set()
    try:
        while True:
            await asyncio.sleep(0.05)
            details = runner.details()
            lines = {(probe, said.text): said for probe, said in details.said.items()}
            for (probe, text), said in lines.items():
                if show and (probe, text) not in shown:
                    say(marked("ok" if said.ok else "failed", 7), f"{probe:<8}{said.seconds * 1000:6.0f} ms  {text}")
            if show and details.verdict.state is State.STALLED and ("", "") not in shown:
                say(marked("stalled", 8), f"{details.verdict.summary} Waiting to see whether it is only slow.")
                shown.add(("", ""))
            shown.update(lines)
            searching = details.assessment.answers and process and not process.inspector.searched
            if (
                details.assessment.settled and not (searching and clock.now() - started < 5)
            ) or clock.now() - started >= timeout:
                return details
    finally:
        runner.sources.stop()
        pulse.cancel()
        await asyncio.sleep(0)
        await connections.close()
