"""Finds the engines that a Prometheus server has scraped, and names them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from ..servers import Profile, profiles
from .prometheus import Prometheus, Refused, matcher

HOUR, DAY = 3600, 86400
MOST_ENGINES = 20_000
# Behind a collector or a federation, `instance` and `pod` are the collector's, and the engine's own are `exported_`.
_EXPORTED = ("exported_instance", "exported_namespace", "exported_pod")
_PLACE = ("cluster", "namespace", "pod")
IDENTITY = ("instance", *_PLACE, *_EXPORTED)
_DESCRIPTION = ("node", "role", "model_name", "server")
_KINDS = ("vllm", "sglang")


@dataclass(eq=False)
class Engine:
    profile: Profile
    prefix: str
    identity: dict[str, str]  # its job, and those of IDENTITY that it has
    name: str = ""
    labels: dict[str, str] = field(default_factory=dict)  # as its alerts would have them
    hours: dict[float, str] = field(default_factory=dict)  # the ends of those in which it has samples, and its model
    describes_others: bool = False  # as a router's gauges do

    @property
    def matchers(self) -> str:
        return ",".join(matcher(name, self.identity.get(name, "")) for name in ("job", *IDENTITY))

    @property
    def scrape_matchers(self) -> str:
        """Return the matchers for the series `up`, which lacks the labels that came from the metrics page."""
        own = (matcher(name, self.identity.get(name, "")) for name in ("job", "instance", *_EXPORTED))
        maybe = (matcher(name, any_of([self.identity.get(name, ""), ""]), "=~") for name in _PLACE)
        return ",".join([*own, *maybe])

    @property
    def shown(self) -> str:
        return self.labels.get("pod") or self.name

    def model_at(self, at: float) -> str:
        """While it loads, that is the model that it goes on to serve."""
        later = (hour for hour in self.hours if hour >= at)
        return self.hours[min(later, default=max(self.hours))]

    def interval(self, server: Prometheus) -> float:
        middle = sorted(self.hours)[len(self.hours) // 2]
        found = server.query(f"{_running(self.profile, self.prefix)}{{{self.matchers}}}[2h]", middle)
        gaps = [later[0] - earlier[0] for series in found for earlier, later in pairwise(series["values"])]
        return max(1.0, round(float(median(gaps)), 1)) if gaps else 60.0


def any_of(values: Iterable[str]) -> str:
    """A pattern for RE2, which refuses some of the escapes that Python's `re.escape` writes."""
    return "|".join("".join(f"\\{c}" if c in "\\.+*?()|[]{}^$" else c for c in value) for value in values)


def _running(profile: Profile, prefix: str) -> str:
    return prefix + profile.series["running"][0].partition(" ")[0]


def _dialects() -> list[tuple[Profile, str]]:
    readable = (profile for profile in profiles().values() if profile.kind in _KINDS)
    return [(profile, prefix) for profile in readable for prefix in profile.prefixes if prefix]


def find_engines(
    server: Prometheus, selector: Sequence[str], period: tuple[float, float], group_by: Sequence[str] = ()
) -> list[Engine]:
    """`group_by` are further labels to keep. Where two jobs scrape one engine, the one with more history counts."""
    kept = ",".join(dict.fromkeys(("job", *IDENTITY, *_DESCRIPTION, *group_by)))
    first, last = (int(at // HOUR) * HOUR + HOUR for at in period)
    engines: dict[tuple[str, ...], Engine] = {}
    for profile, prefix in _dialects():
        query = f"count by ({kept}) (count_over_time({_running(profile, prefix)}{{{','.join(selector)}}}[1h]))"
        for row in server.series(query, first, last, HOUR, at_once=DAY):
            labels = row["metric"]
            key = tuple(labels.get(name, "") for name in ("job", *IDENTITY))
            if key not in engines:
                engines[key] = Engine(profile, prefix, {n: labels[n] for n in ("job", *IDENTITY) if n in labels})
            _learn(engines[key], labels, [float(at) for at, _ in row["values"]])
            if len(engines) > MOST_ENGINES:
                raise Refused(f"there are over {MOST_ENGINES:,} engines; narrow --selector or --since")
    if not engines:
        raise Refused(_why_none(server, selector, period[1]))
    by_history = sorted(engines.items(), key=lambda pair: len(pair[1].hours))
    found = list({key[1:]: engine for key, engine in by_history}.values())
    _name(found)
    return found


def _learn(engine: Engine, labels: dict[str, str], hours: list[float]) -> None:
    engine.hours |= dict.fromkeys(hours, labels.get("model_name", ""))
    engine.describes_others |= "server" in labels
    own = labels | {name: labels[f"exported_{name}"] for name in _PLACE if f"exported_{name}" in labels}
    hidden = ("instance", "model_name", "server", *_EXPORTED)
    engine.labels |= {name: value for name, value in own.items() if name not in hidden}


def _name(engines: list[Engine]) -> None:
    """Name the engines by `instance`. Engines that share an instance at the same time get a suffix."""
    by_instance: defaultdict[str, list[Engine]] = defaultdict(list)
    for engine in engines:
        by_instance[engine.identity.get("instance") or engine.labels.get("pod", "vllm")].append(engine)
    for instance, sharing in by_instance.items():
        hours = [hour for engine in sharing for hour in engine.hours]
        # Two pods that follow each other have one hour in common.
        at_once = len(hours) - len(set(hours)) >= min(len(sharing), len(set(hours)))
        differing = [name for name in IDENTITY[::-1] if len({e.identity.get(name) for e in sharing}) > 1]
        telling = next(([n] for n in differing if len({e.identity.get(n) for e in sharing}) == len(sharing)), differing)
        for engine in sharing:
            suffix = [engine.identity[name] for name in telling if name in engine.identity] if at_once else []
            engine.name = "/".join([instance, *suffix])


def _why_none(server: Prometheus, selector: Sequence[str], until: float) -> str:
    queries = (f"count by (job) (count_over_time({_running(*dialect)}[1h]))" for dialect in _dialects())
    if selector and (jobs := server.query(" or ".join(queries), until)):
        names = ", ".join(repr(row["metric"].get("job", "")) for row in sorted(jobs, key=str)[:10])
        return f"no engine's series matches --selector; without it there are some, in the jobs {names}"
    return (
        f"{server.url} has no vllm:num_requests_running or sglang:num_running_reqs"
        f"{' that matches --selector' if selector else ''} in that period."
        " Check that it scrapes the engines and keeps that series, and that --since is within its retention"
    )
