"""What differs between kinds of server. Each has one file in `data`, with the fields of `Profile`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

import yaml


@dataclass(frozen=True, eq=False)
class Profile:
    title: str
    kind: str  # as in the `server` setting. Several profiles may share one, whose own file has its name
    owners: Sequence[str] = ()  # `owned_by` in /v1/models; `=id` stands for the model's own id
    greeting: str = ""  # what / answers
    page: str = "/metrics"  # empty where there is none that may be read
    reader: Literal["", "slots", "loaded"] = ""  # llama.cpp's slots, or Ollama's list of loaded models
    prefixes: Sequence[str] = ()
    # For each field of a reading, the series that give it, as `name` or `name label=value|value`. The first that the
    # page has is used, and its parts are added up.
    series: Mapping[str, Sequence[str]] = field(default_factory=dict)
    ranks: Sequence[str] = ()  # the labels that tell ranks apart
    without_metrics: str = "Its queue cannot be seen, so a hang is a warning first, and pages much later."
    unit: str = "tokens"  # of generation_tokens
    lag: float = 0  # by which its page may be behind
    prefill: Literal["seen", "unseen", "blocks"] = "seen"  # the last: its page waits for the step, which may be minutes
    leave_idle: float = 0  # so long between canaries, lest they keep its model loaded
    health: Literal["", "at_start", "in_doubt"] = ""  # when /health is asked
    loading: str = "(?i)loading model"  # in a 503. Any other on /health means a dead engine
    busy: str = "(?i)busy|overloaded|queue is full|at capacity|no slot"  # in a failed canary's error
    routes: Sequence[str] = ()  # others that may be asked, of version, is_paused and is_sleeping
    model: str = ""  # for the canary, in place of the one listed
    extras: bool = False  # it takes ignore_eos and skip_special_tokens

    @property
    def is_vllm(self) -> bool:
        return self.kind == "vllm"


@cache
def profiles() -> dict[str, Profile]:
    files = {
        path.stem: yaml.safe_load(path.read_bytes()) for path in sorted((Path(__file__).parent / "data").iterdir())
    }
    return {name: Profile(**{"kind": name} | files.get(own.get("kind"), {}) | own) for name, own in files.items()}
