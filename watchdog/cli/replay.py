"""vllm-watchdog replay"""

import argparse
import json
import sys
from pathlib import Path

from ..config import ConfigError, Thresholds, load
from ..incidents import Subject
from ..redact import clean
from ..replay import Damaged, play, read_bundle
from ..text import count, duration, utc
from . import options
from .terminal import say, show_incident


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="an incident's evidence, zipped or unpacked")
    parser.add_argument("-c", "--config", type=Path, metavar="FILE", help="settings to try in place of those recorded")
    options.add_json(parser)


def execute(args: argparse.Namespace) -> int:
    try:
        recorded = read_bundle(args.bundle)
    except Damaged as damage:
        raise ConfigError(clean(f"cannot replay {args.bundle}: {damage}", 1000)) from None
    settings = _settings(args.config, recorded.subject) if args.config else {}
    incidents = play(recorded, settings)
    for note in recorded.notes:
        print(note, file=sys.stderr)
    if args.json:
        print(json.dumps({"incidents": [incident.to_json() for incident in reversed(incidents)]}, indent=2))
        return 0
    for incident in incidents:
        show_incident(incident, timeline=True)
    end = recorded.observations[-1].at + recorded.epoch
    tried = ", with " + ", ".join(f"{name}: {value}" for name, value in settings.items()) if settings else ""
    say(f"{count(len(incidents), 'incident')} in the recording of {clean(recorded.subject.name)}{tried}.")
    say(
        f"The recording ends at {utc(end)}"
        + (f", {duration(end - incidents[-1].opened_at)} after the last alert." if incidents else ".")
    )
    return 0


def _settings(path: Path, subject: Subject) -> dict[str, float | bool | None]:
    """The thresholds that the file gives this target, by its name or URL, or else by being alone or by `defaults`."""
    config = load(path)
    same = [target for target in config.targets if subject.name == target.name or subject.url == target.url]
    chosen = next(iter(same), config.targets[0] if len(config.targets) == 1 else config.defaults)
    return {name: getattr(chosen, name) for name in Thresholds.model_fields if name in chosen.model_fields_set}
