"""One group at one moment, and what is remembered of a group when it has no members."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from ..config.groups import GroupRule
from ..detection import Reason
from ..incidents import Subject
from .member import Member, Standing
from .replicas import Replicas


def name_of(key: Mapping[str, str]) -> str:
    return ",".join(f"{label}={value}" for label, value in key.items())


class GroupRecord(NamedTuple):
    """Each field but the key is of the group's members, or of the last that it had."""

    key: dict[str, str]
    labels: dict[str, str]  # those that all members share
    workloads: list[str]
    alert_labels: list[dict[str, str]]  # of each member, with its name as `target`
    roles: list[str]  # those that have served; members without a role are under ""
    retired_at: float | None = None  # on the wall clock

    @classmethod
    def from_record(cls, stored: dict[str, Any]) -> Self:
        return cls(
            dict(stored["key"]),
            dict(stored["labels"]),
            list(stored["workloads"]),
            [dict(labels) for labels in stored.get("alert_labels", ())],
            list(stored.get("roles", [""])),
            stored.get("retired_at"),
        )


class Group(NamedTuple):
    name: str
    record: GroupRecord
    rule: GroupRule
    configured: bool  # any other group only merges pages, and is no proof of redundancy
    members: list[Member]
    roles: dict[str, Replicas]
    faults: dict[str, Reason]  # by role
    arriving: int  # pods that have no address yet, and loading targets that may turn out to be members
    served_at: Mapping[str, float] = {}  # when each role was last seen to serve, if it was not lost at the last step
    ended: str = ""  # why the group is no longer judged, if it is not

    @property
    def key(self) -> dict[str, str]:
        return self.record.key

    @property
    def subject(self) -> Subject:
        return Subject(self.name, None, self.record.labels | self.key, of_group=True)

    @property
    def is_a_service(self) -> bool:
        """What shares a node need not make a whole service."""
        return self.configured and "node" not in self.key

    @property
    def out(self) -> list[Member]:
        return [member for replicas in self.roles.values() for member in replicas.out]

    def count(self, standing: Standing) -> int:
        return sum(replicas.count(standing) for replicas in self.roles.values())

    def redundant(self) -> Iterator[str]:
        """Name the members that are out while enough replicas of their own model and role are seen to serve."""
        if not self.configured or self.ended:
            return
        for replicas in (each for each in self.roles.values() if each.out):
            by_service: defaultdict[Hashable, list[Member]] = defaultdict(list)
            for member in replicas.members:
                by_service[member.service].append(member)
            for peers in map(Replicas.of, by_service.values()):
                if peers.are_enough(self.rule):
                    yield from (member.name for member in peers.out)

    def blamed(self) -> Iterator[str]:
        """Name the members for which this group, as configured, is at fault."""
        return (member.name for role in self.faults if self.configured for member in self.roles[role].out)

    def may_soon_name(self) -> int:
        """Return how many members a page for this group would name if the suspected ones were proved out."""
        failing = [(len(each.out) + each.trusted, each) for each in self.roles.values()]
        would_fail = any(number and self.rule.too_many(number, len(each.members)) for number, each in failing)
        return sum(number for number, _ in failing) if would_fail and any(each.trusted for _, each in failing) else 0
