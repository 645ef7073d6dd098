"""Builds the Dockerfile with buildah, on a Debian base made here, and runs the result in a chroot. Needs root."""

import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from .programs import PARTS, ROOT, eventually, free_port, get, program, running
from .test_deploy import simulated


def base_archive():
    archive = PARTS / "image-base.tar"
    if not archive.exists():
        PARTS.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=PARTS) as folder:
            include = "--include=python3,python3-venv,ca-certificates"
            subprocess.run(
                [program("debootstrap"), "--variant=minbase", include, "bookworm", f"{folder}/root"], check=True
            )
            subprocess.run(["tar", "-C", f"{folder}/root", "-cf", f"{folder}/base.tar", "."], check=True)
            Path(folder, "base.tar").rename(archive)
    return archive


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    buildah = [program("buildah"), "--storage-driver=vfs", f"--root={folder}/store", f"--runroot={folder}/run"]

    def call(*arguments):
        return subprocess.check_output([*buildah, *arguments], text=True).strip()

    try:
        base = call("from", "scratch")
        call("add", base, base_archive(), "/")
        # pip in the build trusts and asks whom pip on this machine does.
        call("copy", base, os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile, "/etc/pip-ca.crt")
        index = [f"--env={name}={value}" for name, value in os.environ.items() if name == "PIP_INDEX_URL"]
        call("config", "--env=PIP_CERT=/etc/pip-ca.crt", *index, base)
        call("commit", "--rm", base, "base")
        options = ["--isolation=chroot", "--network=host"]
        call("bud", *options, "--pull-never", "--format=docker", "--build-arg=BASE=localhost/base", "-t", "built", ROOT)
        container = call("from", "--pull-never", "localhost/built")
        root = Path(call("mount", container))
        # A chroot has no read-only switch, so take away the only folders that any user may write to.
        for shared in ("tmp", "var/tmp", "run/lock"):
            (root / shared).chmod(0o555)

        def command(*words, **environ):
            variables = [f"--env={name}={value}" for name, value in environ.items()]
            return [*buildah, "run", *options, *variables, container, "--", *words]

        config = json.loads(call("inspect", "--type=image", "localhost/built"))["Docker"]["config"]
        yield SimpleNamespace(command=command, config=config, root=root)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def test_it_is_small_and_runs_as_nobody_special(image):
    assert subprocess.check_output(image.command("id", "-u")).strip() == b"65532"
    assert "VLLM_WATCHDOG_LISTEN=0.0.0.0:9188" in image.config["Env"]
    assert subprocess.check_output(image.command("/opt/vllm-watchdog/bin/py-spy", "--version")).startswith(b"py-spy")
    assert not (image.root / "src").exists()
    added = sum(path.lstat().st_size for path in (image.root / "opt").rglob("*"))
    print(f"the image adds {added / 1e6:.0f} MB to its base")
    assert added < 80e6


def test_check_runs_from_the_image(image, tmp_path):
    with simulated("idle", tmp_path) as engine:
        output = subprocess.check_output(image.command(*image.config["Entrypoint"], "check", engine.url, "--json"))
    assert json.loads(output)["state"] == "healthy"


def test_it_serves_from_the_environment_alone_and_writes_nothing(image, tmp_path):
    listen = f"127.0.0.1:{free_port()}"
    health = image.command(*image.config["Healthcheck"]["Test"][1:], VLLM_WATCHDOG_LISTEN=listen)
    assert subprocess.run(health, capture_output=True).returncode == 1
    with simulated("busy", tmp_path) as engine:
        words = [*image.config["Entrypoint"], *image.config["Cmd"]]
        command = image.command(*words, VLLM_WATCHDOG_URL=engine.url, VLLM_WATCHDOG_LISTEN=listen)
        with running(command, tmp_path / "watchdog.log"):
            eventually(lambda: get(f"http://{listen}/ready").is_success, 60, "the watchdog")
            assert get(f"http://{listen}/").is_success
            assert subprocess.run(health).returncode == 0
    owned = [path for path in image.root.rglob("*") if path.lstat().st_uid == 65532]
    assert owned == [image.root / "var/lib/vllm-watchdog"]
