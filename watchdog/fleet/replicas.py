"""Counts members that can stand in for each other, and says whether too few of them serve."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from ..config.groups import GroupRule
from ..detection import Reason, reasons
from .member import Member, Standing


class Replicas(NamedTuple):
    members: list[Member]
    out: list[Member]
    serving: int
    starting: int
    excused: int
    trusted: int  # unknown, and still taken to serve
    unseen: int  # unknown, and no longer taken to serve

    @classmethod
    def of(cls, members: Iterable[Member]) -> Self:
        members = list(members)
        standings = [member.standing for member in members]
        serving = standings.count(Standing.SERVING)
        if serving == len(members):
            return cls(members, [], serving, 0, 0, 0, 0)
        trusted = sum(member.trusted for member in members)
        return cls(
            members,
            out=[member for member in members if member.standing is Standing.OUT],
            serving=serving,
            starting=standings.count(Standing.STARTING),
            excused=standings.count(Standing.EXCUSED),
            trusted=trusted,
            unseen=standings.count(Standing.UNKNOWN) - trusted,
        )

    def count(self, standing: Standing) -> int:
        return sum(member.standing is standing for member in self.members)

    def without_unlisted(self) -> Self:
        """Leave out the unknown replicas that discovery has dropped, once it is too late for that to be a flicker."""
        return self.of(member for member in self.members if member.listed or member.standing is Standing.OUT)

    @property
    def lost(self) -> bool:
        """Whether it is proved that no replica serves."""
        return not (self.serving or self.trusted or self.unseen)

    def are_enough(self, rule: GroupRule) -> bool:
        """Whether enough replicas are seen to serve to cover for those that are out."""
        return bool(self.serving + self.trusted) and not rule.too_many(len(self.out) + self.unseen, len(self.members))

    def missing(self, rule: GroupRule) -> int:
        """How many of `min_replicas` are known to be lacking. An unknown replica is lacking only if it has left."""
        unknown = sum(member.standing is Standing.UNKNOWN and member.listed for member in self.members)
        return rule.least - self.serving - self.excused - unknown

    def fault(self, rule: GroupRule, *, is_a_service: bool, shortfall_counts: bool) -> Reason | None:
        """`shortfall_counts` says that no rollout explains missing replicas. After a failure, none does."""
        too_many_out = not self.are_enough(rule) if is_a_service else rule.too_many(len(self.out), len(self.members))
        if self.out and too_many_out:
            return reasons.ALL_REPLICAS_OUT if self.lost else reasons.REPLICAS_OUT
        short_by_failure = bool(self.out) and self.serving + self.trusted + self.excused < rule.least
        if short_by_failure or (shortfall_counts and self.missing(rule) > 0):
            return reasons.NO_REPLICAS if self.lost else reasons.TOO_FEW_REPLICAS
        return None

    def patience(self, rule: GroupRule, arriving: int) -> float | None:
        """How long a shortfall without a failure may last, or None while enough replacements load.

        `arriving` counts the pods that have no address yet.
        """
        missing = self.missing(rule)
        flickering = [member for member in self.members if member.trusted and not member.listed]
        loading = self.starting + sum(not member.snapshot.record.served for member in flickering)
        if loading >= missing:
            return None
        return rule.pending_limit if loading + arriving >= missing else rule.missing_after

    def have_recovered(self, rule: GroupRule, arriving: int) -> bool:
        """Whether the group would be sound even if every replica that has yet to prove itself failed."""
        unproved = self.starting + self.trusted + arriving
        if unproved and rule.too_many(len(self.out) + unproved, len(self.members) + arriving):
            return False
        return not self.trusted or self.serving + self.excused >= rule.least
