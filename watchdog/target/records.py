"""Works out what a target is: from what its server says now, or else from what it was."""

from collections.abc import Mapping
from functools import lru_cache
from operator import attrgetter
from urllib.parse import urlsplit

from .. import policy
from ..config import Target
from ..config.target import MOST_MODELS
from ..detection import Assessment
from ..probes import Prober
from ..redact import clean
from ..snapshot import GATEWAY, TargetRecord
from .source_set import SourceSet

_FIELDS = attrgetter(*TargetRecord.__dataclass_fields__)


@lru_cache(maxsize=1024)
def model_name(listed: str) -> str:
    return clean(listed, 200)


def record_of(
    target: Target, latest: Assessment, sources: SourceSet, old: TargetRecord, models: Mapping[str, str]
) -> TargetRecord:
    """Return the target's record, which is `old` itself if nothing has changed. `models` is by workload."""
    pod = sources.pod
    prober = sources.probes.prober if sources.probes else None
    model, role, kind, names = old.model, old.role, old.kind, old.models
    if prober and prober.identity.is_current and latest.answers and latest.served:
        kind = prober.identity.profile.kind
        if prober.identity.profile.is_gateway:
            model, role, names = "", GATEWAY, _ever_listed(target, prober, old)
        else:
            said = prober.identity.setup.role
            role = said if said in policy.ROLES else ""
            model = _base_model(target, latest, prober) or model
            names = prober.models.base_names or names
    elif prober is None:
        model = latest.baseline.model or model
    if pod and not kind:
        model = models.get(pod.workload, model)
    is_same_place = old.node and target.url == old.url and not old.pod_uid
    node = pod.status.node if pod else old.node if is_same_place else urlsplit(target.url or "").hostname or ""
    fields = (
        target.name,
        target.url,
        target.labels,
        model,
        node,
        role,
        kind,
        pod.workload if pod else old.workload,
        pod.uid if pod else old.pod_uid,
        latest.served or old.served,
        names,
        sources.may_flicker,
        (sources.probes and sources.probes.canary.probe.route) or old.task,
        old.deployments if not prober or prober.destinations.found is None else prober.destinations.found,
    )
    return old if fields == _FIELDS(old) else TargetRecord(*fields)


def _base_model(target: Target, latest: Assessment, prober: Prober) -> str:
    if target.model and target.model in prober.models.adapters:
        return model_name(target.model)
    if latest.ranks[0].reading and latest.baseline.model:
        return latest.baseline.model
    return model_name(prober.models.names[0]) if prober.models.names else latest.baseline.model


def _ever_listed(target: Target, prober: Prober, old: TargetRecord) -> tuple[str, ...]:
    """Some gateways drop a model from their list when its last engine goes, so the list is remembered."""
    listed = dict.fromkeys([*prober.models.names, *filter(None, [target.model])])
    before = [name for name in old.models if name != policy.NO_NAME or not listed] if old.is_gateway else []
    return tuple(sorted([*(listed | dict.fromkeys(before))][: 2 * MOST_MODELS]))
