"""A target's labels, with the two that need no labelling: its model and its node."""

from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from ..incidents import Store
from ..target import Watch

SPARE = 100  # models of absent targets that are kept, since a workload may come back


class TargetLabels:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By workload or else by target, for a pod that still loads and for a server that is down at our start.
        self._models = store.restore("model", str)

    def model_of(self, watch: Watch) -> str:
        if watch.assessment.server.gateway:
            return ""
        return watch.model or self._models.get(_owner(watch), "")

    def of(self, watch: Watch) -> dict[str, str]:
        node = watch.pod.status.node if watch.pod else urlsplit(watch.target.url or "").hostname
        found = {"model": self.model_of(watch), "node": node, "role": watch.role}
        return {name: value for name, value in found.items() if value} | watch.target.labels

    def learn(self, watch: Watch) -> None:
        model, owner = watch.model, _owner(watch)
        if model and self._models.get(owner) != model:
            self._models[owner] = model
            self._store.put("model", owner, model)

    def forget_unused(self, watches: Mapping[str, Watch], expected: Iterable[str]) -> None:
        """`expected` are the workloads that groups wait for."""
        if len(self._models) > 2 * len(watches) + SPARE:
            for owner in self._models.keys() - set(map(_owner, watches.values())) - set(expected):
                del self._models[owner]
                self._store.delete("model", owner)


def _owner(watch: Watch) -> str:
    return watch.workload or watch.target.name
