import socket

import pytest


@pytest.fixture
def hosts(monkeypatch):
    answer = []

    def resolve(name, port, **_):
        if answer == ["timeout"]:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        if name != "vllm.test" or not answer:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(socket.AF_INET6 if ":" in host else socket.AF_INET, 1, 6, "", (host, port)) for host in answer]

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return answer


async def test_order_and_failures_change_nothing(discover, hosts):
    watched = discover(type="dns", name="vllm.test", port=81)
    for answer in (["10.0.0.1", "10.0.0.2"], ["10.0.0.2", "10.0.0.1"], ["timeout"]):
        hosts[:] = answer
        source = await watched.step()
    assert source.error == "cannot resolve vllm.test: Temporary failure in name resolution"
    hosts[:] = ["10.0.0.2"]
    await watched.step()
    assert watched.changes == [["10.0.0.1:81", "10.0.0.2:81"], ["10.0.0.2:81"]]
    assert (source.error, source.failures) == ("", 1)


async def test_a_name_without_addresses_means_no_targets_and_is_a_problem_only_if_it_never_had_any(discover, hosts):
    watched = discover(type="dns", name="vllm.test")
    source = await watched.step()
    assert (source.targets, source.error) == ([], "vllm.test has had no address yet; check the name")
    for hosts[:] in (["10.0.0.1"], []):
        await watched.step()
    assert (watched.changes[-2:], source.error) == ([["10.0.0.1:8000"], []], "")


@pytest.mark.parametrize(
    ("answer", "url"), [(["fd00::1"], "http://[fd00::1]:8000"), (["fd00::1", "10.0.0.1"], "http://10.0.0.1:8000")]
)
async def test_one_address_family(discover, hosts, answer, url):
    hosts[:] = answer
    source = await discover(type="dns", name="vllm.test").step()
    assert [target.url for target in source.targets] == [url]


async def test_the_system_resolver(discover):
    source = await discover(type="dns", name="localhost").step()
    assert [target.url for target in source.targets] == ["http://127.0.0.1:8000"]
