"""All that the fleet, the incidents and the alerts may know of a target. Only the target's runner makes these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

from .deployments import Deployment
from .detection import Assessment, Judge, Verdict

GATEWAY = "gateway"  # the role of a server that passes requests on to engines
NOT_PROBED = Judge(0).assess(0)


@dataclass(frozen=True)
class TargetRecord:
    """What a target is, or was when it last answered. The record outlives a restart of the watchdog."""

    name: str
    url: str | None = None
    own_labels: Mapping[str, str] = field(default_factory=dict)  # from the settings or from discovery
    model: str = ""
    node: str = ""
    role: str = ""
    kind: str = ""  # of server
    workload: str = ""
    pod_uid: str = ""
    served: bool = False
    models: tuple[str, ...] = ()  # an engine's names for its base model, or each model that a gateway has listed
    may_flicker: bool = False  # its discovery source can drop the target by mistake
    task: str = ""  # the route on which an engine has answered a canary
    deployments: tuple[Deployment, ...] = ()  # of a gateway that has said where it routes

    @cached_property
    def labels(self) -> dict[str, str]:
        """The target's own labels, with the model, the node and the role, which need no labelling."""
        found = {"model": self.model, "node": self.node, "role": self.role}
        return {name: value for name, value in found.items() if value} | dict(self.own_labels)

    @property
    def is_gateway(self) -> bool:
        return self.role == GATEWAY

    def to_record(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        containers: dict[str, Any] = {
            "own_labels": dict(record.get("own_labels", {})),
            "models": tuple(record.get("models", ())),
            "deployments": tuple(Deployment(*each) for each in record.get("deployments", ())),
        }
        return cls(**record | containers)


class TargetSnapshot(NamedTuple):
    record: TargetRecord
    assessment: Assessment = NOT_PROBED
    release: str = ""  # the pod's revision or the server's version, which is what a rollout changes
    watched_since: float = 0  # on the monotonic clock
    log_lines: tuple[str, ...] = ()  # the last of the server's log, while the target fails

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def labels(self) -> dict[str, str]:
        return self.record.labels

    @property
    def verdict(self) -> Verdict:
        return self.assessment.verdict
