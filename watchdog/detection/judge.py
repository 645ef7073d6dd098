"""Hears the witnesses of one server. `run`, `check`, `diagnose` and `replay` all ask this judge."""

from functools import cache, lru_cache
from typing import Any, get_type_hints

from .. import observations as seen
from .. import policy
from ..config import Thresholds
from ..text import duration
from . import causes, reasons, schedule
from .assessment import Assessment, Rank, Verdict
from .facts import Facts, RankWitnesses, Scene, ServerWitnesses
from .meter import NEVER, CanaryEvent, Delta, Meter, NewProcess
from .reasons import State
from .rules import decide

PROOF_SAVES = 3  # of the wait that tells death from a blip of the network
_FOR_ONE_RANK = Delta | CanaryEvent


@cache
def _listeners(panel: type, kind: type) -> list[str]:
    """The witnesses of a panel whose `observe` takes a kind of event."""
    witnesses = get_type_hints(panel)
    return [name for name in witnesses if issubclass(kind, get_type_hints(witnesses[name].observe)["event"])]


@lru_cache(maxsize=64)
def _thresholds(settings: tuple[tuple[str, Any], ...]) -> Thresholds:
    return Thresholds().model_copy(update=dict(settings))


class Judge:
    def __init__(self, now: float, *, http: bool = True) -> None:
        """Without `http` there is only a log."""
        self._http, self._began, self._process_began = http, now, now
        self._limits = _thresholds(())
        self._meter = Meter(http=http)
        self._server = ServerWitnesses()
        self._ranks = {"0": RankWitnesses()}

    def observe(self, observation: seen.Observation) -> None:
        for event in self._meter.events(observation):
            match event:
                case seen.Configured():
                    self._limits = _thresholds(tuple(event.settings.items()))
                case NewProcess():
                    self._ranks, self._process_began = {name: RankWitnesses() for name in self._ranks}, event.at
                case Delta() if event.engine not in self._ranks or len(event.scrape.engines) != len(self._ranks):
                    self._ranks = {name: self._ranks.get(name) or RankWitnesses() for name in event.scrape.engines}
            self._tell(self._server, event)
            if not isinstance(event, _FOR_ONE_RANK):
                for rank in self._ranks.values():
                    self._tell(rank, event)
            elif event.engine in self._ranks:
                self._tell(self._ranks[event.engine], event)

    def _tell(self, panel: Any, event: Any) -> None:
        for name in _listeners(panel.__class__, event.__class__):
            getattr(panel, name).observe(event, self._limits)

    def assess(self, now: float) -> Assessment:
        scene, reach = Scene(now, self._began, self._limits, self._server, self._ranks), self._server.reach
        facts = [Facts(scene, name, http=self._http) for name in self._ranks]
        ranks = tuple(map(_rank, facts))
        verdict = self._overall(ranks, facts)
        if scene.killed_by_canaries and verdict.state is State.DEAD:
            verdict = verdict._replace(summary=f"{verdict.summary.removesuffix('.')}. {policy.DIED_NOTICE}")
        final = verdict.state.failing or verdict.state is State.SLEEPING or verdict.meaning is reasons.TLS
        waits = verdict.state in (State.STARTING, State.STALLED)
        return Assessment(
            at=now,
            verdict=verdict,
            ranks=ranks,
            cause=causes.likeliest(verdict, facts),
            plan=schedule.plan(facts),
            settled=final or (not waits and all(map(schedule.settled, facts))),
            limits=self._limits,
            baseline=self._server.speed.baseline,
            error_share=max(self._server.errors.users.share, self._server.errors.canaries.share),
            head_start=PROOF_SAVES if any(f.proved or f.crashed for f in facts) else 0,
            witnesses=_witnesses(facts[0]),
            server=reach.server,
            version=reach.version,
            served=reach.served or not self._http,
            restarts=reach.restarts,
            answers=not reach.trouble,
            connects=self._http and reach.fault in (None, seen.Fault.TIMEOUT),
            balanced=now < reach.balanced_until,
            passive=scene.passive,
            canary_deaths=self._server.deaths.count,
        )

    def _overall(self, ranks: tuple[Rank, ...], facts: list[Facts]) -> Verdict:
        worst = max((rank.verdict for rank in ranks), key=_weight)
        alike = [rank.name for rank in ranks if rank.verdict.state is worst.state]
        if len(alike) < len(ranks) and not worst.summary.startswith("Rank"):
            which = f"Rank {alike[0]}" if len(alike) == 1 else f"Ranks {', '.join(alike[:8])}{'…' * (len(alike) > 8)}"
            return worst._replace(summary=f"{which} (of {len(ranks)}): {worst.summary}")
        if (limit := self._limits.idle_alert_after) and worst.meaning is reasons.IDLE and facts[0].reading:
            now, since = facts[0].now, max(self._process_began, *(f.used_at for f in facts))
            if now - since < limit:
                return worst._replace(onset=since)
            return Verdict(
                reasons.UNUSED, f"No user's request has come for {duration(now - since)}.", since, worst.numbers
            )
        return worst


def _weight(verdict: Verdict) -> tuple[object, ...]:
    pages = verdict.meaning.severity == "critical"
    return pages, verdict.state.badness, not verdict.ready(), verdict.reason != "idle", -(verdict.onset or 0)


def _witnesses(f: Facts) -> tuple[str, ...]:
    deep = f.health.last is not None and f.health.last.stuck is not None
    tested = f.http and f.scene.sends_canaries and f.canary.outcome not in policy.REFUSALS
    return ("metrics",) * (f.http and f.reading is not None) + ("canary",) * tested + ("health_generate",) * deep


def _rank(f: Facts) -> Rank:
    reading = None if f.reach.trouble else f.reading
    moved_at = max(f.moved_at, NEVER if f.http else f.log.ready_at)
    sent_at = f.canary.flying.at if f.canary.flying else None
    speed = f.server.speed.ranks.get(f.name) if reading and f.kind.is_vllm and f.quiet <= f.stall_limit else None
    return Rank(
        f.name,
        decide(f),
        reading,
        f.progress.tokens_per_second,
        f.quiet,
        moved_at,
        sent_at,
        speed.token.seconds if speed else None,
        speed.token.usual if speed else None,
        f.rank.preemption.per_second if reading else None,
        f.rank.answer.wrong if f.server.memory.answer_tokens else None,
    )
