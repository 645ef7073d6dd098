"""Puts the witnesses of one rank side by side, and works out all that takes more than one of them.

Progress outranks a late canary; a passing canary outranks stale gauges; a canary vouches only for the rank whose
counter moved; and silence counts only up to the last moment at which somebody looked.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .. import policy
from ..config import Thresholds
from ..observations import Fault, Outcome
from .assessment import Verdict
from .meter import NEVER
from .reasons import Reason
from .witnesses.answer import Answer
from .witnesses.canary import Canary
from .witnesses.cards import Cards
from .witnesses.crashes import Crashes
from .witnesses.deaths import Deaths
from .witnesses.errors import Errors
from .witnesses.health import Health
from .witnesses.log import Log
from .witnesses.memory import Memory
from .witnesses.pace import Pace
from .witnesses.pause import Pause
from .witnesses.pod import Pod
from .witnesses.preemption import Preemption
from .witnesses.processes import Processes
from .witnesses.progress import Progress
from .witnesses.reach import Reach
from .witnesses.speed import Speed

REST_MEMORY = 12
RECENTLY_REACHED = 60
RECENT_REPLY = 8
LONGEST_BACKUP_DELAY = 1.75


@dataclass(slots=True)
class ServerWitnesses:
    reach: Reach = field(default_factory=Reach)
    health: Health = field(default_factory=Health)
    pause: Pause = field(default_factory=Pause)
    log: Log = field(default_factory=Log)
    memory: Memory = field(default_factory=Memory)
    speed: Speed = field(default_factory=Speed)
    errors: Errors = field(default_factory=Errors)
    crashes: Crashes = field(default_factory=Crashes)
    deaths: Deaths = field(default_factory=Deaths)
    pod: Pod = field(default_factory=Pod)
    processes: Processes = field(default_factory=Processes)
    cards: Cards = field(default_factory=Cards)


@dataclass(slots=True)
class RankWitnesses:
    """These begin anew with each process."""

    progress: Progress = field(default_factory=Progress)
    canary: Canary = field(default_factory=Canary)
    pace: Pace = field(default_factory=Pace)
    answer: Answer = field(default_factory=Answer)
    preemption: Preemption = field(default_factory=Preemption)


class Scene:
    """What holds for all ranks at one moment. Without `http` there is only a log."""

    def __init__(
        self, now: float, began: float, limits: Thresholds, server: ServerWitnesses, ranks: Mapping[str, RankWitnesses]
    ) -> None:
        self.now, self.began, self.limits, self.server, self.ranks = now, began, limits, server, ranks
        self.killed_by_canaries = server.deaths.count >= policy.MOST_DEATHS
        self.passive = policy.DIED if self.killed_by_canaries else server.reach.server.hazard  # why no canary is safe
        self.sends_canaries = limits.canary and not self.passive
        everyone = ranks.values()
        self.moved_at = max(max(rank.progress.moved_at, rank.canary.answered_at) for rank in everyone)
        self.flowing = any(rank.progress.flowing for rank in everyone)
        # Ranks of one server may step together, so one's slow prefill holds up all.
        step = max(rank.pace.prefill_step or 0 for rank in everyone)
        self.shared_step = step if step > limits.crawl_step / 2 else 0
        self.prefilled_at = max(rank.pace.prefilled_at for rank in everyone)
        # Where the server ignores the aim, a canary that never came back is stuck on a rank that no longer moves.
        self.lost: list[float] = []
        self.unanswered: list[float] = []
        reached = [rank for rank in everyone if not rank.progress.unreached]
        if len(reached) < len(ranks) and all(rank.progress.queued_since is None for rank in reached):
            self.lost = [at for rank in everyone for at in rank.canary.lost]
            self.unanswered = sorted([*self.lost, *(rank.canary.flying.at for rank in everyone if rank.canary.flying)])


class Facts:
    def __init__(self, scene: Scene, name: str, *, http: bool) -> None:
        server, rank = scene.server, scene.ranks[name]
        self.scene, self.name, self.http, self.now, self.limits = scene, name, http, scene.now, scene.limits
        self.reach, self.health, self.pause, self.log = server.reach, server.health, server.pause, server.log
        self.progress, self.canary, self.pace = progress, canary, pace = rank.progress, rank.canary, rank.pace
        self.server, self.rank, self.kind = server, rank, server.reach.server
        self.reading = None if self.reach.blind else progress.reading
        # Slow steps beside a prefill give so few tokens that they could pass for a canary's.
        self.used_at = max(progress.used_at, pace.prefilled_at)
        self.flowing = self.reading is not None and (progress.flowing or pace.prefilled_at == progress.read_at)
        self.moved_at = max(
            progress.moved_at,
            canary.answered_at if len(scene.ranks) == 1 or self.reading is None else NEVER,
            self.health.passed_at if canary.asked_at is None and progress.loaded_since is None else NEVER,
            self.reach.answered_at if scene.passive and self.reading is None else NEVER,  # no better proof can be had
        )
        self.step = max(pace.prefill_step or 0, scene.shared_step)
        self.resting, self._rested_until = self._rest()
        self.queued_since = None if progress.queued_since is None else max(progress.queued_since, self._rested_until)
        self.owed = self._owed()
        self.owed_since = max(min(self.owed.values()), self.moved_at, self._rested_until) if self.owed else None
        self.looked_at = self.reach.looked_at
        if self.reach.blind and not self.reach.trouble and self.now - self.looked_at < RECENT_REPLY:
            self.looked_at = self.now
        self.compiled_at, self.quiet = NEVER, 0.0
        if self.owed_since is not None:
            # Ranks may step together, so one's compile holds up all.
            last = max(server.processes.compiled_at.values(), default=NEVER)
            self.compiled_at = (
                min(last, self.owed_since + self.limits.compile_limit) if last > self.owed_since else NEVER
            )
            self.quiet = self._quiet(max(self.owed_since, self.compiled_at))
        self.stalled_since, self.suspect = self._stalled_since(), None
        if self.stalled_since is not None:
            refused = self.reach.fault is Fault.REFUSED
            self.suspect = server.processes.suspect(name, self.stalled_since, self.moved_at, refused=refused)

    def _stalled_since(self) -> float | None:
        """Since when anything has been amiss that the processes might explain."""
        if self.reach.trouble:
            return max(self.moved_at, self.reach.trouble_since if self.owed_since is None else self.owed_since)
        failing = self.canary.failing_since
        return self.owed_since if failing is None or self.flowing else max(failing, self.moved_at)

    def _rest(self) -> tuple[str, float]:
        """Why it rests, if it does, and when it last did."""
        rest = self.pause.rest
        if self.reading and self.reading.awake == 0:
            return "asleep", self.now
        # A slow server cannot be asked, so the last answer stands.
        lapses = (
            max(rest.at, *(outage.at for outage in self.reach.outages[-1:]), NEVER) + REST_MEMORY if rest else NEVER
        )
        if rest and (not self.http or self.now < lapses or self.reach.slack or self.reach.trouble):
            return rest.reason, self.now
        return "", max(rest.at if rest else self.pause.ended_at, self.progress.woke_at)

    def _owed(self) -> dict[str, float]:
        """The witnesses that see pending work, and since when."""
        # Only metrics can tell whether a full queue moves.
        refused = self.reading is None and self.canary.outcome is Outcome.BUSY and not self.canary.flying
        asked = None if refused else self.canary.asked_at
        if asked is not None and self.reading is None and self.canary.last and self.canary.outcome is Outcome.BUSY:
            asked = max(asked, self.canary.last.at)
        since = {
            "metrics": self.progress.loaded_since if self.reading else None,
            "canary": min((at for at in (asked, self._suspected_since()) if at is not None), default=None),
            "health_generate": self.health.stuck_since.get(self.name),
        }
        return {} if self.resting else {witness: at for witness, at in since.items() if at is not None}

    def _suspected_since(self) -> float | None:
        moved = self.progress.moved_at
        first = next((at for at in self.scene.unanswered if at >= moved), None) if self.progress.unreached else None
        likely = first is not None and (
            first - moved < RECENTLY_REACHED or sum(at >= moved for at in self.scene.lost) > 1
        )
        return first if likely else None

    def _quiet(self, since: float) -> float:
        unseen = sum(max(0, outage.at - max(outage.since, since)) for outage in self.reach.outages)
        return max(0, self.looked_at - since - unseen)

    @property
    def proved(self) -> bool:
        """Whether the processes show a hang, so that there is no need to wait."""
        return self.suspect is not None and self.suspect.proved

    @property
    def crashed(self) -> bool:
        """Whether it answered with an error and then closed its port, which no network does."""
        last = self.canary.last
        return bool(self.reach.fault is Fault.REFUSED and self.canary.failures and last and last.replied)

    @property
    def one_witness(self) -> bool:
        return self.reading is None or self.reach.traceless or self.kind.prefill != "seen" or not self.http

    @property
    def queue_unseen(self) -> bool:
        """Whether a canary may wait behind a queue of any length."""
        return self.reading is None and not self.kind.is_vllm

    @property
    def warming_up(self) -> bool:
        """The first request of a new process may compile for minutes."""
        if self.reading is None:
            return self.reach.seen_loading and self.moved_at == NEVER
        unused = not (self.reading.prompt_tokens or self.reading.generation_tokens) and self.reading.throughput is None
        return unused and self.canary.passed_at == NEVER

    @property
    def stall_limit(self) -> float:
        return min(max(self.limits.stall_after, 2 * self.step) + self.reach.slack + self.kind.lag, self.hung_limit)

    @property
    def hung_limit(self) -> float:
        limits = self.limits
        limit = max(limits.hung_after, limits.one_witness_hung_after) if self.one_witness else limits.hung_after
        if self.queue_unseen:
            limit = max(limit, limits.unseen_queue_limit)
        elif self.kind.prefill == "blocks":  # only its process tells a long step from a frozen one
            idle = self.server.processes.idle_for(self.owed_since or NEVER) or 0
            limit = limits.hung_after if idle >= limits.hung_after / 2 else max(limit, limits.prefill_step_limit)
        elif self.step:  # the next step may be twice as long, or may compile
            limit = max(limit, min(self.step + max(self.step + limits.stall_after, limit), limits.prefill_step_limit))
        if self.owed_since is not None and "metrics" not in self.owed:  # the first canary may have been lost
            limit += min(max(0, self.canary.backup_at - self.owed_since), LONGEST_BACKUP_DELAY)
        return (max(limit, limits.warmup_limit) if self.warming_up else limit) + self.reach.slack + self.kind.lag

    @property
    def load(self) -> str:
        return f"{self.reading.running:,.0f} running, {self.reading.waiting:,.0f} waiting" if self.reading else ""

    def verdict(self, meaning: Reason, summary: str, onset: float | None = None, **more: float) -> Verdict:
        numbers = {name: round(value, 1) for name, value in more.items()}
        if self.reading and not self.reach.trouble:
            numbers["running"], numbers["waiting"] = self.reading.running, self.reading.waiting
            numbers["tokens_per_second"] = round(self.progress.tokens_per_second, 2)
            numbers["kv_cache_usage"] = round(self.reading.kv_usage or 0, 4)
        return Verdict(meaning, summary, onset, numbers)
