"""What each of the shipped sets of rights can see of root's processes, under setpriv. A stand-in plays vLLM."""

import json
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.processes.test_processes import STAND_IN, tree
from tests.real.programs import ROOT, free_port, program

PYTHON = "/usr/bin/python3"  # one that any user may read
LOOK = """
import asyncio, json, sys, time
from vllm_watchdog.processes import Inspector
async def look():
    inside = Inspector(("127.0.0.1", int(sys.argv[1])), time.monotonic)
    await inside.find()
    foreseen = inside.hint
    await inside.take_stacks()
    assert bool(foreseen) == bool(inside.hint)
    seen = await inside.look()
    print(json.dumps([{p.name: p.stack and p.stack.doing for p in seen.processes} if seen else None, inside.hint]))
asyncio.run(look())
"""
NOBODY = ["--reuid=65532", "--regid=65532", "--clear-groups"]


def capabilities(names, *sets):
    return [f"--{kind}={','.join(['-all', *(f'+{name.lower()}' for name in names)])}" for kind in sets]


def as_in_a_container(user, added):
    assert str(user) == "0"
    return capabilities(added, "bounding-set")


def shipped():
    (sidecar,) = yaml.safe_load((ROOT / "deploy/kubernetes/inside.yaml").read_text())["spec"]["template"]["spec"][
        "initContainers"
    ]
    context = sidecar["securityContext"]
    compose = yaml.load((ROOT / "deploy/compose/inside.yaml").read_text(), yaml.BaseLoader)["services"]["watchdog"]
    unit = re.search(r"AmbientCapabilities=CAP_(\w+)\n", (ROOT / "deploy/systemd/inside.conf").read_text())
    return {
        "kubernetes": as_in_a_container(context["runAsUser"], context["capabilities"]["add"]),
        "compose": as_in_a_container(compose["user"], compose["cap_add"]),
        "systemd": [*NOBODY, *capabilities([unit[1]], "bounding-set", "inh-caps", "ambient-caps")],
    }


@pytest.fixture(scope="module")
def look():
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        folder.chmod(0o755)
        shutil.copytree(ROOT / "watchdog", folder / "vllm_watchdog")
        for library in ("psutil", "yaml"):
            shutil.copytree(Path(sysconfig.get_path("purelib"), library), folder / library)
        shutil.copy(Path(sysconfig.get_path("scripts"), "py-spy"), folder)
        with tree(folder, port, PYTHON, shutil.copy(STAND_IN, folder)):
            yield lambda *prefix: json.loads(
                subprocess.check_output([*prefix, PYTHON, "-Bc", LOOK, str(port)], cwd=folder, env={"PATH": name})
            )


@pytest.mark.parametrize("where", shipped())
def test_the_opt_in_sees_the_stacks(look, where):
    doing, hint = look(program("setpriv"), *shipped()[where])
    assert (doing["Worker 0"], doing["Worker 1"], hint) == ("idle", "blocked", "")


@pytest.mark.parametrize("user", [NOBODY, []], ids=["nobody", "root"])
def test_without_it_the_processes_are_still_seen_and_one_line_says_what_is_missing(look, user):
    doing, hint = look(program("setpriv"), *user, *capabilities([], "bounding-set"))
    assert list(doing.values()) == [None] * 4 and "SYS_PTRACE" in hint


def test_in_another_pid_namespace_nothing_is_seen(look):
    doing, hint = look(program("unshare"), "--pid", "--fork", "--mount-proc")
    assert doing is None and "PID namespace" in hint
