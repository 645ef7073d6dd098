import json
from pathlib import Path

import httpx
import pytest

from tests.rig import Body, Rig
from tests.virtual_time import virtual
from vllm_watchdog.config import ConfigError
from vllm_watchdog.config.discovery import FileDiscovery
from vllm_watchdog.config.document import read_document
from vllm_watchdog.discovery.files import FileSource


def test_an_endless_file_is_refused_at_the_limit():
    with pytest.raises(ConfigError, match="over the limit of 4 MB"):
        read_document(Path("/dev/zero"))


def test_a_file_of_too_many_values_is_refused_before_it_is_built(tmp_path, monkeypatch):
    monkeypatch.delattr("yaml.compose")
    (path := tmp_path / "watchdog.yaml").write_text("targets: [" + "a," * 1_900_000 + "]")
    with pytest.raises(ConfigError, match="over 250,000 values"):
        read_document(path)


def test_a_json_file_of_targets_has_the_same_limit(tmp_path):
    (path := tmp_path / "targets.json").write_text(json.dumps([{"targets": [f"e{n}:80" for n in range(260_000)]}]))
    (error,) = FileSource(FileDiscovery(type="file", path=path))._read()
    assert "over 250,000 values" in error


@virtual
async def test_a_metrics_page_past_its_limit_gives_a_warning_and_no_wrong_hint():
    async def padded(request):
        is_page = request.url.path == "/metrics"
        return httpx.Response(200, stream=Body(b"# padding\n" * 2_000_000)) if is_page else None

    async with Rig() as rig:
        rig.network.intercept = padded
        await rig.pass_(10)
        (target,) = (await rig.web.get("/api/v1/targets")).json()["targets"]
        assert "16 MB" in " ".join(target["warnings"])
        assert "disable-log-stats" not in (await rig.web.get("/target")).text


@pytest.mark.parametrize("shape", ["[{}]", "{{<<: [{}]}}"])
def test_anchors_that_multiply_are_refused(tmp_path, shape):
    lines = [f"a{n}: &a{n} " + shape.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 12)]
    (path := tmp_path / "watchdog.yaml").write_text("\n".join(["a0: &a0 {x: y}", *lines]))
    with pytest.raises(ConfigError, match="over 250,000 values"):
        read_document(path)
