"""What stands in front of a Prometheus server."""

import asyncio

import pytest

from tests.probes.test_bad_replies import private_ca, reply, server
from vllm_watchdog.cli import main

ARGUMENTS = ["backtest", "--prometheus", "127.0.0.1:1/prometheus/", "--token", "backtest-token", "--header", "A: b=c"]


@pytest.mark.parametrize(
    ("status", "body", "words"),
    [
        (401, "no org id", "X-Scope-OrgID"),
        (403, "backtest-token is wrong", "*** is wrong"),
        (200, "<html>Sign in</html>", "no Prometheus API"),
        (422, '{"status": "error", "error": "too many samples"}', "too many samples"),
    ],
)
def test_the_token_is_sent_and_a_refusal_is_explained(respx_mock, capsys, status, body, words):
    route = respx_mock.get(path="/prometheus/api/v1/query_range").respond(status, text=body)
    assert main(ARGUMENTS) == 3 and words in capsys.readouterr().err
    sent = route.calls.last.request.headers
    assert (sent["authorization"], sent["a"]) == ("Bearer backtest-token", "b=c")


async def test_a_private_ca_is_trusted_only_when_given(tmp_path, capsys):
    context, certificate = private_ca(tmp_path)
    async with server(reply(b"no org id", b"connection: close", status=401), ssl=context) as (url, _):
        for more, words in (([], "--ca-file"), (["--ca-file", str(certificate)], "X-Scope-OrgID")):
            assert await asyncio.to_thread(main, ["backtest", "--prometheus", f"https://{url}", *more]) == 3
            assert words in capsys.readouterr().err
