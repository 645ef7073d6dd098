"""Remembers what each target was, across a restart of the watchdog and a flicker of discovery."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from ..incidents import Incident
from ..records import Records
from ..snapshot import TargetRecord, TargetSnapshot
from .member import Member, Standing, standing

FLICKER = 60  # a target that discovery lists again within this time has never left
SPARE = 100  # models of absent workloads that are kept, since a workload may come back


class Roster:
    def __init__(self, store: Records) -> None:
        self._store = store
        self.records = store.restore("target", TargetRecord.from_record)  # also of the targets that are not listed
        self.snapshots: dict[str, TargetSnapshot] = {}  # of the targets that are listed
        self.models = store.restore("model", str)  # by workload, for a pod that still loads
        self._missed_since: dict[str, float] = {}
        self._standings: dict[str, tuple[Standing, float]] = {}  # and since when

    def keep(self, snapshot: TargetSnapshot) -> None:
        record = snapshot.record
        self.snapshots[record.name] = snapshot
        self._missed_since.pop(record.name, None)
        if self.records.get(record.name) is not record:
            self._save(record)

    def _save(self, record: TargetRecord) -> None:
        if self.records.get(record.name) != record:
            self._store.put("target", record.name, record.to_record())
        self.records[record.name] = record
        if record.workload and record.kind and record.model and self.models.get(record.workload) != record.model:
            self.models[record.workload] = record.model
            self._store.put("model", record.workload, record.model)

    def unlist(self, name: str, now: float) -> None:
        """Note that the settings and discovery no longer have this target."""
        del self.snapshots[name]
        self._missed_since[name] = now

    def expect_loading(self, names: Iterable[str]) -> None:
        """Forget that these targets have served, so that a refused port means loading and not death."""
        for name in names:
            self._save(replace(self.records[name], served=False))

    def drop_departed(self, now: float, *, complete: bool) -> list[str]:
        """Forget the targets that have left for good, and return their names.

        A target of an earlier run is missed only once discovery is `complete`.
        """
        for name in self.records.keys() - self.snapshots.keys() if complete else ():
            self._missed_since.setdefault(name, now)
        departed = [
            name
            for name, since in self._missed_since.items()
            if not self.records[name].may_flicker or now - since > FLICKER
        ]
        for name in departed:
            del self.records[name], self._missed_since[name]
            self._standings.pop(name, None)
            self._store.delete("target", name)
        return departed

    def forget_unused_models(self, expected: Iterable[str]) -> None:
        """`expected` are the workloads that groups wait for."""
        if len(self.models) > 2 * len(self.records) + SPARE:
            for workload in self.models.keys() - {each.workload for each in self.records.values()} - set(expected):
                del self.models[workload]
                self._store.delete("model", workload)

    def members(self, open_incidents: Mapping[str, Incident], now: float) -> Iterator[Member]:
        for name, record in self.records.items():
            snapshot = self.snapshots.get(name) or TargetSnapshot(record)
            incident = open_incidents.get(name)
            current = standing(snapshot, incident)
            known = self._standings.get(name)
            if known is None or known[0] is not current:
                known = self._standings[name] = current, now
            yield Member(snapshot, incident, current, now - known[1], name in self.snapshots)
