"""Puts the views of one rank's witnesses side by side, and works out all that takes more than one of them.

Progress outranks a late canary; a passing canary outranks stale gauges; a canary vouches only for the rank whose
counter moved; and silence counts only up to the last moment at which somebody looked.
"""

from collections.abc import Mapping

from .. import policy
from ..config import Thresholds
from ..observations import Fault, Outcome
from . import limits as deadlines
from .assessment import Verdict
from .events import NEVER
from .panel import RankViews, ServerViews
from .reasons import NO_BACKEND, Reason
from .witnesses.visitors import REPLIES_KEPT

REST_MEMORY = 12  # the word that it rests is fresh for so long
REPLIES_FLOW_WITHIN = 60
RECENTLY_REACHED = 60
RECENT_REPLY = 8


class Scene:
    """What holds for all ranks at one moment."""

    def __init__(
        self,
        now: float,
        began: float,
        limits: Thresholds,
        answer_tokens: int,
        server: ServerViews,
        ranks: Mapping[str, RankViews],
    ) -> None:
        self.now = now
        self.began = began
        self.limits = limits
        self.answer_tokens = answer_tokens  # allowed for the answer to `expect`; 0 without one
        self.server = server
        self.ranks = ranks
        self.canary_deaths = server.deaths.deaths if server.deaths else 0
        self.killed_by_canaries = self.canary_deaths >= policy.MOST_DEATHS
        self.passive = policy.DIED if self.killed_by_canaries else server.reach.server.hazard  # why no canary is safe
        self.sends_canaries = limits.canary and not self.passive
        restored = server.restored.incident.reason if server.restored else None
        self.gateway_has_served = server.gateway is not None and (
            server.gateway.passed_at > NEVER or restored == NO_BACKEND.name
        )
        # Ranks of one server may step together, so one's compile or slow prefill holds up all.
        self.compiled_at = server.processes.compiled_at if server.processes else NEVER
        self.prefilled_at = self.moved_at = NEVER
        self.shared_step = 0.0
        self.flowing = False
        self.lost: list[float] = []
        self.unanswered: list[float] = []
        for rank in ranks.values():
            self._add(rank)
        if len(ranks) > 1:
            self._find_unanswered()

    def _add(self, rank: RankViews) -> None:
        self.moved_at = max(self.moved_at, rank.progress.moved_at, rank.canary.answered_at)
        self.prefilled_at = max(self.prefilled_at, rank.step_time.prefilled_at)
        self.flowing |= rank.progress.flowing
        step = rank.step_time.prefill_step or 0
        if step > self.limits.crawl_step / 2:
            self.shared_step = max(self.shared_step, step)

    def _find_unanswered(self) -> None:
        """Where the server ignores the aim, a canary that never came back is stuck on a rank that no longer moves."""
        everyone = self.ranks.values()
        reached = [rank for rank in everyone if not rank.progress.unreached]
        if len(reached) < len(everyone) and all(rank.progress.queued_since is None for rank in reached):
            self.lost = [at for rank in everyone for at in rank.canary.lost]
            flying = [rank.canary.flying.at for rank in everyone if rank.canary.flying]
            self.unanswered = sorted(self.lost + flying)


