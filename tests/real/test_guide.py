"""Runs the commands of the guide's walks, and finds each line of the output that it shows. Numbers may differ."""

import contextlib
import os
import re
import socket
import subprocess
import textwrap

import pytest

from tests.benchmarks.peers import backfill, prometheus
from tests.real.parts import pager, simulated
from tests.real.programs import PARTS, ROOT, eventually, free_port, get, running
from tests.real.test_backtest_fleet import fleet
from tests.real.test_deploy import PATH

GUIDE = (ROOT / "docs/guide.md").read_text()


def blocks(walk, kind):
    section = GUIDE.partition(f"## {walk}\n")[2].partition("\n## ")[0]
    return [textwrap.dedent(block) for block in re.findall(rf"(?s)```{kind}\n(.*?) *```", section)]


def shape(line):
    return " ".join(re.sub(r"\d[\d.,]*", "0", line).split())


def assert_shown(shown, printed):
    printed = printed.replace(f"{socket.gethostname()}:", "gpu-1:")
    lines = set(map(shape, printed.splitlines()))
    assert [line for line in shown.splitlines() if line != "…" and shape(line) not in lines] == [], printed


class Terminal(contextlib.ExitStack):
    """`places` turns the guide's addresses into this machine's."""

    def __init__(self, folder, places, **variables):
        super().__init__()
        self.folder, self.places = folder, places
        self.environment = os.environ | {"PATH": f"{PARTS / 'kube/bin'}:{PATH['PATH']}"} | variables

    def follow(self, block):
        for step in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, shown = step.partition("\n")
            for theirs, ours in self.places.items():
                command = command.replace(theirs, ours)
            assert_shown(shown, self._run(command))

    def _run(self, command):
        options = {"cwd": self.folder, "env": self.environment}
        if command.startswith("export "):
            self.environment.update([command.removeprefix("export ").split("=", 1)])
        elif command.endswith("&"):
            self.enter_context(running(command[:-1].split(), self.folder / "log", **options))
            eventually(lambda: get(f"http://{self.environment['VLLM_WATCHDOG_LISTEN']}/ready").is_success, 60)
        else:
            return subprocess.run(command, shell=True, check=True, capture_output=True, text=True, **options).stdout
        return ""


@pytest.fixture
def listen():
    return f"127.0.0.1:{free_port()}"


def test_one_server_to_slack(tmp_path, listen):
    walk = "One server to Slack"
    with simulated(tmp_path, "hang-busy", after=25) as engine, pager() as slack:
        places = {":8000": f":{engine.url.rpartition(':')[2]}", "https://hooks.slack.com": slack.url}
        with Terminal(tmp_path, places, VLLM_WATCHDOG_LISTEN=listen) as terminal:
            for block in blocks(walk, "console"):
                terminal.follow(block)
            (page,) = eventually(lambda: [post for post in slack.posts if "No progress" in post.body["text"]], 90)
    assert_shown(blocks(walk, "text")[0], page.body["text"])


def test_a_backtest(tmp_path):
    backfill(tmp_path, fleet())
    with prometheus(tmp_path, []) as server, Terminal(tmp_path, {"prometheus:9090": server.url}) as terminal:
        for block in blocks("A backtest", "console"):
            terminal.follow(block)
