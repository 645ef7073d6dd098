"""Each input past its limit, in a process that may take only 250 MB."""

import json
import resource
import subprocess
import zipfile

import httpx
import pytest

from tests.real.parts import watchdog
from tests.real.programs import WATCHDOG, eventually, get, post


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (250 * 2**20,) * 2)


@pytest.fixture
def huge(tmp_path):
    with (path := tmp_path / "huge.json").open("wb") as file:
        file.truncate(400 * 2**20)
    return path


def run(*arguments):
    return subprocess.run([*WATCHDOG, *arguments], preexec_fn=capped, capture_output=True, text=True)


def test_settings(huge, tmp_path):
    assert "over the limit of 4 MB" in run("validate", "--config", huge).stderr
    lines = ["a0: &a0 [x]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))]
    (tmp_path / "bomb.yaml").write_text("\n".join(lines))
    assert "over 250,000 values" in run("validate", "--config", tmp_path / "bomb.yaml").stderr


def test_bundles(huge, tmp_path):
    assert "over the limit of 64 MB" in run("replay", huge).stderr
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb:
        bomb.writestr("FORMAT", "2")
        bomb.write(huge, "recording.jsonl")
    assert "over the limit of 64 MB" in run("replay", tmp_path / "bomb.zip").stderr


def test_a_log_has_no_limit(huge):
    assert json.loads(run("diagnose", huge, "--json").stdout)["reason"] == "unrecognised"


def test_a_body_a_file_of_targets_and_a_live_log(huge, tmp_path):
    settings = {
        "api_token": "abcd",
        "discovery": [{"type": "file", "path": str(huge)}],
        "targets": [{"log_file": str(huge)}],
    }
    with watchdog(tmp_path, settings, preexec_fn=capped) as dog:
        eventually(lambda: "over the limit of 4 MB" in get(f"{dog.url}/api/v1/status").text, 10)
        try:
            status = post(f"{dog.url}/sign-in", content=(bytes(2**20) for _ in range(200))).status_code
        except httpx.TransportError:  # it hung up before we had done
            status = 413
        assert status == 413 and get(f"{dog.url}/healthz").is_success
