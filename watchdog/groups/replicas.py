"""Counts the members that can stand in for each other, and says whether too few of them serve."""

from collections import Counter

from ..config.groups import GroupRule
from ..detection import Reason, reasons
from .member import Member, Standing


class Replicas:
    """All of a group, or those of one role."""

    def __init__(self) -> None:
        self.members: list[Member] = []
        self.out: list[Member] = []
        self.tally: Counter[Standing] = Counter()
        self.established = False  # one of them has served
        self.fault: Reason | None = None
        self.last_served_at: float | None = None
        self._short_since: float | None = None
        self._short_by_failure = False

    def take(self, members: list[Member], now: float, *, paging: bool) -> None:
        standings = [member.standing(paging=paging) for member in members]
        self.members = members
        self.out = [member for member, standing in zip(members, standings, strict=True) if standing is Standing.OUT]
        self.tally = Counter(standings)
        if self.serving:
            self.established = True
            self.last_served_at = now

    @property
    def serving(self) -> int:
        return self.tally[Standing.SERVING]

    def weigh(self, rule: GroupRule, arriving: int, now: float, *, was_failing: bool) -> None:
        """`arriving` counts the pods that have no address yet."""
        too_few = self._too_few(rule, arriving, now, was_failing=was_failing)
        if self._too_many_out(rule):
            self.fault = reasons.REPLICAS_OUT if self.serving else reasons.ALL_REPLICAS_OUT
        elif too_few:
            self.fault = reasons.TOO_FEW_REPLICAS if self.serving else reasons.NO_REPLICAS
        else:
            self.fault = None

    def _too_many_out(self, rule: GroupRule) -> bool:
        if not self.out:
            return False
        # Excused members count as serving, but not so far that the last working one can die unpaged.
        nobody_is_left = not self.serving and not self.tally[Standing.STARTING]
        return nobody_is_left or rule.too_many(len(self.out), len(self.members))

    def _too_few(self, rule: GroupRule, arriving: int, now: float, *, was_failing: bool) -> bool:
        """A shortfall that a failure caused counts at once. One that a rollout may explain is given time."""
        missing = rule.least - self.serving - self.tally[Standing.EXCUSED]
        failure = was_failing or bool(self.out)
        if missing <= 0 or not (self.established or failure):
            self._short_since = None
            self._short_by_failure = False
            return False
        if self._short_since is None:
            self._short_since = now
        self._short_by_failure |= failure
        if self._short_by_failure:
            return True
        starting = self.tally[Standing.STARTING]
        if starting >= missing:
            return False
        patience = rule.pending_limit if starting + arriving >= missing else rule.missing_after
        return now - self._short_since >= patience
