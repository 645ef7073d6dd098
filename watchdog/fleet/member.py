"""A target as the fleet counts it. `standing` is the one definition of "serving"."""

from collections.abc import Collection, Hashable
from enum import StrEnum
from typing import NamedTuple

from ..detection import Severity, State
from ..incidents import Incident
from ..snapshot import TargetSnapshot

TRUSTED_FOR = 60  # for so long, a replica that has become unknown is taken to serve as it did before
PROVED_WITHIN = 40  # replicas that fail together are proved out within this time
_STALLED = State.STALLED.badness


class Standing(StrEnum):
    SERVING = "serving"
    STARTING = "starting"
    EXCUSED = "excused"  # asleep, paused or draining
    OUT = "out"
    UNKNOWN = "unknown"  # there is proof neither of service nor of an outage


def standing(snapshot: TargetSnapshot, incident: Incident | None) -> Standing:
    """`incident` is the target's open one. A target is out from the opening of its outage until it serves again."""
    if incident and incident.is_outage and incident.recovered_at is None and not incident.partial:
        return Standing.OUT
    latest = snapshot.assessment
    verdict = latest.verdict
    suspected = verdict.state is State.STALLED or (
        verdict.severity is Severity.CRITICAL and not verdict.meaning.partial
    )
    if latest.untested or suspected or _is_hidden(snapshot):
        return Standing.UNKNOWN
    if verdict.state is State.SLEEPING:
        return Standing.EXCUSED
    return Standing.STARTING if verdict.state is State.STARTING else Standing.SERVING


def _is_hidden(snapshot: TargetSnapshot) -> bool:
    """Whether no witness can see the target, as behind a TLS error, or a wrong key on a server without metrics."""
    latest = snapshot.assessment
    return latest.verdict.state is State.MISCONFIGURED and not (latest.answers and "metrics" in latest.witnesses)


class Member(NamedTuple):
    snapshot: TargetSnapshot
    incident: Incident | None
    standing: Standing
    lasted: float  # seconds for which this process has seen that standing
    listed: bool = True  # false for a target that discovery has dropped, or has not found yet since a restart

    @property
    def name(self) -> str:
        return self.snapshot.record.name

    @property
    def labels(self) -> dict[str, str]:
        """While the target is out it belongs to the model that failed, whatever answers at its address."""
        record = self.snapshot.record
        if self.standing is Standing.OUT and self.incident and self.incident.whereabouts.get("model"):
            return record.labels | {"model": self.incident.whereabouts["model"]} | dict(record.own_labels)
        return record.labels

    @property
    def trusted(self) -> bool:
        """Whether the target is unknown, and still counts as redundancy."""
        never_seen = _is_hidden(self.snapshot) and not self.snapshot.record.served
        return self.standing is Standing.UNKNOWN and self.lasted < TRUSTED_FOR and not never_seen

    @property
    def service(self) -> Hashable:
        """Members with the same service can stand in for each other. A target of no known model has no stand-in."""
        labels = self.labels
        return labels.get("model") or self.snapshot.record.models or self.name, labels.get("role", "")

    @property
    def failed_at(self) -> float:
        """The onset of the outage on the wall clock, or a later time if the proof took unusually long."""
        assert self.incident
        return max(self.incident.began_at, self.incident.opened_at - PROVED_WITHIN)


def peers_of_failing(members: Collection[Member], within: float) -> list[str]:
    """Name the members that share a service or a node with one that has stalled or failed so lately."""
    failing = [each for each in members if each.lasted < within and each.snapshot.verdict.state.badness >= _STALLED]
    if not failing:
        return []
    services, nodes = {each.service for each in failing}, {each.labels.get("node", "") for each in failing}
    return [each.name for each in members if each.service in services or each.labels.get("node") in nodes]
