"""Our own /metrics.

prometheus-client renders the series about the watchdog. Those about targets are written directly and in slices:
for 1,000 targets the library takes 20 times as long, all of it in one piece.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from .. import __version__
from ..detection import Rank, State
from ..fleet import Standing
from ..observations import Reading
from ..redact import scrub
from ..service import Service
from ..target import Runner

PREFIX = "vllm_watchdog_"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
SLICE = 250
Samples = Iterable[tuple[tuple[str, ...], float]]


class TargetFamily(NamedTuple):
    name: str
    labels: tuple[str, ...]  # after `target`; their values are ours and need no escaping
    help: str
    samples: Callable[[Runner, Service], Samples]


class OwnFamily(NamedTuple):
    name: str
    labels: tuple[str, ...]
    help: str
    samples: Callable[[Service], Samples]


def _ranks(value: Callable[[Rank], float | None]) -> Callable[[Runner, Service], Samples]:
    return lambda r, _: [((rank.name,), n) for rank in r.snapshot.assessment.ranks if (n := value(rank)) is not None]


def _readings(value: Callable[[Reading], float | None]) -> Callable[[Runner, Service], Samples]:
    return _ranks(lambda rank: value(rank.reading) if rank.reading else None)


def _open(runner: Runner, service: Service) -> Samples:
    incident = service.book.open.get(runner.target.name)
    return [((level,), bool(incident and incident.alert_severity == level)) for level in ("warning", "critical")]


def _durations(runner: Runner, _: Service) -> Samples:
    probes = runner.sources.probes
    return [((probe,), said.seconds) for probe, said in probes.prober.client.said.items()] if probes else []


INFO = ("target_info", ("target", "model", "node", "…"), "Always 1. It has the target's own labels too.")
_STATES = {shown: [((state.value,), state is shown) for state in State] for shown in State}
TARGET_FAMILIES = (
    TargetFamily(
        "state",
        ("state",),
        "1 for the target's state, 0 for the others.",
        lambda r, _: _STATES[r.snapshot.verdict.state],
    ),
    TargetFamily(
        "reason_info",
        ("reason",),
        "1 for the reason behind the state.",
        lambda r, _: [((r.snapshot.verdict.reason,), 1)],
    ),
    TargetFamily(
        "no_progress_seconds",
        ("engine",),
        "Time since the last progress, while work is pending.",
        _ranks(lambda r: r.quiet),
    ),
    TargetFamily("requests_running", ("engine",), "Requests running, as last read.", _readings(lambda r: r.running)),
    TargetFamily("requests_waiting", ("engine",), "Requests waiting, as last read.", _readings(lambda r: r.waiting)),
    TargetFamily(
        "kv_cache_usage_ratio", ("engine",), "KV cache in use, as last read.", _readings(lambda r: r.kv_usage)
    ),
    TargetFamily(
        "tokens_per_second",
        ("engine",),
        "Tokens generated between the last two reads.",
        _ranks(lambda rank: rank.tokens_per_second if rank.reading else None),
    ),
    TargetFamily(
        "token_seconds",
        ("engine",),
        "Time for one token of a request, over the last ten seconds that had any.",
        _ranks(lambda r: r.token_seconds),
    ),
    TargetFamily(
        "usual_token_seconds",
        ("engine",),
        "The usual time for a token at this load. Absent while it is being learned.",
        _ranks(lambda r: r.usual_token_seconds),
    ),
    TargetFamily(
        "slowdown_ratio",
        ("engine",),
        "The time of the last minute's work over the usual time. Absent while this load is being learned.",
        _ranks(lambda r: r.slowdown),
    ),
    TargetFamily(
        "load_ratio",
        ("engine",),
        "The work that arrives over what the engine can serve. Absent while this load is being learned.",
        _ranks(lambda r: r.load),
    ),
    TargetFamily(
        "preemptions_per_second",
        ("engine",),
        "Requests thrown out of the KV cache.",
        _ranks(lambda r: r.preemptions_per_second),
    ),
    TargetFamily(
        "wrong_answers",
        ("engine",),
        "Wrong answers in a row to the question in `expect`.",
        _ranks(lambda r: r.wrong_answers),
    ),
    TargetFamily(
        "error_ratio",
        (),
        "Share of recent requests with a server error: users' or canaries', whichever is higher.",
        lambda r, _: [((), r.snapshot.assessment.error_share)],
    ),
    TargetFamily(
        "probes_total",
        ("probe", "result"),
        "Probes made: metrics, health, models, canary or a model's turn. The result is ok or a word for the failure.",
        lambda r, _: r.sources.probes.prober.client.results.items() if r.sources.probes else [],
    ),
    TargetFamily(
        "probe_duration_seconds",
        ("probe",),
        "How long the last probe took.",
        _durations,
    ),
    TargetFamily(
        "canary_first_token_seconds",
        ("engine",),
        "Time to the first token of the last canary that got one.",
        lambda r, _: [((name,), seconds) for name, seconds in r.recorder.history.first_token.items()],
    ),
    TargetFamily(
        "canary_tokens_total",
        (),
        "Tokens that canaries generated.",
        lambda r, _: [((), r.sources.probes.canary.probe.tokens_spent)] if r.sources.probes else [],
    ),
    TargetFamily(
        "engine_restarts_total", (), "New server processes seen.", lambda r, _: [((), r.snapshot.assessment.restarts)]
    ),
    TargetFamily(
        "load_balancer_suspected",
        (),
        "1 if the URL seems to front several engines.",
        lambda r, _: [((), r.snapshot.assessment.balanced)],
    ),
    TargetFamily("incident_open", ("severity",), "1 while an incident of this severity is open.", _open),
    TargetFamily("incidents_total", (), "Incidents opened.", lambda r, s: [((), s.responder.opened[r.target.name])]),
)
OWN_FAMILIES = (
    OwnFamily("build_info", ("version",), "Always 1.", lambda s: [((__version__,), 1)]),
    OwnFamily("targets", (), "Targets watched.", lambda s: [((), len(s.targets.runners))]),
    OwnFamily(
        "group_replicas",
        ("group", "standing"),
        "Members that are serving, starting, excused, out or unknown.",
        lambda s: [((name, each), group.count(each)) for name, group in s.view.groups.items() for each in Standing],
    ),
    OwnFamily(
        "group_incident_open",
        ("group",),
        "1 while the group pages.",
        lambda s: [((name,), name in s.book.open) for name in s.view.groups],
    ),
    OwnFamily("loop_lag_seconds", (), "How late the last pulse of the event loop came.", lambda s: [((), s.clock.lag)]),
    OwnFamily("late", (), "1 while the watchdog is past its capacity.", lambda s: [((), s.clock.late)]),
    OwnFamily(
        "config_ok", (), "0 if the last reload was refused.", lambda s: [((), not (s.reloader and s.reloader.problem))]
    ),
    OwnFamily("store_ok", (), "0 if the store cannot be written.", lambda s: [((), not s.store.problem)]),
    OwnFamily("silences_active", (), "Silences in force.", lambda s: [((), len(s.silences.active()))]),
    OwnFamily(
        "deliveries_total",
        ("receiver", "result"),
        "Requests to receivers. The result is ok, retry or dropped.",
        lambda s: [
            ((k, r), c.results[r]) for k, c in s.dispatcher.channels.items() for r in ("ok", "retry", "dropped")
        ],
    ),
    OwnFamily(
        "delivery_queue_length",
        ("receiver",),
        "Notices waiting to be sent.",
        lambda s: [((key,), len(channel.queue)) for key, channel in s.dispatcher.channels.items()],
    ),
    OwnFamily(
        "delivery_failing",
        ("receiver",),
        "1 if the last request to the receiver failed.",
        lambda s: [((key,), channel.failing) for key, channel in s.dispatcher.channels.items()],
    ),
    OwnFamily(
        "heartbeats_total",
        ("result",),
        "Heartbeat pings: ok or failed.",
        lambda s: [((r,), s.heartbeat.results[r]) for r in ("ok", "failed")],
    ),
    OwnFamily(
        "restart_commands_total",
        ("result",),
        "Restart commands: ok, failed or dry_run.",
        lambda s: [((result,), s.restarter.results[result]) for result in ("ok", "failed", "dry_run")],
    ),
    OwnFamily(
        "discovery_ok",
        ("source",),
        "0 if the last lookup failed.",
        lambda s: [((key,), not source.error) for key, source in s.targets.sources.items()],
    ),
    OwnFamily(
        "discovery_failures_total",
        ("source",),
        "Lookups that failed.",
        lambda s: [((key,), source.failures) for key, source in s.targets.sources.items()],
    ),
)


class _Own(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        for name, labels, text, samples in OWN_FAMILIES:
            family = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                PREFIX + name, text, labels=labels
            )
            for values, number in samples(self._service):
                family.add_metric(values, number)
            yield family


def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")


def _info(target: str, runner: Runner) -> str:
    labels = "".join(f',{name}="{_escaped(scrub(value))}"' for name, value in runner.snapshot.labels.items())
    return f'{PREFIX}{INFO[0]}{{target="{target}"{labels}}} 1\n'


async def exposition(service: Service) -> AsyncIterator[bytes]:
    registry = CollectorRegistry()
    ProcessCollector(namespace=PREFIX.rstrip("_"), registry=registry)
    registry.register(_Own(service))
    yield generate_latest(registry)
    runners = [(_escaped(name), runner) for name, runner in service.targets.runners.items()]
    yield f"# HELP {PREFIX}{INFO[0]} {INFO[2]}\n# TYPE {PREFIX}{INFO[0]} gauge\n".encode()
    for start in range(0, len(runners), SLICE):
        yield "".join(_info(target, runner) for target, runner in runners[start : start + SLICE]).encode()
        await asyncio.sleep(0)
    for short, labels, text, samples in TARGET_FAMILIES:
        name = PREFIX + short
        line = name + '{target="%s"' + "".join(f',{label}="%s"' for label in labels) + "} %.10g\n"
        head = f"# HELP {name} {text}\n# TYPE {name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        for start in range(0, len(runners), SLICE):
            part = runners[start : start + SLICE]
            lines = [line % (target, *values, n) for target, runner in part for values, n in samples(runner, service)]
            yield (head + "".join(lines)).encode()
            head = ""
            await asyncio.sleep(0)
