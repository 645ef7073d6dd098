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

from ..backtest import Engine, Prometheus, Refused, Trial, find_engines, samples
from ..backtest.prometheus import parse_selector
from ..config import Config, ConfigError, Overrides, load
from ..config.values import parse_moment
from ..incidents import Incident, Subject
from ..redact import clean
from ..text import count, duration, utc
from . import options
from .terminal import progress_bar, say, show_incident

AT_ONCE = 2
LONGEST_DAYS = 400
LIMITS = (
    "Without canaries it cannot see a hang that began while idle, bad output or wrong answers. A pause, a long compile,"
    " and stale gauges on vLLM 0.9.1 to 0.10.1 can look like a hang. Groups and silences are not applied."
)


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
    config, now = load(args.config) if args.config else Config(), time.time()
    try:
        since, until = parse_moment(args.since, now), min(now, parse_moment(args.until, now))
        if not 0 < until - since <= LONGEST_DAYS * 86400:
            raise ValueError(f"--since must be before --until, by at most {LONGEST_DAYS} days")
        server = _server(args)
        with progress_bar("Reading", None) as advance:
            engines = find_engines(server, parse_selector(args.selector), since, until)
            results = _try_all(server, engines, config, (since, until), advance)
    except (Refused, ValueError) as error:
        raise ConfigError(clean(str(error), 1000)) from None
    trials = [trial for trial, _ in results if trial.last_at > since]
    if not trials:
        raise ConfigError(f"{server.url} has no samples of vLLM within that period")
    incidents = sorted((incident for _, found in results for incident in found), key=lambda i: i.opened_at)
    first, last = min(trial.first_at for trial in trials), max(trial.last_at for trial in trials)
    pages = sum(incident.is_outage for incident in incidents)
    weekly, notes = round(pages * 7 * 86400 / max(60, last - first), 1), [*_notes(trials), *sorted(server.warnings)]
    if args.json:
        report = {"engines": len(trials), "pages": pages, "pages_per_week": weekly, "notes": notes}
        print(json.dumps({"incidents": [incident.to_json() for incident in reversed(incidents)]} | report, indent=2))
        return 0
    for incident in incidents:
        show_incident(incident)
    reasons = Counter(incident.reason for incident in incidents).most_common()
    say(f"{count(len(trials), 'engine')}, from {utc(first)} to {utc(last)}.")
    say(f"{count(pages, 'page')}, or {weekly:g} a week, and {count(len(incidents) - pages, 'warning')}.")
    if reasons:
        say(", ".join(f"{number} {reason}" for reason, number in reasons))
    print("", *notes, sep="\n")
    return 0


def _server(args: argparse.Namespace) -> Prometheus:
    """Its address and secrets are checked as a target's are."""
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
) -> list[tuple[Trial, list[Incident]]]:
    over, (since, until) = Event(), period

    def try_one(engine: Engine) -> tuple[Trial, list[Incident]]:
        name, interval = engine.labels.get("instance") or engine.labels.get("pod", "vllm"), engine.interval(server)
        own = (target for target in config.targets if name in (target.name, (target.url or "").partition("://")[2]))
        labels = {key: value for key, value in engine.labels.items() if key != "instance"}
        trial = Trial(Subject(name, f"http://{name}", labels), next(own, config.defaults), interval)

        def pages() -> Iterator[samples.Page]:
            done = since
            for page in samples.pages(server, engine, since, until, interval):
                if over.is_set():
                    return
                yield page
                advance(page.times[-1] - done, len(engines) * (until - since))
                done = page.times[-1]
            advance(until - done, len(engines) * (until - since))

        return trial, trial.run(pages(), until)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            return list(pool.map(try_one, engines))
        finally:
            over.set()


def _notes(trials: list[Trial]) -> Iterator[str]:
    rarest = max((trial.limits for trial in trials), key=lambda limits: limits.interval)
    yield (
        f"Scrapes are up to {duration(rarest.interval)} apart, so a hang counts from {duration(rarest.hung_after)}, and"
        f" shorter trouble is missed{', as are slowness and errors' * (rarest.interval > 90)}."
    )
    if unseen := sum(trial.unseen for trial in trials):
        yield f"Gaps in the data add up to {duration(unseen)} over all engines. They count as neither up nor down."
    if removed := sum(trial.removed for trial in trials):
        yield f"Not counted: {count(removed, 'engine')} that went down within 5 min of being removed from Prometheus."
    yield LIMITS
