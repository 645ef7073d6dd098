"""Ties each gateway to its engines: by where the gateway routes, or else by the names of models, or by a label."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .. import policy
from ..deployments import Deployment, Way, address_of
from ..snapshot import TargetRecord
from .member import Member
from .routes import Route, Routes

_FOR_VLLM = ("hosted_vllm", "vllm")
_FOR_ANY_SERVER = ("openai", "openai_like", "custom_openai", "text-completion-openai")
_PASSED_ON_AS_THEY_ARE = ("/v1/chat/completions", "/v1/embeddings")  # LiteLLM may turn any other request into a chat


def find_routes(members: Iterable[Member], expected_models: Iterable[str]) -> Routes:
    """`expected_models` are those that a group waits for, though they may have no engine now."""
    members = list(members)
    gateways = [member.snapshot.record for member in members if member.snapshot.record.is_gateway]
    if not gateways:
        return {}
    engines = _Engines([member for member in members if not member.snapshot.record.is_gateway], expected_models)
    return {gateway.name: engines.routes_of(gateway) for gateway in gateways}


class _Engines:
    def __init__(self, engines: Sequence[Member], expected_models: Iterable[str]) -> None:
        self._by_name: dict[str, list[Member]] = {model: [] for model in expected_models}
        self._by_label: defaultdict[str, list[Member]] = defaultdict(list)
        self._by_address: dict[str, Member] = {}
        for engine in engines:
            record = engine.snapshot.record
            self._by_address[address_of(record.url or "")] = engine
            self._by_label[record.labels.get("model", "")].append(engine)
            for name in {record.model, *record.models} - {""}:
                self._by_name.setdefault(name, []).append(engine)
        self._by_address.pop("", None)

    def routes_of(self, gateway: TargetRecord) -> list[Route]:
        says_where = any(each.name for each in gateway.deployments)
        routes = list(self._by_deployments(gateway.deployments) if says_where else self._by_names(gateway))
        label = gateway.own_labels.get("model")
        if label and self._by_label.get(label) and all(route.model != label for route in routes):
            listed_as = gateway.models[0] if len(gateway.models) == 1 else label
            routes.append(Route(listed_as, label, self._by_label[label]))
        return routes

    def _by_names(self, gateway: TargetRecord) -> Iterator[Route]:
        names = {name: name for name in sorted(gateway.models) if name in self._by_name}
        if gateway.models == (policy.NO_NAME,) and len(self._by_name) == 1:  # a router that cannot name its one model
            names = {policy.NO_NAME: next(iter(self._by_name))}
        workers = {each.address for each in gateway.deployments}
        for listed_as, name in names.items():
            engines = self._by_name[name]
            engines = [each for each in engines if address_of(each.snapshot.record.url or "") in workers] or engines
            yield Route(listed_as, _model_of(engines) or name, engines, Way(_task_of(engines)))

    def _by_deployments(self, deployments: Sequence[Deployment]) -> Iterator[Route]:
        through_services = self._through_services(deployments)
        by_name: defaultdict[str, list[Deployment]] = defaultdict(list)
        for each in deployments:
            by_name[each.name].append(each)
        for name, own in sorted(by_name.items()):
            tied = {each: [self._by_address[each.address]] for each in own if each.address in self._by_address}
            tied |= {each: through_services[each] for each in own if each in through_services}
            if not tied:
                continue
            engines = list({engine.name: engine for behind in tied.values() for engine in behind}.values())
            has_others = len(tied) < len(own)
            aliases = tuple(each.id for each in tied if each.id) if has_others else ()
            route = _route_for(next(iter(tied)), _task_of(engines))
            way = Way(route, aliases) if route and (aliases or not has_others) else None
            fallbacks = own[0].fallbacks or ("deployments that are not watched" if has_others else "")
            yield Route(name, _model_of(engines) or own[0].model, engines, way, fallbacks)

    def _through_services(self, deployments: Sequence[Deployment]) -> dict[Deployment, list[Member]]:
        """Find the deployments whose address is no engine's, but must lead to engines that nothing else reaches."""
        reached = {self._by_address[each.address].name for each in deployments if each.address in self._by_address}
        by_model: defaultdict[str, list[Deployment]] = defaultdict(list)
        for each in deployments:
            if each.is_private and each.address not in self._by_address and each.model in self._by_name:
                by_model[each.model].append(each)
        found: dict[Deployment, list[Member]] = {}
        for model, candidates in by_model.items():
            engines = [each for each in self._by_name[model] if each.name not in reached]
            sure = [each for each in candidates if each.provider in _FOR_VLLM]
            likely = [each for each in candidates if each.provider in _FOR_ANY_SERVER]
            if engines or not self._by_name[model]:
                found |= dict.fromkeys(sure or (likely if len({each.address for each in likely}) == 1 else []), engines)
        return found


def _model_of(engines: Sequence[Member]) -> str:
    return engines[0].labels.get("model", "") if engines else ""


def _task_of(engines: Sequence[Member]) -> str:
    return next(filter(None, (engine.snapshot.record.task for engine in engines)), "")


def _route_for(deployment: Deployment, task: str) -> str:
    """What the engine has answered outranks the gateway's guess from the model's name."""
    is_native = task in ("/v1/completions", "/v1/rerank") and deployment.provider in _FOR_VLLM
    if task in _PASSED_ON_AS_THEY_ARE or is_native:
        return task
    return deployment.route if task in ("", deployment.route) else ""
