"""What differs between kinds of server. Each has one file in `data`, with the fields of `Profile`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Literal

import yaml

from ..observations import COUNTER

NEWEST = (999_999,)


class Quirk(StrEnum):
    """What only some versions of vLLM do. vllm.yaml has the range of each."""

    HEALTH_GENERATE = "health_generate"
    SILENT_STEPS = "silent_steps"
    UNCOUNTED_REFUSALS = "uncounted_refusals"


@dataclass(frozen=True)
class Counter:
    """A server's own count of something that goes wrong. A name means the same in every profile."""

    series: Sequence[str]  # as in `Profile.series`
    reason: str  # kv_transfer_failing, corrupt_output or speculation_failing
    words: str  # with the share, such as "{share} of requests had NaN in their logits"
    of: Sequence[str] = ()  # the series of which it is a share. Default: the requests
    is_a_share: bool = False  # the series is a gauge of that share
    is_good: bool = False  # the fault is that its share falls
    is_usual: bool = False  # some are to be expected, so its share is held against the engine's own past
    fails_requests: bool = False  # each is a user's request that has failed


@dataclass(frozen=True, eq=False)
class Profile:
    title: str
    kind: str  # as in the `server` setting. Several profiles may share one, and inherit from the file of its name

    # How it is recognised.
    owners: Sequence[str] = ()  # `owned_by` in /v1/models; `=id` stands for the model's own id
    signs: Mapping[str, str] = field(default_factory=dict)  # a route, and a pattern that only its reply has
    page_sign: str = ""  # text that only its metrics page has
    poses_as_engine: bool = False  # a gateway that passes /v1/models on, so that `owned_by` names the engine

    # How its progress is read.
    page: str = "/metrics"  # empty where there is none that may be read
    presence: str = ""  # a route that it answers by itself, which is asked in place of a page
    reader: Literal["", "slots", "loaded"] = ""  # llama.cpp's slots, or Ollama's list of loaded models
    prefixes: Sequence[str] = ()
    # For each field of a reading, the series that give it, as `name` or `name label=value|value`. The first that the
    # page has is used, and its parts are added up. `a + b` adds up those of several series that the page has.
    series: Mapping[str, Sequence[str]] = field(default_factory=dict)
    counters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # by name, the fields of a `Counter`
    ranks: Sequence[str] = ()  # the labels that tell ranks apart
    role_label: str = ""  # the label that says `prefill` or `decode` on a worker that does only that
    counts_responses: bool = False  # its page has http_requests_total
    without_metrics: str = "The server's queue cannot be seen, so a hang is a warning first, and pages much later."
    hides_queue: bool = True  # without metrics, a canary that waits for a minute may only be in a long queue
    role_stale_for: float = 0  # a prefill or decode worker that has gone idle shows its last requests for so long
    unit: str = "tokens"  # of generation_tokens
    lag: float = 0  # by which its page may be behind
    prefill: Literal["seen", "unseen", "blocks"] = "seen"  # the last: its page waits for the step, which may be minutes

    # What else it may be asked.
    health: Literal["", "at_start", "in_doubt"] = ""  # when /health is asked
    loading: str = "(?i)loading model"  # in a 503. Any other on /health means a dead engine
    routes: Sequence[str] = ()  # of version, is_paused, is_sleeping, fault_tolerance, ready and server_info
    quirks: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the first version with each, and the first past
    processes: bool = False  # its processes can be found and read from beside it
    python: bool = False  # py-spy can take their stacks
    destinations: str = ""  # the route on which a gateway says where it sends requests

    # Its canaries.
    passive: str = ""  # why none is safe
    leave_idle: float = 0  # between canaries, in place of the default of `canary_idle_interval`
    busy: str = "(?i)busy|overloaded|queue is full|at capacity|no slot"  # in a failed canary's error
    model: str = ""  # to ask for, in place of the one listed
    extras: bool = False  # it takes ignore_eos and skip_special_tokens
    canary_body: Mapping[str, Any] = field(default_factory=dict)  # more fields for each
    punishes_trials: bool = False  # a request of the wrong kind makes it shut users out, so routes are not tried

    @cached_property
    def all_series(self) -> Mapping[str, Sequence[str]]:
        """Return the series of the fields and of the counters, by their key in a row for `Reading.of`."""
        counted = {COUNTER + name: each["series"] for name, each in self.counters.items()}
        wholes = {COUNTER + whole_of(name): each["of"] for name, each in self.counters.items() if "of" in each}
        return {**self.series, **counted, **wholes}

    @property
    def is_gateway(self) -> bool:
        return self.kind == "gateway"


@cache
def profiles() -> dict[str, Profile]:
    paths = sorted((Path(__file__).parent / "data").iterdir())
    files = {path.stem: yaml.safe_load(path.read_bytes()) for path in paths}
    return {name: Profile(**{"kind": name} | files.get(own.get("kind"), {}) | own) for name, own in files.items()}


@cache
def counters() -> dict[str, Counter]:
    return {name: Counter(**each) for profile in profiles().values() for name, each in profile.counters.items()}


def whole_of(counter: str) -> str:
    return f"{counter}_of"


@lru_cache(maxsize=64)
def quirks_of(version: str) -> frozenset[Quirk]:
    number = _parse(version)
    ranges = profiles()["vllm"].quirks
    return frozenset(Quirk(name) for name, limits in ranges.items() if number and _within(number, *limits))


def _parse(version: str) -> tuple[int, ...]:
    """Parse a version; other text gives (). A build from source calls itself 0.0 or 0.1, and counts as newest."""
    found = re.match(r"v?(\d{1,4}(?:\.\d{1,4}){1,2})", version)
    number = tuple(map(int, found[1].split("."))) if found else ()
    return NEWEST if () < number < (0, 2) else number


def _within(number: tuple[int, ...], first: str, past: str = "") -> bool:
    return _parse(first) <= number and (not past or number < _parse(past))
