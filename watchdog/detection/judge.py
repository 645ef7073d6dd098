"""Hears the witnesses of one server. `run`, `check`, `diagnose` and `replay` all ask this judge."""

from functools import lru_cache
from typing import Any

from .. import observations as seen
from .. import policy
from ..config import Thresholds
from ..text import count, duration
from . import causes, reasons, schedule, thinning
from .assessment import Assessment, Rank, Verdict
from .events import CANARY_EVENTS, NEVER, Delta, Event, NewProcess, Ranks, UsualCost
from .facts import Facts, Scene
from .meter import Meter
from .panel import OF_A_RANK, OF_A_SERVER, Panel, RankViews, ServerViews
from .reasons import Severity, State
from .rules import decide

PROOF_SAVES = 3  # of the wait that tells death from a blip of the network
RANKS_NAMED = 8
_FOR_ONE_RANK = (Delta, UsualCost, *CANARY_EVENTS)


@lru_cache(maxsize=64)
def _thresholds(settings: tuple[tuple[str, Any], ...]) -> Thresholds:
    return Thresholds().model_copy(update=dict(settings))


class Judge:
    def __init__(self, now: float, *, http: bool = True) -> None:
        """`http` is false for a target that has only a log."""
        self._http = http
        self._began = now
        self._process_began = now
        self._limits = _thresholds(())
        self._answer_tokens = 0
        self._refused_settings = ""
        self._peer_failed_at = NEVER
        self._meter = Meter(http=http)
        self._server = Panel(OF_A_SERVER)
        self._ranks = {"0": Panel(OF_A_RANK)}

    def observe(self, observation: seen.Observation) -> None:
        if isinstance(observation, seen.Configured):
            self._limits = _thresholds(tuple(observation.settings.items()))
            self._answer_tokens = observation.answer_tokens
        elif isinstance(observation, seen.RefusedSettings):
            self._refused_settings = observation.text
        elif isinstance(observation, seen.PeerInTrouble):
            self._peer_failed_at = observation.at
        for event in self._meter.events(observation):
            if isinstance(event, NewProcess):
                self._ranks = {name: Panel(OF_A_RANK) for name in self._ranks}
                self._process_began = event.at
            elif isinstance(event, Ranks):
                self._ranks = {name: self._ranks.get(name) or Panel(OF_A_RANK) for name in event.names}
            self._tell(event)

    def _tell(self, event: Event) -> None:
        news = self._server.tell(event, self._limits)
        if not isinstance(event, _FOR_ONE_RANK):
            for rank in self._ranks.values():
                rank.tell(event, self._limits)
        elif event.engine in self._ranks:
            self._ranks[event.engine].tell(event, self._limits)
        for said in news:
            self._tell(said)

    def looks_back(self, now: float) -> float:
        """The seconds of past observations that a replay needs to come to the same verdict."""
        return max(panel.looks_back(now) for panel in (self._server, *self._ranks.values()))

    def assess(self, now: float) -> Assessment:
        server = ServerViews._make(self._server.views(now))
        views = {name: RankViews._make(panel.views(now)) for name, panel in self._ranks.items()}
        scene = Scene(now, self._began, self._limits, self._answer_tokens, server, views)
        facts = [Facts(scene, name, http=self._http) for name in views]
        ranks = tuple(map(_rank, facts))
        verdict = self._overall(ranks, facts)
        if self._refused_settings and verdict.state is State.HEALTHY and not verdict.severity:
            summary = f"vLLM serves, but the watchdog ignores some of its own settings: {self._refused_settings}"
            verdict = Verdict(reasons.BAD_SETTINGS, summary, numbers=verdict.numbers)
        if scene.killed_by_canaries and verdict.state is State.DEAD:
            verdict = verdict._replace(summary=f"{verdict.summary.removesuffix('.')}. {policy.DIED_NOTICE}")
        if server.workers and verdict.state.failing and not verdict.remembered:
            verdict = verdict._replace(summary=f"{verdict.summary} {_about_worker(server.workers.failure)}")
        thin = thinning.is_thin(facts, verdict, max(self._process_began, self._peer_failed_at))
        reach, errors = server.reach, server.errors
        return Assessment(
            at=now,
            verdict=verdict,
            ranks=ranks,
            cause=causes.likeliest(verdict, facts),
            plan=schedule.plan(facts, thin=thin),
            settled=_settled(verdict, facts),
            limits=self._limits,
            baseline=server.speed.baseline,
            error_share=max(errors.users.share, errors.canaries.share) if errors else 0,
            head_start=PROOF_SAVES if any(f.proved or f.crashed for f in facts) else 0,
            witnesses=_witnesses(facts[0]),
            server=reach.server,
            version=reach.version,
            served=reach.served or not self._http,
            untested=_untested(verdict, facts[0]),
            began=self._process_began,
            restarts=reach.restarts,
            answers=not reach.trouble,
            connects=self._http and reach.fault in (None, seen.Fault.TIMEOUT),
            balanced=now < reach.balanced_until,
            passive=scene.passive,
            canary_deaths=scene.canary_deaths,
            models=server.models,
            failed_worker=server.workers.failure.worker if server.workers else "",
            used_at=max(f.used_at for f in facts),
            refused_settings=self._refused_settings,
        )

    def _overall(self, ranks: tuple[Rank, ...], facts: list[Facts]) -> Verdict:
        worst = ranks[0].verdict
        if len(ranks) > 1:
            worst = max((rank.verdict for rank in ranks), key=_weight)
            alike = [rank.name for rank in ranks if rank.verdict.state is worst.state]
            if len(alike) < len(ranks) and not worst.remembered:  # a remembered summary names its ranks already
                return worst._replace(summary=f"{_named(alike)} (of {len(ranks)}): {worst.summary}")
        if self._limits.idle_alert_after and worst.meaning is reasons.IDLE and facts[0].reading:
            return self._unused(worst, facts, self._limits.idle_alert_after)
        return worst

    def _unused(self, idle: Verdict, facts: list[Facts], limit: float) -> Verdict:
        since = max(self._process_began, *(f.used_at for f in facts))
        lasted = facts[0].now - since
        if lasted < limit:
            return idle._replace(onset=since)
        return Verdict(reasons.UNUSED, f"No user's request has come for {duration(lasted)}.", since, idle.numbers)


