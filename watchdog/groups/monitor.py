"""Sorts the targets into groups, and yields each group's condition. It opens and closes nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..config.groups import GroupRule
from ..incidents import Incident, Store
from .condition import GroupCondition
from .group import Group, name_of
from .member import Member
from .replicas import Replicas

RETIRING = 900  # a retired group that still has members after this long is in use again


class GroupMonitor:
    def __init__(self, store: Store, open_incidents: Mapping[str, Incident]) -> None:
        self.groups: dict[str, Group] = {}
        self.rules: Sequence[GroupRule] = ()
        self._store = store
        self._open = open_incidents
        self._stored = store.restore("group", _checked)

    def configure(self, rules: Sequence[GroupRule]) -> None:
        self.rules = rules
        for name, record in self._stored.items():
            if name not in self.groups and (rule := self._rule_for(record["key"])):
                self.groups[name] = Group.from_record(rule, record)
        for name, incident in self._open.items():
            if incident.of_group and name not in self.groups:
                self._restore_from(incident)
        for name in self._stored.keys() | self.groups.keys():
            if name in self.groups and (rule := self._rule_for(self.groups[name].key)):
                self.groups[name].rule = rule
            else:
                self._forget(name)

    def _rule_for(self, key: Mapping[str, str]) -> GroupRule | None:
        return next((rule for rule in self.rules if rule.by == list(key) and not rule.retires(key)), None)

    def _restore_from(self, incident: Incident) -> None:
        """Groups that may vanish, such as nodes, have no record. One with an open incident is still wanted."""
        for rule, key in self._keys(incident.target_labels):
            if name_of(key) == incident.target:
                group = Group(rule, key, dict(incident.target_labels), roles={"": Replicas()}, paging=True)
                self.groups[incident.target] = group

    def _keys(self, labels: Mapping[str, str]) -> list[tuple[GroupRule, dict[str, str]]]:
        applicable = (rule for rule in self.rules if all(label in labels for label in rule.by))
        keys = ((rule, {label: labels[label] for label in rule.by}) for rule in applicable)
        return [(rule, key) for rule, key in keys if not rule.retires(key)]

    def keys_of(self, labels: Mapping[str, str]) -> list[dict[str, str]]:
        """Of the groups that a target with these labels is in."""
        return [key for _, key in self._keys(labels)]

    def pages_for(self, labels: Mapping[str, str]) -> bool:
        """Whether any group would page in the place of a target with these labels."""
        groups = (self.groups.get(name_of(key)) for key in self.keys_of(labels))
        return any(group is None or not (group.stands_aside or group.retired_at is not None) for group in groups)

    def conditions(
        self, members: Iterable[Member], pending: Iterable[str], now: float, epoch: float, *, complete: bool
    ) -> list[GroupCondition]:
        """`pending` has the workload of each pod without an address. Absence means nothing until `complete`."""
        members_of: defaultdict[str, list[Member]] = defaultdict(list)
        for member in members:
            for rule, key in self._keys(member.labels):
                name = name_of(key)
                if name not in self.groups:
                    self.groups[name] = Group(rule, key)
                members_of[name].append(member)
        arriving = Counter(filter(None, pending))
        judged = []
        for name, group in list(self.groups.items()):
            incident = self._open.get(name)
            group.take(members_of[name], now, paging=incident is not None and incident.is_outage)
            group.arriving = sum(arriving[workload] for workload in group.workloads)
            self._remember(group)
            if complete or group.members:
                group.weigh(now)
                judged.append((group, self._end_of(group, now)))
        self._mark_twins([group for group, ended in judged if not ended])
        return [GroupCondition(group, now, epoch, complete=complete, ended=ended) for group, ended in judged]

    def _mark_twins(self, groups: list[Group]) -> None:
        """A model that has one node to itself is the same members twice. Only one of the two groups pages.

        Their alerts would also have the same labels, so that the resolve of one would end the other.
        """
        for group in groups:
            group.twin_pages = False
        at_fault = [group for group in groups if group.at_fault and not group.stands_aside]
        taken: set[frozenset[tuple[str, str]]] = set()
        for group in sorted(at_fault, key=lambda group: (not group.paging, not group.is_a_service)):
            labels = self._open[group.name].target_labels if group.paging else group.subject.labels
            identity = frozenset(labels.items())
            group.twin_pages = identity in taken and not group.paging
            taken.add(identity)

    def _end_of(self, group: Group, now: float) -> str:
        """Why it is judged no longer, if so. One that is also empty is forgotten."""
        if group.retired_at is not None and group.members and now - group.retired_at > RETIRING:
            group.retired_at = None
        vanished = not group.members and not group.must_exist
        if vanished:
            self._forget(group.name)
        if group.retired_at is not None:
            return "The group was retired on purpose."
        return "The group has no members left." if vanished else ""

    def _remember(self, group: Group) -> None:
        if group.established and group.rule.least and self._stored.get(group.name) != (record := group.to_record()):
            self._stored[group.name] = record
            self._store.put("group", group.name, record)

    def _forget(self, name: str) -> None:
        self.groups.pop(name, None)
        if self._stored.pop(name, None):
            self._store.delete("group", name)


def _checked(stored: Any) -> dict[str, Any]:
    """Raises if it is damaged. Format 2 has no alert labels and no roles."""
    return {
        "key": dict(stored["key"]),
        "labels": dict(stored["labels"]),
        "workloads": list(stored["workloads"]),
        "alert_labels": [dict(labels) for labels in stored.get("alert_labels", ())],
        "roles": list(stored.get("roles", [""])),
    }
