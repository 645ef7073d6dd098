"""What a pod's spec, labels and annotations say about the server in it."""

import pytest

from vllm_watchdog.discovery import pod_spec

LWS = "leaderworkerset.sigs.k8s.io"


def pod(command="vllm serve m", ports=(), labels=None, annotations=None, **container):
    listed = [{"containerPort": port} for port in ports]
    own = {"name": "vllm", "command": ["sh", "-c"], "args": [command], "ports": listed, **container}
    about = {"name": "a", "namespace": "ml", "labels": labels or {}, "annotations": annotations or {}}
    return {"metadata": about, "spec": {"containers": [own]}}


@pytest.mark.parametrize(
    ("given", "port"),
    [
        (pod("vllm serve m --port 8200"), 8200),
        (pod("vllm serve m --port=$(PORT)", env=[{"name": "PORT", "value": "8300"}]), 8300),
        (pod("vllm serve m --data-parallel-rpc-port 5555"), 8000),
        (pod(ports=[8080]), 8080),
        (pod(ports=[8000], annotations={"vllm-watchdog/port": "9000"}), 9000),
        (pod(annotations={"vllm-watchdog/port": "99999"}), 8000),
    ],
)
def test_the_port_comes_from_the_annotation_the_ports_or_the_command(given, port):
    assert pod_spec.serving_container(given, None) == ("vllm", port)


@pytest.mark.parametrize(
    ("flags", "ports", "ranks"),
    [
        ("--data-parallel-size 8", [8000], 1),
        ("--data-parallel-multi-port-external-lb --data-parallel-size-local 8", [8000], 8),
        ("--data_parallel_multi_port_external_lb", [8000, 8001, 8002, 9000], 3),
    ],
)
def test_each_local_rank_with_a_port_of_its_own_is_found(flags, ports, ranks):
    assert pod_spec.rank_ports(pod(f"vllm serve m {flags}", ports), "vllm", 8000) == range(8000, 8000 + ranks)


@pytest.mark.parametrize(
    ("labels", "role"),
    [
        ({"llm-d.ai/role": "prefill"}, "prefill"),
        ({"llm-d.ai/role": "prefill-decode"}, ""),
        ({"model": "llama-decode"}, "decode"),
        ({"model": "decoder-only"}, ""),
    ],
)
def test_a_role_comes_from_the_labels(labels, role):
    assert pod_spec.role(pod(labels=labels)) == role


@pytest.mark.parametrize(
    ("index", "flags", "leader"),
    [("0", "", None), ("1", "--headless", "ml/qwen-0"), ("1", "--data-parallel-hybrid-lb", None)],
)
def test_a_worker_has_a_leader_unless_it_takes_requests_itself(index, flags, leader):
    labels = {f"{LWS}/worker-index": index, f"{LWS}/name": "qwen", f"{LWS}/group-index": "0"}
    assert pod_spec.leader_of(pod(f"vllm serve m {flags}", labels=labels), "vllm") == leader


def test_annotations_are_read_as_people_type_them_and_a_wrong_one_is_named():
    typed = {"vllm-watchdog/ignore": "True", "vllm-watchdog/canary": " off", "vllm-watchdog/prot": "1", "other": "x"}
    found = pod_spec.annotations_of(pod(annotations=typed))
    assert (found.ignore, found.canary) == (True, False)
    assert "vllm-watchdog/prot is ignored" in found.problem


@pytest.mark.parametrize(("limit", "size"), [("16Gi", 2**34), ("1.5G", 1.5e9), ("", None)])
def test_the_memory_limit_is_read_with_its_unit(limit, size):
    assert pod_spec.memory_limit(pod(resources={"limits": {"memory": limit}}), "vllm") == size