def _about_worker(pod: seen.PodStatus) -> str:
    what = {
        "failed": "has failed",
        "crash_loop": f"is in CrashLoopBackOff after {count(pod.restarts, 'restart')}",
        "cannot_start": "cannot start",
    }
    return f"The worker {pod.worker} {what.get(pod.trouble, 'has exited')}: {pod.description}"


def _named(ranks: list[str]) -> str:
    if len(ranks) == 1:
        return f"Rank {ranks[0]}"
    more = "…" if len(ranks) > RANKS_NAMED else ""
    return f"Ranks {', '.join(ranks[:RANKS_NAMED])}{more}"


def _weight(verdict: Verdict) -> tuple[object, ...]:
    pages = verdict.severity is Severity.CRITICAL
    works = verdict.meaning is not reasons.IDLE
    return pages, verdict.state.badness, not verdict.ready(), works, -(verdict.onset or 0)


def _settled(verdict: Verdict, facts: list[Facts]) -> bool:
    if verdict.state.failing or verdict.state is State.SLEEPING or verdict.meaning is reasons.TLS:
        return True
    return verdict.state not in (State.STARTING, State.STALLED) and all(map(schedule.settled, facts))


def _untested(verdict: Verdict, f: Facts) -> bool:
    reach = f.server.reach
    if verdict.meaning is reasons.WARMING_UP:  # a first token is awaited, which only a new process explains
        return bool(reach.trouble) or not f.warming_up
    not_probed = f.http and reach.answered_at == NEVER and not reach.trouble
    return verdict.remembered or (not_probed and verdict.meaning is reasons.LOADING)


def _witnesses(f: Facts) -> tuple[str, ...]:
    names = []
    if f.http and f.reading:
        names.append("metrics")
    if f.http and f.scene.sends_canaries and f.rank.canary.outcome not in policy.REFUSALS:
        names.append("canary")
    if f.server.health.last and f.server.health.last.stuck is not None:
        names.append("health_generate")
    return tuple(names)


def _rank(f: Facts) -> Rank:
    reading = None if f.server.reach.trouble else f.reading
    flying, preemption = f.rank.canary.flying, f.rank.preemption
    stalled = f.quiet and f.quiet > f.stall_limit
    preemptions = None
    if reading and reading.preemptions is not None:
        preemptions = preemption.per_second if preemption else 0
    return Rank(
        name=f.name,
        verdict=decide(f),
        reading=reading,
        tokens_per_second=f.rank.progress.tokens_per_second,
        quiet=f.quiet,
        moved_at=f.moved_at if f.http else max(f.moved_at, f.server.log.ready_at),
        canary_since=flying.at if flying else None,
        speed=f.speed if reading and not stalled else None,
        preemptions_per_second=preemptions,
        wrong_answers=f.rank.answer.wrong if f.scene.answer_tokens else None,
    )
