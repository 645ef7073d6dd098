"""`make test-node` starts the node. Each test has a namespace and mostly waits, so several run side by side."""

import secrets

import pytest

from tests.node.cluster import Namespace


@pytest.fixture
def space():
    namespace = Namespace(f"test-{secrets.token_hex(4)}")
    yield namespace
    print(namespace.kubectl("get", "pods,events"))
    print(*(f"{each.at} {each.reason} {each.annotations}" for each in namespace.alerts(severity=None)), sep="\n")
    namespace.run("kubectl", "delete", "namespace", namespace.name, "--wait=false")
