"""Sorts the members into groups, and finds each group's faults. It opens and closes no incident.

Beside the groups in the settings there are some that only merge pages: the engines behind a gateway, those of each of
its models, and a group whose rule was removed while its incident is open.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..config.groups import GroupRule
from ..detection import Reason
from ..incidents import Incident
from ..records import Records
from .group import Group, GroupRecord, name_of
from .member import Member, Standing
from .replicas import Replicas
from .routes import Routes

RETIRED = "The group was retired on purpose."
RETIRING = 900  # a retired group that still has members after this long is in use again
_MERGES_ONLY = GroupRule(by=["model"], page_when="100%", min_replicas=0)


class _Draft(NamedTuple):
    rule: GroupRule
    key: dict[str, str]
    members: list[Member]


class Groups:
    def __init__(self, store: Records) -> None:
        self.rules: Sequence[GroupRule] = ()
        self.records = store.restore("group", GroupRecord.from_record)
        self._stored = dict(self.records)
        self._store = store
        self._retired: set[str] = set()  # at the last step
        self._short_since: dict[tuple[str, str], float] = {}  # by group and role
        self._served_at: dict[str, dict[str, float]] = {}  # by group and role

    def keys_of(self, labels: Mapping[str, str]) -> list[dict[str, str]]:
        """Return the keys of the configured groups that a target with these labels is in."""
        return [key for _, key in self._keys(labels)]

    def _keys(self, labels: Mapping[str, str]) -> Iterator[tuple[GroupRule, dict[str, str]]]:
        for rule in self.rules:
            key = {label: labels[label] for label in rule.by if label in labels}
            if len(key) == len(rule.by) and not (rule.retired and rule.retires(key)):
                yield rule, key

    def expected_models(self) -> list[str]:
        return [record.labels["model"] for record in self._stored.values() if "model" in record.labels]

    def retire(self, name: str, wall: float) -> None:
        self.records[name] = self.records[name]._replace(retired_at=wall)

    def update(
        self,
        members: Mapping[str, Member],
        routes: Routes,
        open_incidents: Mapping[str, Incident],
        arriving: Counter[str],
        wall: float,
        now: float,
        *,
        complete: bool,
    ) -> dict[str, Group]:
        """Return the groups. One that has ended without members is returned once, and then forgotten.

        `arriving` counts the pods without an address by workload. Until discovery is `complete`, none is missed.
        """
        drafts = self._configured(members)
        for draft in [*_behind_gateways(routes, open_incidents), *_left_over(open_incidents, members, drafts)]:
            drafts.setdefault(name_of(draft.key), draft)
        short_since, self._short_since = self._short_since, {}
        unplaced = [m.labels for m in members.values() if _is_loading(m)]
        groups = {}
        for name, draft in drafts.items():
            incident = open_incidents.get(name)
            joining = sum(_may_join(each, draft.key) for each in unplaced) if incident else 0
            group = self._group(name, draft, arriving, joining, wall, has_outage=bool(incident and incident.is_outage))
            if not group.ended:
                group = group._replace(faults=self._faults(group, incident, short_since, now, complete=complete))
            groups[name] = group
        self._served_at = {name: _served_at(group, now) for name, group in groups.items()}
        self._note_retirements(groups, wall)
        self._remember(groups, open_incidents)
        return groups

    def _note_retirements(self, groups: Mapping[str, Group], wall: float) -> None:
        """Store when each group was retired, which is when its availability stops being counted."""
        retired = {name for name, group in groups.items() if group.ended == RETIRED}
        for name in self.records.keys() - groups.keys():
            if any(rule.retires(self.records[name].key) for rule in self.rules):
                retired.add(name)
        for name in retired - self._retired:
            self._store.put("retired", name, wall)
        self._retired = retired

    def _configured(self, members: Mapping[str, Member]) -> dict[str, _Draft]:
        drafts: dict[str, _Draft] = {}
        for member in members.values() if self.rules else ():
            for rule, key in self._keys(member.labels):
                drafts.setdefault(name_of(key), _Draft(rule, key, [])).members.append(member)
        for name in self.records.keys() - drafts.keys():
            for rule, key in self._keys(self.records[name].key):
                if name_of(key) == name:
                    drafts[name] = _Draft(rule, key, [])
        return drafts

    def _group(
        self, name: str, draft: _Draft, arriving: Counter[str], joining: int, wall: float, *, has_outage: bool
    ) -> Group:
        """`joining` counts the loading targets that may turn out to be members."""
        rule, key, members = draft
        configured = rule is not _MERGES_ONLY
        record = self.records.get(name, GroupRecord(key, {}, [], [], []))
        by_role: defaultdict[str, list[Member]] = defaultdict(list, {role: [] for role in record.roles})
        for member in members:
            by_role[member.labels.get("role", "") if configured and "node" not in key else ""].append(member)
        roles = _without_replaced({role: Replicas.of(each) for role, each in by_role.items()})
        record = _learned(record, members, roles)
        if record.retired_at is not None and members and wall - record.retired_at > RETIRING:
            record = record._replace(retired_at=None)
        ended = ""
        if record.retired_at is not None or (not configured and any(each.retires(key) for each in self.rules)):
            ended = RETIRED
        elif not members and not (rule.least and record.roles) and not (has_outage and (rule.least or joining)):
            ended = "The group has no members left."
        waiting = sum(arriving[workload] for workload in record.workloads if workload)
        return Group(
            name,
            record,
            rule,
            configured,
            members,
            roles or {"": Replicas.of([])},
            {},
            waiting + joining,
            self._served_at.get(name, {}),
            ended,
        )

    def _faults(
        self,
        group: Group,
        incident: Incident | None,
        short_since: Mapping[tuple[str, str], float],
        now: float,
        *,
        complete: bool,
    ) -> dict[str, Reason]:
        has_outage = incident is not None and incident.is_outage
        if len(group.members) == 1 and not (group.is_a_service or group.rule.least or has_outage):
            return {}  # the group is that one member, and adds nothing to the member's alert
        faults = {}
        for role, replicas in group.roles.items():
            overdue = False
            if role in group.record.roles and replicas.missing(group.rule) > 0:
                since = self._short_since[group.name, role] = short_since.get((group.name, role), now)
                patience = replicas.patience(group.rule, group.arriving)
                overdue = complete and patience is not None and now - since >= patience
            counts = overdue or (has_outage and not replicas.trusted)
            judged = replicas.without_unlisted() if overdue else replicas
            if fault := judged.fault(group.rule, is_a_service=group.is_a_service, shortfall_counts=counts):
                faults[role] = fault
        return faults

    def _remember(self, groups: Mapping[str, Group], open_incidents: Mapping[str, Incident]) -> None:
        """Store the groups whose absence would be an outage."""
        self.records = {name: group.record for name, group in groups.items() if group.members or not group.ended}
        needed = {
            name: record
            for name, record in self.records.items()
            if groups[name].rule.least and (record.roles or name in open_incidents)
        }
        for name in self._stored.keys() - needed.keys():
            self._store.delete("group", name)
        for name, record in needed.items():
            if self._stored.get(name) != record:
                self._store.put("group", name, record._asdict())
        self._stored = needed


def _behind_gateways(routes: Routes, open_incidents: Mapping[str, Incident]) -> Iterator[_Draft]:
    for gateway, own in routes.items():
        engines = {engine.name: engine for route in own for engine in route.engines}
        for route in own:
            if len(route.engines) > 1:
                yield _Draft(_MERGES_ONLY, {"model": route.model}, route.engines)
        key = {"gateway": gateway}
        spans_models = len(engines) > 1 and all(len(engines) > len(route.engines) for route in own)
        if spans_models or (engines and name_of(key) in open_incidents):
            yield _Draft(_MERGES_ONLY, key, list(engines.values()))


def _left_over(
    open_incidents: Mapping[str, Incident], members: Mapping[str, Member], configured: Mapping[str, _Draft]
) -> Iterator[_Draft]:
    """Keep the group of each open incident, so that a change of the settings resolves nothing."""
    for name, incident in open_incidents.items():
        if incident.of_group and name not in configured:
            key = dict(sorted(incident.group_key.items(), key=lambda pair: f",{name}".find(f",{pair[0]}=")))
            own = [m for m in members.values() if m.name in incident.members or key.items() <= m.labels.items()]
            yield _Draft(_MERGES_ONLY, key, own)


def _served_at(group: Group, now: float) -> dict[str, float]:
    """Return when each role was last seen to serve, unless the role has been proved lost since."""
    return {
        role: now if replicas.serving else group.served_at[role]
        for role, replicas in group.roles.items()
        if replicas.serving or (role in group.served_at and not replicas.lost)
    }


def _is_loading(member: Member) -> bool:
    return member.standing is Standing.STARTING or (member.trusted and not member.snapshot.record.served)


def _may_join(labels: Mapping[str, str], key: Mapping[str, str]) -> bool:
    """Whether a target that has never answered, and so has named no model, may turn out to be in this group."""
    return "model" in key and "model" not in labels and key.items() <= {**labels, "model": key["model"]}.items()


def _without_replaced(roles: dict[str, Replicas]) -> dict[str, Replicas]:
    """A model that was split into roles, or joined again, does not miss its former shape."""
    served = {role for role, each in roles.items() if any(member.snapshot.record.served for member in each.members)}
    return {role: each for role, each in roles.items() if each.members or not ("" in served if role else served)}


def _learned(record: GroupRecord, members: Sequence[Member], roles: Mapping[str, Replicas]) -> GroupRecord:
    if not members:
        return record
    served = sorted(role for role, replicas in roles.items() if replicas.serving or role in record.roles)
    each = [member.labels for member in members]
    shared = dict(each[0])
    for labels in each:
        if not shared.items() <= labels.items():
            shared = {name: value for name, value in shared.items() if labels.get(name) == value}
    return record._replace(
        labels=shared,
        workloads=sorted({member.snapshot.record.workload for member in members}),
        alert_labels=[labels | {"target": member.name} for labels, member in zip(each, members, strict=True)],
        roles=served,
    )
