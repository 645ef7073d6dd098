"""Sorts the targets into groups each second, and opens and closes the groups' incidents."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from ..alerts import Dispatcher
from ..clock import Clock
from ..config.groups import GroupRule
from ..detection import State
from ..incidents import Incident, Ledger, Silences, Store
from ..text import duration
from ..watching import Watch
from .group import REMEDIES, Group, Member, Standing, Trouble, name_of
from .siblings import Siblings

RETIRING = 900  # a retired group that still has members after this is in use again
log = logging.getLogger(__name__)


class Roster:
    def __init__(
        self,
        watches: Mapping[str, Watch],
        ledger: Ledger,
        dispatcher: Dispatcher,
        silences: Silences,
        store: Store,
        clock: Clock,
    ) -> None:
        self._watches, self._ledger, self._dispatcher = watches, ledger, dispatcher
        self._silences, self._store, self._clock = silences, store, clock
        self.groups: dict[str, Group] = {}
        self._rules: Sequence[GroupRule] = ()
        self._stored: dict[str, dict[str, Any]] = store.restore("group", _record)
        self._models = store.restore("model", str)  # by workload, for pods that do not serve yet
        self._well_since: dict[str, float] = {}
        self._siblings = Siblings()

    def configure(self, rules: Sequence[GroupRule]) -> None:
        self._rules, by = rules, {tuple(rule.by): rule for rule in rules}
        for name, record in self._stored.items():
            if name not in self.groups and (rule := by.get(tuple(record["key"]))):
                self.groups[name] = Group(rule, record["key"], record["labels"], established=True)
        for name in self._stored.keys() | self.groups.keys() | {n for n, i in self._ledger.open.items() if i.of_group}:
            group = self.groups.get(name)
            if group and (rule := by.get(tuple(group.key))) and not rule.retires(group.key):
                group.rule = rule
            else:
                self._forget(name, "The settings no longer have this group.")

    def model_of(self, watch: Watch) -> str:
        return watch.model or self._models.get(watch.workload or watch.target.name, "")

    def labels_of(self, watch: Watch) -> dict[str, str]:
        """Its own, and the model and the node where those are known."""
        node = watch.pod.status.node if watch.pod else urlsplit(watch.target.url or "").hostname
        return {k: v for k, v in (("model", self.model_of(watch)), ("node", node)) if v} | watch.target.labels

    def keys_of(self, watch: Watch) -> list[tuple[GroupRule, dict[str, str]]]:
        return self._keys(self.labels_of(watch)) if self._rules else []

    def _keys(self, labels: Mapping[str, str]) -> list[tuple[GroupRule, dict[str, str]]]:
        keys = [
            (rule, {label: labels[label] for label in rule.by}) for rule in self._rules if labels.keys() >= {*rule.by}
        ]
        return [(rule, key) for rule, key in keys if not rule.retires(key)]

    def retire(self, name: str) -> None:
        self.groups[name].retired_at = self._clock.now()
        self._close(name, "The group was retired on purpose.")

    def tick(self, pending: Iterable[str], *, complete: bool) -> None:
        """`pending` has the workload of each pod without an address. Absence means nothing until `complete`."""
        if not self._rules:
            return
        members: defaultdict[str, list[Member]] = defaultdict(list)
        workloads: defaultdict[str, set[str]] = defaultdict(set)
        for watch in self._watches.values():
            self._learn_model(watch)
            member = self._member(watch)
            for rule, key in self._keys(member.labels):
                name = name_of(key)
                self.groups[name] = self.groups.get(name) or Group(rule, key)
                members[name].append(member)
                workloads[name].add(watch.workload)
        waiting = Counter(filter(None, pending))
        for name, group in list(self.groups.items()):
            known = workloads[name] or set(self._stored.get(name, {}).get("workloads", ()))
            group.take(members[name], sum(waiting[workload] for workload in known))
            self._remember(group, known)
            if complete or members[name]:
                self._weigh(group)
        self._siblings.introduce(self.groups.values(), self._watches, self._clock.now())
        if complete and len(self._models) > 2 * len(self._watches) + 100:
            self._forget_models()

    def _learn_model(self, watch: Watch) -> None:
        key = watch.workload or watch.target.name
        if watch.model and self._models.get(key) != watch.model and watch.verdict.state is State.HEALTHY:
            self._models[key] = watch.model
            self._store.put("model", key, watch.model)

    def _forget_models(self) -> None:
        used = {watch.workload or name for name, watch in self._watches.items()}
        for key in self._models.keys() - used - {w for record in self._stored.values() for w in record["workloads"]}:
            del self._models[key]
            self._store.delete("model", key)

    def _member(self, watch: Watch) -> Member:
        state, incident = watch.verdict.state, self._ledger.open.get(watch.target.name)
        standing = {State.STARTING: Standing.STARTING, State.SLEEPING: Standing.EXCUSED}.get(state, Standing.SERVING)
        if incident and incident.severity == "critical" and not watch.recovering:
            standing = Standing.EXCUSED if self._silences.covering(incident.labels()) else Standing.OUT
        elif state is State.DEAD:  # for a few seconds, which may be a blip
            standing = Standing.STARTING
        labels = self.labels_of(watch)
        return Member(watch.target.name, standing, labels, labels.get("node", ""), watch.assessment.version, incident)

    def _remember(self, group: Group, workloads: set[str]) -> None:
        record = {"key": group.key, "labels": group.labels, "workloads": sorted(workloads)}
        if group.established and group.rule.least and self._stored.get(group.name) != record:
            self._stored[group.name] = record
            self._store.put("group", group.name, record)

    def _weigh(self, group: Group) -> None:
        name, now, incident = group.name, self._clock.now(), self._ledger.open.get(group.name)
        if group.retired_at is not None and group.members and now - group.retired_at > RETIRING:
            group.retired_at = None
        if trouble := group.trouble(now, paging=incident is not None):
            self._well_since.pop(name, None)
            self._page(group, trouble, incident)
        elif not group.members and not (group.established and group.rule.least and group.retired_at is None):
            self._forget(name, "The group has no members left.")
        elif incident and (well_for := now - self._well_since.setdefault(name, now)) >= group.rule.resolve_after:
            lasted = duration(self._clock.wall() - well_for - incident.began_at)
            serving = f"{group.count(Standing.SERVING):,} of {len(group.members):,} serve"
            self._close(name, f"Recovered after {lasted}; {serving}.", well_for)

    def _page(self, group: Group, trouble: Trouble, incident: Incident | None) -> None:
        now, news = self._clock.wall(), incident is not None and (incident.state, trouble.state) == ("degraded", "dead")
        if incident is None:
            labels = group.labels | group.key
            incident = Incident(group.name, None, labels, "critical", now, trouble.since or now, of_group=True)
            log.error("ALERT critical: %s is %s (%s). %s", group.name, trouble.state, trouble.reason, trouble.summary)
        if trouble.summary != incident.summary:
            incident.state, incident.reason, incident.summary = trouble.state, trouble.reason, trouble.summary
            incident.worst_state = "dead" if "dead" in (incident.worst_state, trouble.state) else trouble.state
            incident.remedy = REMEDIES[trouble.reason].format(name=group.name)
            incident.numbers = {standing.value: group.count(standing) for standing in Standing}
            incident.members = [
                member.name for member in group.members if member.standing is Standing.OUT
            ] or incident.members
            incident.note(now, "state", f"{trouble.state} ({trouble.reason}): {trouble.summary}")
            self._ledger.save(incident)
            self._dispatcher.announce(incident, "update" if news else None)

    def _close(self, name: str, outcome: str, well_for: float = 0) -> None:
        self._well_since.pop(name, None)
        if incident := self._ledger.open.get(name):
            incident.close(self._clock.wall(), outcome, well_for)
            log.info("RESOLVED: %s. %s", name, outcome)
            self._ledger.save(incident)
            self._dispatcher.resolve(incident)

    def _forget(self, name: str, outcome: str) -> None:
        self._close(name, outcome)
        self.groups.pop(name, None)
        if self._stored.pop(name, None):
            self._store.delete("group", name)


def _record(stored: Any) -> dict[str, Any]:
    return {"key": dict(stored["key"]), "labels": dict(stored["labels"]), "workloads": list(stored["workloads"])}