class Facts:
    """A rule reads `server` and `rank` for what one witness says, and the rest for what several do."""

    def __init__(self, scene: Scene, name: str, *, http: bool) -> None:
        """`http` is false for a target that has only a log."""
        self.scene = scene
        self.name = name
        self.http = http
        self.now = scene.now
        self.limits = scene.limits
        self.server = server = scene.server
        self.rank = rank = scene.ranks[name]
        self.profile = server.reach.server

        self.reading = None if server.reach.blind else rank.progress.reading
        self.speed = server.speed.ranks.get(name) if self.reading and self.profile.times_tokens else None
        # Slow steps beside a prefill give so few tokens that they could pass for a canary's.
        self.used_at = max(rank.progress.used_at, rank.step_time.prefilled_at)
        just_prefilled = rank.step_time.prefilled_at == rank.progress.read_at
        self.flowing = self.reading is not None and (rank.progress.flowing or just_prefilled)
        self.moved_at = self._moved_at()
        self.step = max(rank.step_time.prefill_step or 0, scene.shared_step)  # of a prefill that is under way

        self.resting, rested_until = self._rest()
        queued_since = rank.progress.queued_since
        self.queued_since = None if queued_since is None else max(queued_since, rested_until)
        self.owed = {} if self.resting else self._owed()
        self.owed_since = max(min(self.owed.values()), self.moved_at, rested_until) if self.owed else None
        self.looked_at = self._looked_at()
        self.compiled_at = NEVER
        self.quiet = 0.0  # seconds of pending work without progress
        if self.owed_since is not None:
            if scene.compiled_at > self.owed_since:
                self.compiled_at = min(scene.compiled_at, self.owed_since + self.limits.compile_limit)
            self.quiet = self._quiet(max(self.owed_since, self.compiled_at))

        self.stalled_since = self._stalled_since()
        self.suspect = None
        if self.stalled_since is not None and server.processes:
            refused = server.reach.fault is Fault.REFUSED
            self.suspect = server.processes.suspect(name, self.stalled_since, self.moved_at, refused=refused)

    def _moved_at(self) -> float:
        progress, canary = self.rank.progress, self.rank.canary
        moved_at = progress.moved_at
        if len(self.scene.ranks) == 1 or self.reading is None:
            models = self.server.models
            moved_at = max(moved_at, canary.answered_at, models.passed_at if models else NEVER)
        if canary.asked_at is None and progress.loaded_since is None:  # it does not vouch for requests that are stuck
            moved_at = max(moved_at, self.server.health.passed_at)
        if self.scene.passive and self.reading is None:  # no better proof can be had
            moved_at = max(moved_at, self.server.reach.answered_at)
        return moved_at

    def _looked_at(self) -> float:
        """Return when the rank was last seen. Without metrics that is now, since a canary is watched all the time."""
        reach = self.server.reach
        by_canary = reach.blind and not reach.trouble and self.now - reach.looked_at < RECENT_REPLY
        return self.now if by_canary else reach.looked_at

    def _stalled_since(self) -> float | None:
        """Since when anything has been amiss that the processes might explain."""
        reach = self.server.reach
        if reach.trouble:
            return max(self.moved_at, reach.trouble_since if self.owed_since is None else self.owed_since)
        failing = self.rank.canary.failing_since
        return self.owed_since if failing is None or self.flowing else max(failing, self.moved_at)

    def _rest(self) -> tuple[str, float]:
        """Why it rests, if it does, and when it last did."""
        pause = self.server.pause
        if self.reading and self.reading.awake == 0:
            return "asleep", self.now
        if pause.rest is None:
            return "", max(pause.ended_at, self.rank.progress.woke_at)
        if pause.rest.by_refusal and self.now >= pause.rest.at + REST_MEMORY:  # time for the next canary
            return "", pause.rest.at
        return pause.rest.reason, self.now

    def _owed(self) -> dict[str, float]:
        """The witnesses that see pending work, and since when."""
        owed = {}
        if self.reading and self.rank.progress.loaded_since is not None:
            owed["metrics"] = self.rank.progress.loaded_since
        if asked := [at for at in (self._canary_owed_since(), self._suspected_since()) if at is not None]:
            owed["canary"] = min(asked)
        if self.name in self.server.health.stuck_since:
            owed["health_generate"] = self.server.health.stuck_since[self.name]
        return owed

    def _canary_owed_since(self) -> float | None:
        canary = self.rank.canary
        if self.reading or canary.asked_at is None or not canary.last or canary.outcome is not Outcome.BUSY:
            return canary.asked_at
        # Only metrics can tell whether a full queue moves, so a refusal does not count as pending work.
        return max(canary.asked_at, canary.last.at) if canary.flying else None

    def _suspected_since(self) -> float | None:
        """When the first canary was sent that may be stuck on this rank, though it was aimed at another."""
        progress = self.rank.progress
        if not progress.unreached:
            return None
        first = next((at for at in self.scene.unanswered if at >= progress.moved_at), None)
        if first is None:
            return None
        several_lost = sum(at >= progress.moved_at for at in self.scene.lost) > 1
        return first if several_lost or first - progress.moved_at < RECENTLY_REACHED else None

    def _quiet(self, since: float) -> float:
        unseen = sum(max(0, outage.at - max(outage.since, since)) for outage in self.server.reach.outages)
        return max(0, self.looked_at - since - unseen)

    @property
    def proved(self) -> bool:
        """Whether the processes show a hang, so that there is no need to wait."""
        return self.suspect is not None and self.suspect.proved

    @property
    def crashed(self) -> bool:
        """Whether it answered with an error and then closed its port, which no network does."""
        canary = self.rank.canary
        answered_with_error = bool(canary.failures and canary.last and canary.last.replied)
        return answered_with_error and self.server.reach.fault is Fault.REFUSED

    @property
    def queue_unseen(self) -> bool:
        """Whether a canary may wait behind a queue of any length.

        Replies to users are a sign of a queue that moves, but no proof: a user who gives up is counted as answered.
        """
        recent = [at for at in self.server.visitors.replied_at if self.now - at < REPLIES_FLOW_WITHIN]
        return self.reading is None and (self.profile.hides_queue or len(recent) == REPLIES_KEPT)

    @property
    def warming_up(self) -> bool:
        """The first request of a new process may compile for minutes."""
        if self.reading is None:
            return self.server.reach.seen_loading and self.moved_at == NEVER
        used = self.reading.prompt_tokens or self.reading.generation_tokens or self.reading.throughput is not None
        return not used and self.rank.canary.passed_at == NEVER

    @property
    def fresh(self) -> bool:
        """Whether it has served only canaries. The first user's request may still compile, or take one long step."""
        return self.reading is not None and self.rank.progress.found_unused and self.used_at == NEVER

    @property
    def computed_for(self) -> float:
        """Return for how many seconds of the present stall the stacks have moved through the model."""
        processes = self.server.processes
        return max(0, processes.computed_at - self.owed_since) if processes and self.owed_since is not None else 0

    @property
    def processes_idle_for(self) -> float | None:
        """Since work became pending. None if they are not seen."""
        processes = self.server.processes
        return processes.idle_for(self.owed_since or NEVER) if processes else None

    @property
    def stall_limit(self) -> float:
        return deadlines.stall_limit(self)

    @property
    def hung_limit(self) -> float:
        return deadlines.hung_limit(self)

    @property
    def load(self) -> str:
        return f"{self.reading.running:,.0f} running, {self.reading.waiting:,.0f} waiting" if self.reading else ""

    def verdict(self, meaning: Reason, summary: str, onset: float | None = None, **more: float) -> Verdict:
        numbers = {name: round(value, 1) for name, value in more.items()}
        if self.reading and not self.server.reach.trouble:
            numbers["running"] = self.reading.running
            numbers["waiting"] = self.reading.waiting
            numbers["tokens_per_second"] = round(self.rank.progress.tokens_per_second, 2)
            numbers["kv_cache_usage"] = round(self.reading.kv_usage or 0, 4)
            if self.speed and self.speed.slowdown is not None and self.speed.load is not None:
                numbers["slowdown"] = round(self.speed.slowdown, 2)
                numbers["load"] = round(self.speed.load, 2)
        return Verdict(meaning, summary, onset, numbers)
