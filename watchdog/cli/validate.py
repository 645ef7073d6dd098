"""vllm-watchdog validate"""

import argparse
from itertools import combinations

from ..config import ConfigError, load, mistyped_variables
from ..config.discovery import Discovery
from ..logs import Catalogue
from ..text import count
from . import certificate, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config(parser)


def execute(args: argparse.Namespace) -> int:
    config = load(args.config)
    if mistyped := mistyped_variables(args.config):
        raise ConfigError("\n".join(mistyped))
    if config.causes:
        Catalogue.load(config.causes)
    if config.tls:
        certificate.load(config.tls)
    parts = {
        "target": len(config.targets),
        "discovery source": len(config.discovery),
        "receiver": len(config.receivers),
    }
    print(f"{args.config or 'The environment'} is valid: {', '.join(count(n, noun) for noun, n in parts.items())}.")
    named = [(target.name, target) for target in config.targets]
    for name, settings in [*named, *((f"{block.type} discovery", block.defaults) for block in config.discovery)]:
        if settings.unused_without_canaries:
            print(f"But for {name}, {settings.unused_without_canaries}")
    for (first, a), (second, b) in combinations(enumerate(config.discovery, 1), 2):
        if _where(a) == _where(b) and a != b:
            print(f"But discovery blocks {first} and {second} find the same targets, so the second is ignored.")
    return 0


def _where(block: Discovery) -> dict[str, object]:
    fields = {"type", "path", "name", "selector", "namespace", "api_server"}
    # A pod is named without its port, and an address with it.
    return block.model_dump(include=fields if block.type == "kubernetes" else fields | {"port"})
