"""TLS on the watchdog's own port, with a real process and certificates from openssl."""

import json
import os
import ssl
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.real.programs import ROOT, WATCHDOG, eventually, free_port, running
from tests.test_commands import command

MAKE = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


def issue(folder, version):
    """As cert-manager and the kubelet do: a CA signs it, and a link is turned to the new files."""

    def make(name, subject, *more):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={subject}"]
        subprocess.run([*MAKE.split(), *files, *more], cwd=folder, check=True, capture_output=True)

    if not (folder / "ca.crt").exists():
        make("ca", "ca", "-addext", "keyUsage=keyCertSign")
    (folder / version).mkdir()
    names = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:false"]
    make(f"{version}/tls", version, "-CA", "ca.crt", "-CAkey", "ca.key", *names)
    (folder / "next").symlink_to(version)
    (folder / "next").replace(folder / "now")
    return (folder / version / "tls.crt").read_text()


@pytest.fixture
def site(tmp_path):
    port, first, config = free_port(), issue(tmp_path, "first"), tmp_path / "watchdog.yaml"
    tls = {"cert_file": "now/tls.crt", "key_file": "now/tls.key"}
    config.write_text(json.dumps({"listen": port, "tls": tls, "targets": [{"url": f":{free_port()}"}]}))
    with running([*WATCHDOG, "run", "--config", config], tmp_path / "log"):
        eventually(lambda: "https://" in (tmp_path / "log").read_text(), 60)
        yield SimpleNamespace(
            port=port, first=first, config=config, served=lambda: ssl.get_server_certificate(("127.0.0.1", port))
        )


def test_a_renewal_is_served_at_once_and_a_bad_one_changes_nothing(site, tmp_path):
    assert site.served() == site.first
    second = issue(tmp_path, "second")
    assert site.served() == second
    (tmp_path / "now/tls.key").write_bytes((tmp_path / "first/tls.key").read_bytes())
    assert site.served() == second
    assert "the key is not that certificate's" in command("status", "--config", site.config)[1]
    assert command("validate", "--config", site.config)[0] == 3


def test_the_command_line_and_the_images_health_check_use_it(site, tmp_path):
    assert command("status", "--config", site.config)[0] == 0
    outside = ("status", "--server", f"https://localhost:{site.port}")
    assert "--ca-file" in command(*outside)[1]
    assert command(*outside, "--ca-file", tmp_path / "ca.crt")[0] == 0
    assert "https://" in command("status", "--server", f"localhost:{site.port}")[1]
    environment = os.environ | {"VLLM_WATCHDOG_LISTEN": f"0.0.0.0:{site.port}"}
    assert subprocess.run([sys.executable, ROOT / "deploy/healthcheck.py"], env=environment).returncode == 0


def test_apprise_names_a_certificate_that_it_does_not_trust_and_how_to_trust_it(site, tmp_path):
    receiver = {"type": "apprise", "urls": [f"jsons://localhost:{site.port}/x"]}
    (config := tmp_path / "apprise.yaml").write_text(json.dumps({"receivers": [receiver]}))
    code, said = command("test-alert", "--config", config)
    assert code == 1 and "certificate verify failed" in said and "REQUESTS_CA_BUNDLE" in said
    _, said = command("test-alert", "--config", config, REQUESTS_CA_BUNDLE=str(tmp_path / "ca.crt"))
    assert "certificate" not in said
    config.write_text(json.dumps({"receivers": [receiver | {"ca_file": "ca.crt"}]}))
    code, said = command("test-alert", "--config", config)
    assert code == 3 and "REQUESTS_CA_BUNDLE" in said


def test_a_missing_file_is_named(tmp_path):
    variables = {"VLLM_WATCHDOG_TLS_CERT_FILE": str(tmp_path / "a.crt"), "VLLM_WATCHDOG_TLS_KEY_FILE": "b.key"}
    code, said = command("run", f":{free_port()}", **variables)
    assert code == 3 and "a.crt: No such file" in said


def test_the_watchdogs_address_may_come_from_the_environment(site, tmp_path):
    server = f"https://localhost:{site.port}"
    assert command("status", "--ca-file", tmp_path / "ca.crt", VLLM_WATCHDOG_API_URL=server)[0] == 0
    assert "VLLM_WATCHDOG_API_URL" in command("status", VLLM_WATCHDOG_SERVER=server)[1]
    assert command("status", "--config", site.config, VLLM_WATCHDOG_SERVER="vllm")[0] == 0
