"""vllm-watchdog backtest"""

import argparse
import json
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

from ..backtest import Cluster, Engine, Outcome, Prometheus, Refused, Trial, find_engines, samples, sum_up
from ..backtest.prometheus import parse_selector
from ..config import Config, ConfigError, Overrides, load
from ..config.values import parse_period
from ..detection import Severity
from ..incidents import Subject
from ..redact import clean
from ..text import count, utc
from . import options
from .terminal import progress_bar, say, show_incident

AT_ONCE = 2
LONGEST_DAYS = 400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prometheus", required=True, metavar="URL", help="with any path prefix, user and password")
    options.add_period(parser)
    parser.add_argument("--selector", default="", metavar="S", help="such as namespace=prod,model_name=~qwen.*")
    parser.add_argument("-c", "--config", type=Path, metavar="FILE", help="settings to try")
    parser.add_argument("--token", default=os.environ.get("PROMETHEUS_TOKEN"), help="default: $PROMETHEUS_TOKEN")
    parser.add_argument("--token-file", metavar="FILE", help="a file that holds the bearer token")
    parser.add_argument("--header", action="append", default=[], metavar="NAME=VALUE", help="such as X-Scope-OrgID=a")
    parser.add_argument("--ca-file", metavar="FILE", help="PEM file of a private CA")
    options.add_json(parser)


def execute(args: argparse.Namespace) -> int:
    config = load(args.config) if args.config else Config()
    cluster = Cluster()
    try:
        period = _period(args)
        server = _server(args)
        with progress_bar("Reading") as advance:
            group_by = [label for rule in config.groups for label in rule.by]
            engines = find_engines(server, parse_selector(args.selector), period, group_by)
            cluster.read(server, engines, period)
            trials = _try_all(server, engines, config, period, advance)
    except (Refused, ValueError) as error:
        raise ConfigError(clean(str(error), 1000)) from None
    outcome = sum_up({engine: trial for engine, trial in trials.items() if trial.last_at > period[0]}, cluster, config)
    outcome.notes += sorted(server.warnings)
    if not outcome.engines and not outcome.skipped:
        raise ConfigError(f"{server.url} has no samples of an engine within that period")
    if args.json:
        print(json.dumps(_to_json(outcome), indent=2))
    else:
        _show(outcome, has_groups=bool(config.groups))
    return 0


def _period(args: argparse.Namespace) -> tuple[float, float]:
    now = time.time()
    since, until = parse_period(args.since, args.until, now)
    until = min(until, now)
    if not 0 < until - since <= LONGEST_DAYS * 86400:
        raise ValueError(f"--since must be before --until, by at most {LONGEST_DAYS} days")
    return since, until


def _to_json(outcome: Outcome) -> dict[str, object]:
    return {
        "incidents": [incident.to_json() for incident in reversed(outcome.incidents)],
        "engines": outcome.engines,
        "pages": outcome.pages,
        "pages_per_week": outcome.weekly(outcome.pages),
        "pages_per_week_with_groups": outcome.weekly(outcome.pages_with_groups),
        "pages_per_week_without_groups": outcome.weekly(outcome.pages_without_groups),
        "skipped": [{"target": name, "reason": why} for name, why in outcome.skipped.items()],
        "notes": outcome.notes,
    }


def _show(outcome: Outcome, *, has_groups: bool) -> None:
    for incident in outcome.incidents:
        show_incident(incident)
    for name, why in outcome.skipped.items():
        say(clean(f"Skipped {name}: {why}.", 1000))
    if not outcome.engines:
        say("No source is left to judge.")
        return
    warnings = sum(incident.alert_severity == Severity.WARNING for incident in outcome.incidents)
    say(f"{count(outcome.engines, 'engine')}, from {utc(outcome.since)} to {utc(outcome.until)}.")
    weekly = outcome.weekly(outcome.pages)
    say(f"{count(outcome.pages, 'page')}, or {weekly:g} a week, and {count(warnings, 'warning')}.")
    say(
        f"Pages a week: {outcome.weekly(outcome.pages_without_groups):g} without groups,"
        f" {outcome.weekly(outcome.pages_with_groups):g} with {'your groups' if has_groups else 'groups by model'}."
    )
    if reasons := Counter(incident.reason for incident in outcome.incidents).most_common():
        say(", ".join(f"{number} {reason}" for reason, number in reasons))
    print("", *outcome.notes, sep="\n")


def _server(args: argparse.Namespace) -> Prometheus:
    """Return the Prometheus server to ask. Its address and secrets are checked as a target's are."""
    headers = {
        name.strip(): "".join(rest) for name, *rest in (re.split("[=:]", each, maxsplit=1) for each in args.header)
    }
    given = {"api_key": args.token, "api_key_file": args.token_file, "ca_file": args.ca_file, "headers": headers}
    url = args.prometheus.partition("?")[0].partition("#")[0]
    target = load(None, Overrides([url], {("defaults", name): value for name, value in given.items()}), {}).targets[0]
    bearer = {"Authorization": f"Bearer {target.api_key}"} if target.api_key else {}
    return Prometheus(target.url or "", bearer | target.headers, target.ca_file)


def _try_all(
    server: Prometheus,
    engines: list[Engine],
    config: Config,
    period: tuple[float, float],
    advance: Callable[[float, float], None],
) -> dict[Engine, Trial]:
    over = Event()
    since, until = period

    def try_one(engine: Engine) -> Trial:
        interval = engine.interval(server)
        own = next((t for t in config.targets if engine.name in (t.name, (t.url or "").partition("://")[2])), None)
        engine.labels |= (own or config.defaults).labels
        url = f"http://{engine.identity.get('exported_instance') or engine.identity.get('instance', engine.name)}"
        trial = Trial(Subject(engine.name, url, engine.labels), own or config.defaults, interval)

        def pages() -> Iterator[samples.Page]:
            done = since
            for page in samples.pages(server, engine, since, until, interval):
                if over.is_set():
                    return
                yield page
                advance(page.times[-1] - done, len(engines) * (until - since))
                done = page.times[-1]
            advance(until - done, len(engines) * (until - since))

        trial.run(pages(), until)
        return trial

    with ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            return dict(zip(engines, pool.map(try_one, engines), strict=True))
        finally:
            over.set()
