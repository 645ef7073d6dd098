"""Which engines a gateway is tied to, and what its canaries may ask for."""

import pytest

from vllm_watchdog.deployments import Deployment, address_of
from vllm_watchdog.fleet import Member, Standing
from vllm_watchdog.fleet.ties import find_routes
from vllm_watchdog.snapshot import GATEWAY, TargetRecord, TargetSnapshot

CHAT = "/v1/chat/completions"


def member(name, **fields):
    return Member(TargetSnapshot(TargetRecord(name, f"http://{name}:8000", **fields)), None, Standing.SERVING, 0)


def leads_to(host, model="qwen", provider="hosted_vllm", is_private=True):
    return Deployment("chat", address_of(f"http://{host}:8000"), is_private, provider, model, f"id-{host}", CHAT)


PAID = leads_to("api.example", provider="openai", is_private=False)
ENGINES = [member("a", model="qwen", task=CHAT), member("b", model="qwen", task=CHAT), member("c", model="llama")]


def routes(**gateway):
    return find_routes([member("gateway", role=GATEWAY, **gateway), *ENGINES], ())["gateway"]


@pytest.mark.parametrize(
    ("gateway", "tied"),
    [
        ({"deployments": (leads_to("a"),)}, {"chat": "a"}),
        ({"deployments": (leads_to("qwen.ml.svc"),)}, {"chat": "ab"}),
        ({"deployments": (PAID,), "models": ("qwen",)}, {}),
        ({"models": ("gpt-5", "llama")}, {"llama": "c"}),
        ({"models": ("public",), "own_labels": {"model": "llama"}}, {"public": "c"}),
        ({"models": ("gpt-5",)}, {}),
    ],
    ids=["by address", "through a Service", "a paid model of that name", "by name", "by label", "nothing"],
)
def test_a_gateway_is_tied_to_the_engines_that_it_routes_to(gateway, tied):
    assert {route[0]: "".join(engine.name for engine in route.engines) for route in routes(**gateway)} == tied


def test_a_name_with_a_paid_deployment_is_asked_only_by_the_ids_of_the_watched_ones():
    (route,) = routes(deployments=(leads_to("a"), PAID))
    assert route.way.aliases == ("id-a",)
