"""One group: its members by role, and what is remembered of it when it has none."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..config.groups import GroupRule
from ..incidents import Subject
from .member import Member, Standing
from .replicas import Replicas


def name_of(key: Mapping[str, str]) -> str:
    return ",".join(f"{label}={value}" for label, value in key.items())


@dataclass
class Group:
    rule: GroupRule
    key: dict[str, str]
    # These three are of its members, or of the last that it had.
    labels: dict[str, str] = field(default_factory=dict)  # those that all share
    workloads: list[str] = field(default_factory=list)
    alert_labels: list[dict[str, str]] = field(default_factory=list)

    members: list[Member] = field(default_factory=list)
    roles: dict[str, Replicas] = field(default_factory=dict)  # members without a role are under ""
    arriving: int = 0  # pods that have no address yet
    paging: bool = False  # it has an open outage
    twin_pages: bool = False  # another group of the same members is at fault, and pages for both
    retired_at: float | None = None
    slower: str = ""  # says so, if a new version is slower than the last

    @property
    def name(self) -> str:
        return name_of(self.key)

    @property
    def subject(self) -> Subject:
        return Subject(self.name, None, self.labels | self.key, of_group=True)

    @property
    def is_a_service(self) -> bool:
        """What shares a node need not make a whole service."""
        return "node" not in self.key

    @property
    def established(self) -> bool:
        return any(replicas.established for replicas in self.roles.values())

    @property
    def must_exist(self) -> bool:
        """Whether it is an outage for it to have no members."""
        return bool(self.rule.least) and (self.established or self.paging) and self.retired_at is None

    @property
    def stands_aside(self) -> bool:
        """A node with one member is that member, and adds nothing to its alert."""
        return not self.is_a_service and not self.rule.least and len(self.members) == 1 and not self.paging

    @property
    def at_fault(self) -> bool:
        return any(replicas.fault for replicas in self.roles.values())

    def count(self, standing: Standing) -> int:
        return sum(replicas.tally[standing] for replicas in self.roles.values())

    def take(self, members: list[Member], now: float, *, paging: bool) -> None:
        if members and [member.labels for member in members] != [member.labels for member in self.members]:
            self._learn_from(members)
        if members:
            self.workloads = sorted({member.workload for member in members})
        self.members = members
        self.paging = paging
        by_role: defaultdict[str, list[Member]] = defaultdict(list)
        for member in members:
            by_role[member.labels.get("role", "") if self.is_a_service else ""].append(member)
        for role in by_role.keys() | self.roles.keys():
            self.roles.setdefault(role, Replicas()).take(by_role[role], now, paging=paging)
        self._forget_replaced_roles()

    def _learn_from(self, members: list[Member]) -> None:
        first = members[0].labels.items()
        self.labels = {k: v for k, v in first if all(member.labels.get(k) == v for member in members)}
        self.alert_labels = [member.alert_labels for member in members]

    def _forget_replaced_roles(self) -> None:
        """A model that was split into roles, or joined again, does not miss its former shape."""
        serving = {role for role, replicas in self.roles.items() if replicas.serving}
        for role in [role for role, replicas in self.roles.items() if not replicas.members]:
            replaced = "" in serving if role else bool(serving)
            if replaced or (self.members and not self.roles[role].established):
                del self.roles[role]

    def weigh(self, now: float) -> None:
        # After a restart of the watchdog, no role knows that it was the one at fault.
        unexplained = not self.at_fault
        for replicas in self.roles.values():
            was_failing = self.paging and (replicas.fault is not None or unexplained)
            replicas.weigh(self.rule, self.arriving, now, was_failing=was_failing)

    def to_json(self) -> dict[str, Any]:
        members = [{"name": m.name, "standing": m.standing(paging=self.paging).value} for m in self.members]
        return {"name": self.name, "labels": self.labels | self.key, "members": members}

    def to_record(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "labels": self.labels,
            "workloads": self.workloads,
            "alert_labels": self.alert_labels,
            "roles": sorted(role for role, replicas in self.roles.items() if replicas.established),
        }

    @classmethod
    def from_record(cls, rule: GroupRule, record: Mapping[str, Any]) -> "Group":
        group = cls(rule, record["key"], record["labels"], record["workloads"], record["alert_labels"])
        for role in record["roles"]:
            group.roles[role] = Replicas()
            group.roles[role].established = True
        return group
